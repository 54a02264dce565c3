/* A cycle's figures as the document has them: the rails' columns, the pairs and the nodes. */
#pragma once

#include "cluster/run.h"
#include "judge/pair_table.h"

/* Make them `run->shown`, in place of an earlier cycle's. There is a table for each rail. */
void figures_show(struct cluster_run *run, const struct pair_table *tables);
