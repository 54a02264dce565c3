/*
 * A cluster's burn-in. Each cycle is an ordinary run, with its own pair matrices and retests. Its
 * findings are written up, the worst of them are kept, and the rest is thrown away.
 */
#pragma once

#include "cluster/run.h"

/* Once the rails are planned. Without --burn-in, this and the rest do nothing. */
void burn_in_open(struct cluster_run *run);
void burn_in_close(struct cluster_run *run);

/* After a cycle. If another is due, this keeps the findings, and gives true with new partners. */
bool burn_in_next_cycle(struct cluster_run *run);

/* Turn the last cycle's findings, which are in the document, into those of the whole time. */
void burn_in_conclude(struct cluster_run *run);

/* "cycle 12, 3 h 20 min left". Only in a burn-in. */
struct text burn_in_progress(const struct cluster_run *run);
