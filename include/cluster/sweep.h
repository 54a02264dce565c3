/* Running the rounds of pairs on a rail, and on those that it leads. This stops short after a
 * signal. */
#pragma once

#include "cluster/run.h"

void cluster_sweep(struct cluster_run *run, struct rail *leader);
