/* The sections of a cluster run that are measured as a whole, and not pair by pair. */
#pragma once

#include "cluster/run.h"

/* Run each once, and let the judge inquire into it. This stops short after a signal. */
void cluster_patterns(struct cluster_run *run);

/* Once the cycle's findings are known: hold a pattern's result to its limits and the baseline. */
void patterns_judge(struct cluster_run *run, const struct test_case *test, struct result *result);
