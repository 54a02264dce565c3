/*
 * --retest: running again what an earlier run found bad, and telling what became of its suspects.
 */
#pragma once

#include "cluster/run.h"

/* Enter the rail's good pairs in the log, and schedule the others. */
void retest_plan(struct cluster_run *run, struct rail *rail);

/* This run's nodes and suspects must be in the document already. */
void repairs_add(struct cluster_run *run);
