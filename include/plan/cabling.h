/* What the cabling shows before anything is measured. Pure. */
#pragma once

#include "plan/topology.h"

/* Describe each leaf with fewer uplinks, and each cable narrower or slower, than its like. */
void cabling_find_faults(const struct topology *topology, struct strings *faults);
