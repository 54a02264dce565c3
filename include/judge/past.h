/*
 * An earlier cluster run, in this run's terms. Across runs, nodes match on their host and rails on
 * their device. Ranks mean nothing. Pure.
 */
#pragma once

#include "judge/flow_map.h"
#include "result/document.h"

/* One rail of the earlier run. */
struct past {
	const struct fleet *fleet;
	uint64_t rail;	 /* or NOT_SET, if that run lacks it */
	uint32_t *ranks; /* for each of its nodes, the rank that has that host now, or NOBODY */
	uint32_t *nodes; /* the other way round */
	struct flow_map rows; /* from a pair of ranks to its place in the fleet's pairs */
};

/* `hosts` has each rank's. */
void past_open(struct past *past, const struct fleet *fleet, const struct strings *hosts,
	       const char *provider, const char *domain);
void past_close(struct past *past);

/* Returns the column of the same test and direction, or NULL. */
const struct fleet_column *past_column(const struct past *past, const struct fleet_column *like);

/* What the flow gave then, or 0. `column` is its test's first, or NULL. */
float past_figure(const struct past *past, const struct fleet_column *column, struct flow flow);

/* The same, or where it has no figure or a contended one, the worse of what its ends gave with
 * others. */
float past_baseline(const struct past *past, const struct fleet_column *column, struct flow flow);

/* Returns the rank that one of an earlier suspect's nodes has now, or NOBODY. */
uint32_t past_member(const struct past *past, const struct fleet_suspect *suspect, size_t member);

/* NULL if the rank's host was not there. */
const struct setup *past_setup(const struct past *past, uint32_t rank);

/* Hold a pattern to its like with as many flows in the baseline. Returns false if it has none. */
bool past_judge_pattern(const struct document *baseline, double tolerance, struct result *result);

#define NOTHING_COMPARED                                                                           \
	"the baseline has none of these hosts, devices and tests, so nothing was compared with it"
