/* How long a cluster run takes: by its plan at first, and then by the steps that it has taken. */
#pragma once

#include "cluster/run.h"

/* Each planned step of a test lies between these two. */
void pace_begin_step(struct cluster_run *run, struct test_case *test);
void pace_end_step(struct cluster_run *run);

/* Retests are not in it. */
uint64_t pace_time_left_ns(const struct cluster_run *run);
