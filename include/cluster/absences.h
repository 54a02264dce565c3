/* Findings of what could not be measured: ranks, devices and hosts that are not there. */
#pragma once

#include "cluster/run.h"

/* At the end of each cycle. */
void absences_find(struct cluster_run *run, bool is_last_cycle);

/* Whether the rank is gone, and not through an interruption or a fault of rank 0's own link. */
bool absence_is_its_own(const struct cluster_run *run, uint32_t rank);

/* In a burn-in, what was absent may have come back. */
bool absence_lasts(const struct cluster_run *run, const struct finding *finding);
