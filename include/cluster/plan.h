/* Planning a cluster run: which rails there are, what runs on each, and who has it. */
#pragma once

#include "cluster/run.h"

/* Fix the providers and the rails from what the nodes offer, and plan the pairs. */
void cluster_plan(struct cluster_run *run);

/* For a burn-in's next cycle: forget what was measured, and plan the pairs with the next seed. */
void cluster_plan_again(struct cluster_run *run);

/* Find the nodes that lack this rail. Later cycles only find those that have gained it. */
void cluster_check_rail(struct cluster_run *run, struct rail *rail);
