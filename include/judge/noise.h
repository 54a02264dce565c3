/* Telling a fault that comes and goes from noise. Pure. */
#pragma once

#include "judge/finding.h"

/* Returns the places in the log of the open observations, in the order of time. Free them. */
struct counts noise_list_open(const struct judge *judge);

/* Whether the flow failed, or lost a second. */
bool noise_cannot_explain(const struct observation *observation);

/* Returns a flag for each of those that is part of a run that noise does not give. Free them. */
bool *noise_find_excess(struct judge *judge, const struct counts *open);

/* The same, with no allowance for hiccups in screens. That is a reason to look closer, and no
 * verdict. */
bool *noise_find_hints(struct judge *judge, const struct counts *open);
