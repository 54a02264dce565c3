/* The judge's findings, under the keys that the document has for them. */
#pragma once

#include "cluster/run.h"

/* The document's rails, nodes and results must be there already. */
void suspects_add(struct cluster_run *run);
