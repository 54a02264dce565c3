/* A made-up fleet, measured on the real schedule and explained by the real blame code. */
#pragma once

#include "judge/blame.h"
#include "plan/schedule.h"

struct simulation;

/* The true bandwidth from one node to another, where 1 is healthy and 0 is blocked. */
typedef double fabric_model(const struct simulation *simulation, uint32_t from, uint32_t to);

struct simulation {
	struct pairing pairing;
	fabric_model *model;
	const void *faults; /* for the model */
	double noise;	    /* the standard deviation of a figure, as a share of it */
	double limit;	    /* on bandwidth, or 0 */

	bool is_alone; /* the sweep is over */
	size_t retests;
	uint64_t random;
	struct pair_matrix matrix;
	struct explanation explanation;
};

void simulation_run(struct simulation *simulation);
void simulation_close(struct simulation *simulation);
