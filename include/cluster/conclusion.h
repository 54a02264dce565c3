/* Writing a cluster run into its document, once its last cycle is closed. */
#pragma once

#include "cluster/run.h"

void conclusion_write(struct cluster_run *run);

/* For a run that could not be held at all. */
void conclusion_write_failure(const struct cluster_run *run, const struct error *why);
