/* A cluster run's results: a summary of each test over the fleet, and the pairs that are bad. */
#pragma once

#include "cluster/run.h"

void summaries_add(struct cluster_run *run, const struct rail *rail);

/* Those that were retested, and all that carried corrupt data. */
void summaries_add_bad_pairs(const struct cluster_run *run, const struct rail *rail);
