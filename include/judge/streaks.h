/*
 * Which end of a bad pair was at fault at that moment. A fault that comes and goes may be gone by
 * the retest, but it shows as one node that is bad with partner after partner. Pure.
 */
#pragma once

#include "result/burn_in.h"

enum { AT_A = 1 << 0, AT_B = 1 << 1 };

/* One run of one pair. */
struct observation {
	uint32_t ends[2];
	double from_s, to_s;
	enum health health; /* unknown: it tells nothing */
	unsigned suspected; /* the ends that other evidence names */
	bool is_confirmed;  /* by a retest, so it is no noise */

	/* What streaks_attribute finds. */
	unsigned at_fault; /* both, where it could be either or the path between them */
	double since_s[2]; /* for each end at fault: when this state last showed, or `from_s` */
};

/* A node's bad observations since its last good one. All zeros is none. */
struct streak {
	uint32_t partner; /* the latest */
	uint32_t partners, partners_down;
	enum health charged; /* the state that it was last at fault for */
	double until_s;	     /* and when that ended */
};

/* The observations are in the order of time. `streaks` has one for each node, and carries over. */
void streaks_attribute(struct observation *observations, size_t count, struct streak *streaks,
		       size_t nodes);
