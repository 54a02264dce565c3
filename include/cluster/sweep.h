/* Running a rail's rounds of pairs. This stops short after a signal. */
#pragma once

#include "cluster/run.h"

void cluster_sweep(struct cluster_run *run, struct rail *rail);
