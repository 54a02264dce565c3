/*
 * Which ranks share a host, and by which names each host is known. Ranks share one if they have one
 * boot id. Where all do, each network namespace or host name stands for a host, as in a trial.
 */
#pragma once

#include "cluster/run.h"

/* Once the ranks have arrived: settle their number, names and hosts, and find the missing hosts. */
void identity_settle(struct cluster_run *run);
