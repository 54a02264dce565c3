/* Which rails are swept at once, and what the document says of those that had to take turns. */
#pragma once

#include "cluster/run.h"

/* Once the rails have their schedules: give each rail a leader, and the leaders joint tests. */
void joint_plan(struct cluster_run *run);

/* The fleet's nodes must be there. */
void joint_describe(struct cluster_run *run, struct fleet *fleet);
