/* A cluster run as the coordinator holds it: what was asked for, and what it knows so far. */
#pragma once

#include "base/clock.h"
#include "cluster/cluster.h"
#include "cluster/rail.h"
#include "judge/burn_in.h"
#include "run/checkpoint.h"
#include "run/coordinator.h"

struct counter_total {
	const char *name;
	double in_run, since_boot;
	double bytes; /* of the tests in which it moved */
};

/* One node's port on one rail, over all its tests. */
struct port_totals {
	bool has_counters;
	double bytes;
	LIST(struct counter_total) counters;
	enum traffic_path traffic;
	const char *astray; /* what carried its traffic instead, and why; or NULL */
};

/* What outlasts the cycles of a burn-in. */
struct cluster_burn_in {
	struct burn_in_log log;
	struct fleet kept;	   /* the suspects of all cycles, and the figures of one */
	struct results shortfalls; /* the first cycle's, until another has none */
	size_t short_cycles;	   /* that had any */
	const char *short_reason;  /* the latest */
	uint64_t ends_at_ns;
	double cycle_from_s;
};

struct cluster_run {
	const struct cluster *cluster;
	struct coordinator coordinator;
	struct strings
		missing_hosts; /* expected, but with no rank; their nodes follow the ranks' */
	struct pairing pairing;
	struct schedule given;	   /* those of --pairs-file, as ranks */
	struct topology addresses; /* from the ranks' environments, if there is no --topology */
	bool is_one_host;

	LIST(struct rail) rails;
	struct pattern_cases {
		struct pattern_case *each;
		size_t count;
	} patterns;
	struct results refusals; /* one for each test that could not even be planned */
	struct set warnings;
	struct set port_rails;		      /* their names */
	LIST(struct port_totals) port_totals; /* for each of those, one for each rank */
	size_t compared;		      /* figures that the baseline has too */
	LIST(struct round_time) rounds;
	struct cluster_burn_in *burn_in; /* or NULL */

	/* For progress. A step is one test case in one direction, in one round. */
	struct text activity;
	size_t steps, steps_done, retests, retests_left;
	uint64_t started_ns, stepping_ns, told_at_ns;
	struct checkpoint checkpoint;
};

void cluster_warn(struct cluster_run *run, const char *format, ...) PRINTF(2);

/* Add to the document a result that says what kept part of the run from being measured. */
struct result *cluster_add_error(const struct cluster_run *run, const struct error *why);
struct result *cluster_add_shortfall(const struct cluster_run *run, const char *format, ...)
	PRINTF(2);

/* Enter a pair into the rail's matrix, if it is not there. */
uint32_t cluster_add_pair(const struct cluster_run *run, struct rail *rail, uint32_t a, uint32_t b);

static inline bool cluster_is_repeating(const struct cluster_run *run)
{
	return run->burn_in && run->burn_in->log.record.cycles > 0;
}

/* A burn-in's first cycle is always finished. A later one stops between rounds. */
static inline bool cluster_time_is_up(const struct cluster_run *run)
{
	return cluster_is_repeating(run) && clock_now_ns() >= run->burn_in->ends_at_ns;
}

static inline size_t cluster_rail_number(const struct cluster_run *run, const struct rail *rail)
{
	return (size_t)(rail - run->rails.each);
}
