/* A cluster run as the coordinator holds it: what was asked for, and what it knows so far. */
#pragma once

#include "base/child.h"
#include "cluster/cluster.h"
#include "cluster/rail.h"
#include "run/coordinator.h"

/* One node's port on one rail, over all its tests. */
struct port_totals {
	double bytes, link_downs_since_boot;
	struct set counts; /* each entry's value is that counter's sum */
	enum traffic_path traffic;
	const char *astray; /* what carried its traffic instead, and why; or NULL */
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

	/* For progress. A step is one test case in one direction, in one round. */
	struct text activity;
	size_t steps, steps_done, retests, retests_left;
	uint64_t started_ns, stepping_ns, told_at_ns, saved_at_ns;
	struct child saver;
};

void cluster_warn(struct cluster_run *run, const char *format, ...) PRINTF(2);

/* Add to the document a result that says what kept part of the run from being measured. */
struct result *cluster_add_error(const struct cluster_run *run, const struct error *why);
struct result *cluster_add_shortfall(const struct cluster_run *run, const char *format, ...)
	PRINTF(2);

/* Enter a pair into the rail's matrix, if it is not there. */
uint32_t cluster_add_pair(const struct cluster_run *run, struct rail *rail, uint32_t a, uint32_t b);

static inline size_t cluster_rail_number(const struct cluster_run *run, const struct rail *rail)
{
	return (size_t)(rail - run->rails.each);
}
