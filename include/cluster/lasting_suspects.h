/* The suspects of a whole burn-in: those of each cycle, and the nodes and links that were down. */
#pragma once

#include "cluster/run.h"

/* After episodes_log. A rank may come back, so it is `absent` only if it is so at the last. */
void lasting_suspects_keep(struct cluster_run *run, const struct fleet *cycle, bool is_last);

/* Put them in the document, whose burn-in record must be there, and mark their nodes. */
void lasting_suspects_put(const struct cluster_run *run);
