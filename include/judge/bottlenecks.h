/* Finding the groups of nodes that share a full link. */
#pragma once

#include "judge/inquiry.h"

#define CONTENDED_SHARE 0.9 /* of a flow's rate alone */

/*
 * Guess groups from the log, and make a finding of each that an experiment bears out. Returns
 * whether any are known.
 */
bool bottlenecks_find(struct inquiry *inquiry);

/*
 * Test one guess: its members, in ascending order, all send to nodes outside it at once, or all
 * receive. `capacity` is what they should then add up to, or 0 if that is not known.
 */
bool bottlenecks_try(struct inquiry *inquiry, const struct counts *members, bool group_sends,
		     double capacity);
