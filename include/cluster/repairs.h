/* What became of each suspect of the run that --retest names. */
#pragma once

#include "cluster/run.h"

/* This run's nodes and suspects must be in the document already. */
void repairs_add(const struct cluster_run *run);
