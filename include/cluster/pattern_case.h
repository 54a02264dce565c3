/* A section that runs a pattern, at one size and in one direction, while it is being measured. */
#pragma once

#include "cluster/experiment.h"
#include "cluster/pace.h"
#include "cluster/section.h"

struct pattern_run {
	struct cluster_run *run;
	struct test_case *test;
	struct result *result;
	struct pattern pattern;
	enum way way;
};

/*
 * Run flows of the pattern, with `staging` for their results. If one fails, this gives -1, and the
 * pattern's result says why.
 */
int pattern_run_flows(const struct pattern_run *pattern_run, struct flows flows,
		      enum purpose purpose, struct staging *staging);

/* Returns the flows of one step of a schedule, in the pattern's direction. Free them. */
struct flows pattern_list_flows(const struct pattern_run *pattern_run, const struct match *first,
				const struct match *end);

/* Enter a flow, and its checks, in the pattern's result. */
void pattern_add_flow(const struct pattern_run *pattern_run, struct flow flow,
		      const struct result *result);
struct node_share *pattern_add_share(const struct pattern_run *pattern_run, uint32_t rank);

/* For the line of progress. pace_end_step ends the step. */
void pattern_begin_step(const struct pattern_run *pattern_run, size_t step, size_t steps);

/* totals.c and load.c. Each fills in the result, and gives -1 if a flow failed. */
int totals_measure(const struct pattern_run *pattern_run);
int load_measure(const struct pattern_run *pattern_run);
