/* Which slow figures the contention that has been shown can account for. */
#pragma once

#include "judge/inquiry.h"

#define FULL_SHARE 0.85 /* of a link's capacity, which the flows through a full one add up to */
#define EVEN_SHARE 0.85 /* of what contention left one flow, which it leaves a like one */

/* Returns the slowest flow that no fault explains, if no other flow is about as slow. */
const struct observation *find_laggard(const struct judge *judge, struct observations experiment);

/* Whether it is open, and of a kind that other flows can cause. */
bool may_be_contended(const struct observation *observation);

/* Lay to contention the open figures that a finding of it explains. */
void excuse_contended(struct inquiry *inquiry);
