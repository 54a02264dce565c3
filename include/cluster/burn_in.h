/* A cluster's burn-in: what is kept of each cycle besides the judge's findings. */
#pragma once

#include "cluster/run.h"

/* Once the rails are planned. Without --burn-in, this and the rest do nothing. */
void burn_in_open(struct cluster_run *run);
void burn_in_close(struct cluster_run *run);

/* Whether a cycle has been folded. */
bool burn_in_is_repeating(const struct cluster_run *run);

/* The first cycle is always finished. A later one stops between rounds once the time is up. */
bool burn_in_is_over(const struct cluster_run *run);

/* Whether the cycle that has just run is to be followed by another. */
bool burn_in_goes_on(const struct cluster_run *run);

/* Keep a closed cycle's results, and the times at which nodes were slow or down. */
void burn_in_fold(struct cluster_run *run, bool is_shown);

/* After the last fold: make the run's results and shortfalls those of the whole time. */
void burn_in_conclude(struct cluster_run *run);

/* "cycle 12, 3 h 20 min left". Only in a burn-in. */
struct text burn_in_progress(const struct cluster_run *run);
