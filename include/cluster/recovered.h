/* What a cluster run makes of the pairs that were bad at first, and good when retested alone. */
#pragma once

#include "cluster/run.h"

void recovered_add_contention(const struct cluster_run *run, const struct rail *rail);
void recovered_add_intermittent(const struct cluster_run *run, const struct rail *rail);
void recovered_warn_of_failures(struct cluster_run *run, const struct rail *rail);
