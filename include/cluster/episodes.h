/* When each node of a burn-in was slow or down. */
#pragma once

#include "cluster/run.h"

/* A pair has just been through a round that began at `start_ns`. Only a burn-in notes it. */
void episodes_observe(const struct cluster_run *run, struct rail *rail, uint32_t index,
		      uint64_t start_ns);

/* Judge what has been observed, before a retest replaces its figures. */
void episodes_judge(const struct cluster_run *run, struct rail *rail);

/* At the end of a cycle: find who was at fault in each observation, and log the episodes. */
void episodes_log(struct cluster_run *run, double now_s);
