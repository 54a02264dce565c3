/* Telling a slow GPU from a slow adapter or cable: the same pair runs again, in host memory. */
#pragma once

#include "cluster/run.h"

/* For each of the rail's suspects that is slow in GPU memory, once the retests are done. */
void gpu_suspects_retest(struct cluster_run *run, struct rail *rail);

/* What that showed for a suspect's pair, to go at the end of its reason; or nothing. */
const char *gpu_suspects_finding(const struct rail *rail, uint32_t index);
