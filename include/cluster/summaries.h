/* A cycle's results for the tests of pairs: a summary of each over the fleet. */
#pragma once

#include "cluster/run.h"
#include "judge/pair_table.h"

void summaries_add(struct cluster_run *run, const struct rail *rail,
		   const struct pair_table *table);
