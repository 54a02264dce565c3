/* Writing a cluster run into its document. */
#pragma once

#include "cluster/run.h"

void findings_write(struct cluster_run *run);

/* For a run that could not be held at all. */
void findings_write_failure(const struct cluster_run *run, const struct error *why);
