/* Running a rail's pairs: first its schedule, then its retests. Both stop short after a signal. */
#pragma once

#include "cluster/run.h"

void cluster_sweep(struct cluster_run *run, struct rail *rail);
void cluster_retest(struct cluster_run *run, struct rail *rail);
