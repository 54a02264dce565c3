/* A made-up fleet, measured on the real schedule and explained by the real blame code. */
#pragma once

#include "judge/blame.h"
#include "plan/schedule.h"

enum { LATENCY, BANDWIDTH, CASES };

struct simulation;

/* The true bandwidth from one node to another, where 1 is healthy and 0 is blocked. */
typedef double fabric_model(const struct simulation *simulation, uint32_t from, uint32_t to);

#define MODEL(name, bandwidth)                                                                     \
	static double name(const struct simulation *simulation, uint32_t from, uint32_t to)        \
	{                                                                                          \
		(void)simulation, (void)from, (void)to;                                            \
		return (bandwidth);                                                                \
	}
#define TOUCHES(node) (from == (node) || to == (node))

struct simulation {
	struct pairing pairing;
	fabric_model *model;
	const void *faults;	    /* for the model */
	double noise;		    /* the standard deviation of a figure, as a share of it */
	double limit;		    /* on bandwidth, or 0 */
	fabric_model *cpu_wait;	    /* or NULL */
	fabric_model *latency;	    /* or NULL, for 1 everywhere */
	struct placement placement; /* which it closes */

	/* These nodes share uplinks that carry this many healthy streams each way. */
	const bool *is_on_leaf;
	double uplinks;
	bool needs_oversubscription;

	/* Of the measurement in progress. */
	bool is_alone; /* the sweep is over */
	size_t round;  /* each retest is one too */

	size_t retests;
	uint64_t random;
	struct pair_matrix matrix;
	struct explanation explanation;
};

void simulation_run(struct simulation *simulation);
void simulation_close(struct simulation *simulation);
