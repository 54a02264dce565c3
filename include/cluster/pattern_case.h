/* A section that runs a pattern, at one size and in one direction; and running its flows. */
#pragma once

#include "cluster/run.h"
#include "cluster/section.h"

struct pattern_suspect {
	uint32_t rank;
	unsigned directions; /* SENDING and RECEIVING */
	bool is_broken;	     /* and not slow */
	const char *reason;
};

struct pattern_case {
	const struct section *section;
	struct spec *spec;   /* the section's, on its rails and at its size */
	struct counts rails; /* places in the run's */
	enum way way;	     /* BACK turns each flow round */

	/* What it gave. */
	bool has_run;
	struct result result;
	LIST(struct pattern_suspect) suspects;
};

/* A case in progress. */
struct pattern_run {
	struct cluster_run *run;
	struct pattern_case *own;
	struct pattern pattern;
};

/* Flows that run at the same time. */
struct flow_set {
	const struct match *flows;
	size_t count;
	const struct spec *spec;

	/* These may be NULL. See struct step. */
	void (*meanwhile)(void *context);
	void *context;
};

/* Gives a result for each flow. Bandwidth is counted over a time in which all of them ran. */
struct results flow_set_measure(const struct pattern_run *pattern_run, struct flow_set set);

/* The same as often as the section says. `total` is the median of the runs' totals. */
struct results flow_set_repeat(const struct pattern_run *pattern_run, struct flow_set set,
			       double *total);

/* In bytes a second. ABSENT if a flow failed. */
double flows_total(const struct results *results);

/* If any of the flows failed, this gives -1, and the case's result says why. */
int pattern_check_flows(const struct pattern_run *pattern_run, const struct match *flows,
			const struct results *results);

/* Hold a flow to the section's limits, and enter it in the case's result. */
void pattern_add_flow(const struct pattern_run *pattern_run, const struct match *flow,
		      struct result *result);

/* A node that is a suspect already only gains the directions. */
void pattern_add_suspect(struct pattern_case *own, struct pattern_suspect suspect);

struct node_share *pattern_add_share(const struct pattern_run *pattern_run, uint32_t rank);

/* For the line of progress. The first gives what the second takes. */
uint64_t pattern_begin_step(const struct pattern_run *pattern_run, size_t step, size_t steps);
void pattern_end_step(const struct pattern_run *pattern_run, uint64_t start_ns);

static inline const char *pattern_node_name(const struct pattern_run *pattern_run, uint32_t rank)
{
	return pattern_run->run->coordinator.nodes[rank].name.s;
}

/* totals.c and load.c. Each fills in the case's result, and gives -1 if a flow failed. */
int totals_measure(const struct pattern_run *pattern_run);
int load_measure(const struct pattern_run *pattern_run);

/* pattern_blame.c: name the nodes whose totals are low, and stay low with nothing else running. */
void pattern_find_slow(const struct pattern_run *pattern_run);

/* The same for those that get through to no good partner. */
void pattern_find_broken(const struct pattern_run *pattern_run);
