/* One cycle of a cluster run: the whole plan, once. A run with no burn-in has only one. */
#pragma once

#include "cluster/run.h"

void cycle_run(struct cluster_run *run);

/* Judge what is left over, and make the cycle's results. What was cut short is judged as it is. */
void cycle_close(struct cluster_run *run, bool is_last);
