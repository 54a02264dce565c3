/* A cluster run as the coordinator holds it: what was asked for, and what it knows so far. */
#pragma once

#include "base/clock.h"
#include "cluster/cluster.h"
#include "judge/finding.h"
#include "judge/past.h"
#include "run/checkpoint.h"
#include "run/events.h"

/* The two directions of a round, or of a pattern of pairs. */
enum way { FORTH, BACK, WAYS };

/* A section of the file at one size. The judge's log has a test at the same place. */
struct test_case {
	const struct section *section;
	struct spec *spec;		     /* the section's, on its rails and at this size */
	struct variables options;	     /* as a user would type them */
	const struct fleet_column *baseline; /* or NULL */

	/* Its planned steps: see pace.c. */
	struct pace {
		size_t steps, done;
		uint64_t spent_ns;
	} pace;

	/* What this cycle has given, besides the figures in the log. */
	struct test_cycle {
		struct results sample;	 /* the first result that ran to its end */
		struct results unjudged; /* the first to which a limit could not be applied */
		struct results pattern;	 /* its result as a whole in each way, once it has run */
		struct set warnings;
		double iterations, seconds;
		bool spans_hosts, was_inquired;

		/* Of the round in which half ran against half. */
		double totals[WAYS];
		size_t crossings[WAYS];
	} cycle;
};

struct counter_total {
	const char *name;
	double in_run, since_boot;
	double bytes; /* of the tests in which it moved */
};

/* One node's port on one rail, over all its tests. */
struct rail_port {
	struct setup setup;
	const char *lack; /* why the node does not have this rail, or NULL */
	bool was_tried, has_worked;
	bool met_own_host, met_other_host; /* where its partners were */

	/* For leaving it out of the sweep while it fails: see sweep.c. */
	unsigned failures, failed_tries;
	uint64_t down_since_ns, next_try_ns;

	bool has_counters;
	double bytes;
	LIST(struct counter_total) counters;
	enum traffic_path traffic;
	const char *astray; /* what carried its traffic instead, and why; or NULL */
};

/* One provider on one device of every node. */
struct rail {
	struct text provider, domain; /* no domain: the device of the control connection */
	struct counts tests;	      /* those of pairs, as places in the run's */
	const struct section *first_section;

	/* Both are empty if the rail is swept with an earlier one, its leader. */
	struct counts swept; /* this rail, and those that it leads */
	struct counts steps; /* the tests that a round runs: its own, or the joint ones */

	struct placement placement;
	struct pairing pairing; /* the run's, with the placement's order */
	struct schedule schedule;
	struct rail_port *ports; /* for each rank */
	struct past baseline, earlier;
	bool has_other_tests; /* than the run that --retest names, so it clears nothing there */
};

struct cluster_run {
	const struct cluster *cluster;
	struct coordinator coordinator;
	struct strings hosts; /* each rank's */
	struct set ranks;     /* a host index, by every name that a rank's host has */
	struct strings
		missing_hosts; /* expected, but with no rank; their nodes follow the ranks' */
	struct pairing pairing;
	struct schedule given; /* those of --pairs-file, as ranks */
	struct flow_map given_pairs;
	struct topology addresses; /* from the ranks' environments, if there is no --topology */
	bool is_one_host;
	LIST(struct rail) rails;
	LIST(struct test_case) tests;
	struct judge judge;

	struct results refusals;   /* one for each test that could not even be planned */
	struct results corruption; /* the first flow that carried corrupt data */
	struct set warnings;
	size_t compared; /* figures that the baseline has too */

	/* Of the cycle in progress. */
	LIST(struct round_time) rounds;
	struct results results;	   /* its summaries and patterns, once it is closed */
	struct strings shortfalls; /* what it left unjudged */

	struct fleet shown;		 /* the pairs and the nodes of the worst cycle */
	struct results bad_pairs;	 /* all that those of its pairs gave */
	struct cluster_burn_in *burn_in; /* or NULL */

	/* For progress. A step is one planned experiment. */
	struct text activity;
	struct test_case *stepping; /* whose step is in progress, or NULL */
	size_t steps_done, retests;
	uint64_t started_ns, step_began_ns, told_at_ns;

	struct checkpoint checkpoint;
};

void cluster_run_close(struct cluster_run *run);

/* Forget what the cycle gave, but for what the judge keeps. */
void cluster_forget_cycle(struct cluster_run *run);

void cluster_warn(struct cluster_run *run, const char *format, ...) PRINTF(2);

/* Add to the document a result that is of no test, with this exit status and reason. */
struct result *cluster_add_error(const struct cluster_run *run, int status, const char *format, ...)
	PRINTF(3);

static inline bool cluster_shares_host(const struct cluster_run *run, struct flow flow)
{
	return run->coordinator.nodes[flow.from].machine == run->coordinator.nodes[flow.to].machine;
}

/* Whether the rank is gone, or lacks one of these rails. */
bool cluster_is_out(const struct cluster_run *run, const struct counts *rails, uint32_t rank);

/* What identifies a column of figures, in this run and in any other. It borrows the name. */
struct fleet_column test_case_column(const struct test_case *test, enum way way);

/* Make a flow's result say which test and nodes it is of. */
void test_case_label(const struct test_case *test, struct flow flow, struct result *result);

static inline size_t section_ways(const struct section *section)
{
	return section->spec.test == TEST_BW && !section->spec.bidirectional ? WAYS : 1;
}

/* A read's data flows to its client. */
static inline uint32_t flow_rank_at(const struct spec *spec, struct flow flow, enum end end)
{
	return (end == CLIENT) != (spec->test == TEST_BW && spec->op == OP_READ) ? flow.from
										 : flow.to;
}

static inline struct test_log *test_log_of(const struct cluster_run *run,
					   const struct test_case *test)
{
	return &run->judge.log.tests.each[test - run->tests.each];
}

static inline const char *rank_name(const struct cluster_run *run, uint64_t rank)
{
	return run->coordinator.nodes[rank].name.s;
}

static inline struct text rail_name(const struct rail *rail)
{
	return rail_title(rail->provider.s, rail->domain.s);
}

static inline size_t cluster_rail_number(const struct cluster_run *run, const struct rail *rail)
{
	return (size_t)(rail - run->rails.each);
}

/* The present time, as an event or an observation has it. */
static inline double cluster_now_s(const struct cluster_run *run)
{
	return coordinator_seconds(&run->coordinator, clock_now_ns());
}
