/* From a spec and the path's limits to numbers: sizes, windows, queue depths and runs. */
#pragma once

#include <jansson.h>

#include "spec/provider.h"

enum {
	SPARE_RECEIVES = 2, /* for the control messages that open a run and confirm its messages */
	LEAST_SLOTS = 2,    /* of each kind, where there are no spares */
	ONE_BYTE_WINDOW_MAX = 128, /* half of the numbers that one byte can tell apart */
};

/* The lower of the two ends' limits. */
struct path_limits {
	char name[96]; /* such as "udp dgram" */
	bool datagrams, one_at_a_time;
	bool shared_queue; /* sender and receiver work on the same memory */
	bool lacks_writedata;
	bool polls_scattered; /* --poll-memory, where the last byte may be placed before the rest */
	bool keys_differ;     /* and the provider has a common one */
	bool tags_differ;     /* one end has a form of its own for tagged messages */
	bool can_be_eager;
	uint64_t max_size, receive_queue;
	uint64_t other_flows; /* at the busiest node, which share its memory and its link */
};

/* What each lane is opened for. It holds for every size of the test. */
struct layout {
	uint64_t max_size;
	uint64_t window;
	uint64_t receive_depth;
	uint64_t eager_bytes; /* the most that is sent without a handshake, or 0 for the default */
	uint64_t usual_class; /* the byte that the site's jobs mark RoCE traffic with */
	bool has_usual_class;
	bool takes_common_key;	/* the provider's, in place of this end's own */
	bool takes_common_tags; /* the form of tagged messages that every libfabric reads */
	bool drops_spares; /* it has slots for the window alone, since each holds a large buffer */
};

/* How the engine lengthens a time that the user did not give, where the link needs more. */
struct stretch {
	uint64_t messages, slow_ns;    /* it waits for this many messages, up to this time */
	uint64_t round_trips, most_ns; /* a stream lasts this many round trips, up to this time */
};

/* One timed run at one size. It ends after `count`, after `duration_ns`, or when told to. */
struct run {
	uint64_t size;
	uint64_t count;
	uint64_t duration_ns;
	uint64_t window;
	uint64_t credit; /* messages for each confirmation */
	uint64_t first;	 /* the first message's number, so that no two runs share any */
	bool verify;
	uint64_t rest_ns;   /* how long a receiver that has caught up leaves its queue alone */
	uint64_t period_ns; /* the time between samples, which must hold many confirmations; or 0 */
	struct stretch stretch;

	/*
	 * If this is not 0, a stream's window opens from it, and holds no more than the link can
	 * drain by the deadline. Its credits start small too.
	 */
	uint64_t first_window;

	/* The uncounted start of the run. It drains, and then the count and the clock start. */
	struct run_warmup {
		uint64_t count, duration_ns;
		struct stretch stretch;
	} warmup;
};

#define START_LEAD_MAX_NS (250 * NS_PER_MS) /* the longest that a run waits for its start */
#define RUN_FIRST_MAX (UINT64_C(1) << 48)

/* The spec's sizes, or the default ones. */
void plan_sizes(const struct spec *spec, struct size_list *sizes);

/* Why the path cannot carry this size. */
int plan_check_size(const struct path_limits *limits, uint64_t size, struct error *err);

/* The widest default window under --verify, at a node that has this many flows. */
uint64_t plan_verified_window(uint64_t size, uint64_t flows);

int plan_layout(const struct spec *spec, const struct path_limits *limits, struct layout *layout,
		struct error *err);

/* A receive is posted again before its credit is sent, so a window needs no more than its size. */
void layout_drop_spares(struct layout *layout);

bool layout_equal(const struct layout *a, const struct layout *b);

/*
 * The caller gives each run its `first`. The run holds its warm-up, unless the serving end has to
 * know where the count starts: for datagrams, for periods and in a counted stream.
 */
struct run plan_run(const struct spec *spec, const struct path_limits *limits,
		    const struct layout *layout, uint64_t size);

/* The same before any path is known: only its count and its time are of use. */
struct run plan_rough_run(const struct spec *spec);

/* How it is known that a write has arrived. */
enum write_method { WRITE_CQ_DATA, WRITE_POLL_MEMORY, WRITE_DELIVERY, WRITE_TRANSMIT };
extern const char *const write_method_names[];
enum write_method plan_write_method(const struct spec *spec, const struct provider *provider);

/* Whether the target checks writes that it does not see, one credit's worth at a time. */
bool run_checks_writes(const struct spec *spec, const struct run *run);
uint64_t run_in_flight(const struct spec *spec, const struct run *run);

bool run_equal(const struct run *a, const struct run *b);

static inline bool run_warms_up(const struct run *run)
{
	return run->warmup.count || run->warmup.duration_ns;
}

/* The warm-up as a run of its own. False if the spec asks for none. */
bool plan_warmup(const struct spec *spec, const struct run *measured, struct run *warmup);

/* Messages a second that one lane should start, or 0 if unpaced. */
double plan_lane_rate(const struct spec *spec, uint64_t size);

/* The readers refuse what a lane could not safely run. */
json_t *layout_to_json(const struct layout *layout);
int layout_from_json(struct layout *layout, const json_t *json, struct error *err);
json_t *run_to_json(const struct run *run);
int run_from_json(struct run *run, const struct layout *layout, const json_t *json,
		  struct error *err);
