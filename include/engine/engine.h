/* The timed loops. They neither allocate nor do any I/O but libfabric's. */
#pragma once

#include "engine/payload.h"
#include "engine/stats.h"
#include "fabric/lane.h"

enum { PINGS_REMEMBERED = 64 };

/* One lane's state in one run. Messages are counted from 0. */
struct flow {
	struct lane *lane;
	struct lane_counters *counters;
	bool initiates;		    /* else it answers */
	_Atomic size_t *warm_lanes; /* how many of its device's lanes have warmed up */

	/* Our traffic. */
	uint64_t sent;
	uint64_t limit;	    /* how far the window lets `sent` go */
	uint64_t goal;	    /* how many to send; in a timed run, unknown until the deadline */
	uint64_t confirmed; /* known to have arrived */
	uint64_t delivered; /* one-sided operations that have completed at the target */
	uint64_t credits;   /* control messages from the peer; the first says that it is ready */
	uint64_t handled;   /* how many of those a stream has acted on */
	uint64_t fenced;    /* writes that a fence has followed */
	uint64_t fence_every;
	uint64_t fence_at;  /* a count of writes that must end with a fence */
	uint64_t announced; /* writes that the peer was asked to check */

	/* The warm-up and the measurement are the two phases of a run. Times are in ticks. */
	bool is_warming_up;
	uint64_t uncounted; /* the messages before this phase */
	uint64_t start, deadline;
	uint64_t enough, earliest, latest; /* the deadline moves between these two, by that count */
	uint64_t first_start, hailed_at, round_trip;
	uint64_t refit_at; /* until then, a fitted window stays whole */

	/* The peer's traffic. */
	uint64_t arrived;
	uint64_t credit_due; /* the count at which a stream's next credit is sent */

	size_t out_offset, in_offset; /* under --footprint */
	struct arrivals arrivals;

	struct {
		uint64_t through; /* ours that the peer has seen or written off */
		uint64_t newest;  /* one past the peer's highest */
		uint64_t credited;
		uint64_t probe_at, patience, heard_at;
		uint64_t recount_at; /* only a credit heard after this makes a loss final */
		bool owes_answer, answered;
		uint64_t ping_started[PINGS_REMEMBERED];
		uint64_t
			owed[PINGS_REMEMBERED]; /* the peer's pings that are still to be answered */
		size_t pings_owed;
	} datagram;
};

/* One thread's part of one run. */
struct loop {
	/* The caller fills these in, and each flow's first four; the rest is zero. */
	const struct spec *spec;
	struct run run;
	struct clock clock;
	const atomic_bool *stop;
	const atomic_bool *drain; /* or NULL */
	struct histogram *histogram;
	uint64_t *samples; /* or NULL */
	struct flow *flows;
	struct lane **lanes; /* the flows' lanes again */
	size_t count;

	/* A peer that is not fabperf knows its own pattern, and no control messages or numbered
	 * datagrams. */
	payload_pattern *foreign_pattern;

	enum op op;
	bool initiates; /* on any of its flows */
	bool is_plain;	/* nothing is asked for that the specialised loops leave out */
	bool injects;
	bool checks_writes;	       /* the target checks them, so its credits confirm them */
	size_t length, arrival_length; /* of a message, with any prefix */
	size_t control_bytes;
	uint64_t fence_every; /* the most that a flow's may be */
	uint64_t fence_ticks; /* the time to aim for between fences, or 0 for any */
	uint64_t rest_ticks;
	double ticks_per_message; /* 0 if unpaced */
	payload_pattern *pattern;
	struct error err;
};

/* Call once, before the other two. */
int engine_prepare(struct loop *loop);

/* Whether this end has a part that ends by itself, which `engine_drive` plays. */
bool engine_drives(const struct loop *loop);

/* These give 0 when done or stopped, and -1 with `run->err` set. */
int engine_drive(struct loop *loop);

/* Keep answering the peer, until stopped. */
int engine_serve(struct loop *loop);

/* How far the peer's atomics moved this lane's counter in the run. */
uint64_t engine_counter(const struct loop *loop, const struct flow *flow);
