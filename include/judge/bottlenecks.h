/* Finding the groups of nodes that share a full link. */
#pragma once

#include "judge/inquiry.h"

#define CONTENDED_SHARE 0.9 /* of a flow's rate alone */
#define FULL_SHARE 0.85	    /* of a link's capacity, which the flows through a full one add up to */
#define EVEN_SHARE 0.85	    /* of what contention left one flow, which it leaves a like one */

/* Returns the slowest flow that no fault explains, if no other flow is about as slow. */
const struct observation *find_laggard(const struct judge *judge, struct observations experiment);

/* Guess groups from the log, and make a finding of each that an experiment bears out. Returns
 * whether any are known. */
bool bottlenecks_find(struct inquiry *inquiry);

/*
 * Test one guess: its members, in ascending order, all send to nodes outside it at once, or all
 * receive. `capacity` is what they should then add up to, or 0 if that is not known.
 */
bool bottlenecks_try(struct inquiry *inquiry, const struct counts *members, bool group_sends,
		     double capacity);
