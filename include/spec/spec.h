/* The spec: everything that says what to measure. Every command fills one in. */
#pragma once

#include "base/units.h"
#include "host/cpu.h"
#include "spec/memory.h"

enum test_kind { TEST_LAT, TEST_BW, TEST_KINDS };
enum endpoint { ENDPOINT_ANY = -1, ENDPOINT_MSG, ENDPOINT_RDM, ENDPOINT_DGRAM };
enum op { OP_SEND, OP_TAGGED, OP_WRITE, OP_WRITEDATA, OP_READ, OP_FADD, OP_CSWAP };
enum wait { WAIT_POLL, WAIT_BLOCK };
enum pages { PAGES_TRANSPARENT, PAGES_SMALL, PAGES_HUGE };
enum relaxed { RELAXED_DEFAULT = -1, RELAXED_NO, RELAXED_YES };

/* Indexed by the enums above, and NULL-terminated. */
extern const char *const test_names[], *const endpoint_names[], *const op_names[];
extern const char *const wait_names[], *const pages_names[];

enum {
	SIZES_MAX = 256,
	RAILS_MAX = 32, /* devices in one test */
	LANES_MAX = 1024,
	THREADS_MAX = 128,
	WINDOW_MAX = 16384,
	ATOMIC_BYTES = 8,
	ECN_BITS = 2, /* they follow the DSCP in a packet's byte for its class */
};

#define MESSAGE_BYTES_MAX (1024 * GIB)

struct size_list {
	size_t count;
	struct size_entry {
		uint64_t bytes;
		bool swept; /* from a range or a default, so a provider's limit may cut it off */
	} each[SIZES_MAX];
};

struct warmup {
	bool given;
	uint64_t count, ns; /* if none was given, `ns` may hold a command's own default */
};

/* A zero or an empty string asks for the default, unless a field says otherwise. */
struct spec {
	enum test_kind test;
	const char *section; /* of the acceptance file, or NULL */

	char provider[64];
	enum endpoint endpoint;
	char fabric[128];
	char domain[1024], peer_domain[1024];
	char excluded[1024]; /* the ports that "all" leaves out */
	char source[64], peer_source[64];
	char multicast[64]; /* the group's address */
	bool xrc;
	bool has_stock_peer; /* so libfabric's own defaults hold, as they do there */

	enum op op;
	bool poll_memory, await_delivery;
	bool verify;
	struct size_list sizes;

	uint64_t iterations, duration_ns, interval_ns;
	bool forever;
	bool is_screen; /* with no duration or count: only long enough to tell good from bad */
	bool wants_only_peak; /* nobody asked for the periods, or for their length */
	bool keeps_samples;   /* the first lane's round trips, in order, in the shared stats */
	struct warmup warmup;

	bool bidirectional, reverse;
	uint64_t lanes; /* for each device */
	uint64_t threads;
	bool shared_receive, region_per_lane;
	uint64_t flows_out, flows_in; /* one end's, where it may have many peers; else both are 0 */

	uint64_t window, receive_depth, batch, signal_every;
	uint64_t inject_limit, traffic_class; /* or NOT_SET */
	uint64_t ecn;			      /* the rest of that class's byte */
	bool posting_is_hint;		      /* a provider that ignores batching gets a warning */

	struct rate rate;
	uint64_t burst, gap_ns;
	enum wait wait;

	enum pages pages;
	uint64_t footprint;
	bool on_demand;
	enum relaxed relaxed_ordering;
	bool wants_mapped;	 /* each end that has a file maps it; no path crosses the wire */
	const char *mapped_path; /* this end's */
	uint64_t mapped_offset;
	struct memory_choice memory, peer_memory;
	bool needs_dmabuf; /* GPU memory may be registered in no other way */

	struct cpu_list cpus, peer_cpus;
};

void spec_init(struct spec *spec, enum test_kind test);

/* Refuses options that contradict each other, by name. */
int spec_validate(const struct spec *spec, struct error *err);

/* The spec as the server sees it: with the --peer- options in place of their twins. */
void spec_for_peer(const struct spec *spec, struct spec *peer);

/* The kind of memory that the server must grant. */
enum memory_kind spec_peer_memory(const struct spec *spec);

/* Whether this end's buffers are on a GPU. */
static inline bool spec_is_on_gpu(const struct spec *spec)
{
	return spec->memory.kind != MEMORY_HOST;
}

/* The same for either end. */
static inline bool spec_uses_gpus(const struct spec *spec)
{
	return spec_is_on_gpu(spec) || spec_peer_memory(spec) != MEMORY_HOST;
}

/* The operation that is really posted: as a rule, a write's arrival is timed by its CQ data. */
enum op spec_posted_op(const struct spec *spec);

/* Whether a latency is that of a whole operation, to its completion, and not half a round trip. */
bool spec_times_completion(const struct spec *spec);

/* Whether this end starts transfers. The other only answers them. */
bool spec_initiates(const struct spec *spec, bool is_client);

bool spec_is_paced(const struct spec *spec);

/* Under "-d all" the number of rails is not known until the ports have been named. */
bool spec_takes_all_ports(const struct spec *spec);

/* Refuse an excluded name whose bit is not in `matched`, which holds those of all the hosts. */
int spec_check_exclusions(const struct spec *spec, uint64_t matched, struct error *err);

bool spec_takes_one_device(const struct spec *spec);
size_t spec_rails(const struct spec *spec);
size_t spec_total_lanes(const struct spec *spec);

/*
 * With both ends sending, each lane has a second endpoint for the way back, and those follow all
 * the first ones. On one, a direction's credits would queue behind the other's data, and the
 * slower direction would set the pace of both.
 */
size_t spec_endpoints(const struct spec *spec);

/* Whether this end's lanes each lead to a peer of their own. They then share endpoints. */
static inline bool spec_has_many_peers(const struct spec *spec)
{
	return spec->flows_out || spec->flows_in;
}

size_t spec_threads(const struct spec *spec);
const char *spec_direction(const struct spec *spec);

/* "8", "8,64k", "8..1M" or "all". */
int size_list_parse(const char *text, struct size_list *list, struct error *err);

static inline bool op_is_message(enum op op)
{
	return op == OP_SEND || op == OP_TAGGED;
}

static inline bool op_is_atomic(enum op op)
{
	return op == OP_FADD || op == OP_CSWAP;
}

/* The answer comes back within the operation itself. */
static inline bool op_fetches(enum op op)
{
	return op == OP_READ || op_is_atomic(op);
}

/* The target gets a completion for each. */
static inline bool op_is_seen(enum op op)
{
	return op_is_message(op) || op == OP_WRITEDATA;
}
