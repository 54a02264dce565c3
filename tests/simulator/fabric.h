/*
 * The simulated fabric, which also keeps the virtual time. Flows are fluids: between two changes
 * each has a steady rate, and those that share a link share it fairly (max-min).
 */
#pragma once

#include "scenario.h"
#include "spec/plan.h"

#define PAYLOAD_SHARE 0.96 /* of a link's rate; the rest is headers */

/* The links on a flow's way, in order. All flows share the last, if the blueprint has it. */
enum hop { HOP_BUS_OUT, HOP_PORT_OUT, HOP_UP, HOP_DOWN, HOP_PORT_IN, HOP_BUS_IN, HOP_CPUS, HOPS };

/* A flow's messages as they are, and as they would be. Noise is in none of them. */
struct what_if {
	double actual;
	double sound; /* with no fault, beside the same flows */
	double alone; /* with the faults, and no other flow */
	double ideal; /* with neither */
};

/* A fault that is in a flow's way. */
struct obstacle {
	const struct fault *fault;
	unsigned hops; /* a bit for each link that it acts on */
};

/* A stream, or a series of round trips, on one connection. */
struct flow {
	/* The caller sets these before fabric_connect. */
	uint32_t from, to, rail;
	uint64_t size;
	bool is_ping, is_on_gpu;
	double paced_per_s; /* or 0 */

	struct link *links[HOPS]; /* NULL for one that it does not cross */
	uint32_t spine;
	LIST(struct obstacle) obstacles;
	uint64_t longest_stall_ns; /* in any of its runs */
	uint64_t delay_ns;	   /* a stall that began at the outset of the run */

	/* Its latest run. It finishes with the first message that arrives after `until_ns`. */
	struct run run;
	bool is_running, has_finished, is_corrupt;
	uint64_t start_ns, last_ns, until_ns, goal, confirmed;
	uint64_t stall_ns, stalled_ns; /* the stall in progress, and all of them */
	double luck;		       /* the share of its rate that noise leaves it */
	struct what_if messages;
	double waited_ns[2];	     /* for the CPU, at `from` and at `to` */
	unsigned shared_hops;	     /* at which other flows held it back */
	const struct fault *culprit; /* the worst that it has met, or NULL */
	double culprit_share;

	/* Until the next change. */
	struct what_if per_s;
	double cpu_wait[2], most_bytes_per_s, bytes_per_s, lateness;
	bool has_share;
};

struct fabric {
	const struct blueprint *blueprint;
	LIST(struct fault) faults; /* copies, since a request may set one's time */
	uint64_t now_ns, random;

	struct link *buses, *ports, *uplinks, *cpus;
	LIST(struct flow *) running;
	bool is_stale;	    /* the rates have to be worked out again */
	uint64_t change_ns; /* when they do at the latest */
	uint64_t sharings;
};

void fabric_open(struct fabric *fabric, const struct blueprint *blueprint,
		 const struct fault *faults, size_t count, uint64_t seed);
void fabric_close(struct fabric *fabric);

/* Each connection has ports of its own, and their hash chooses its spine. */
void fabric_connect(struct fabric *fabric, struct flow *flow);
void fabric_disconnect(struct fabric *fabric, struct flow *flow);

void fabric_start(struct fabric *fabric, struct flow *flow, const struct run *run);
void fabric_drain(struct fabric *fabric, struct flow *flow);
void fabric_stop(struct fabric *fabric, struct flow *flow);
void fabric_stop_all(struct fabric *fabric);

/* A fault that stalls or corrupts the flow at some moment between the two times, or NULL. */
const struct fault *flow_disruption(const struct flow *flow, uint64_t from_ns, uint64_t to_ns);

/* Whether a path probe gets through, which is not of the flow's size. */
bool flow_passes_probe(const struct flow *flow, uint64_t at_ns);

/* When a flow next finishes or a fault next begins or ends, or NEVER. */
uint64_t fabric_next_change_ns(struct fabric *fabric);
void fabric_advance(struct fabric *fabric, uint64_t to_ns);
