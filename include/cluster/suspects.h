/* A cluster run's suspects, each with its reason in words. */
#pragma once

#include "cluster/run.h"

enum { REASON_MAX = 1536 };

/* The document's nodes must be there already. */
void suspects_add(const struct cluster_run *run);

/* Give the suspect its reason, and mark its nodes. A node keeps the first reason that it gets. */
void suspects_finish(const struct cluster_run *run, struct fleet_suspect *suspect,
		     enum node_status status, const char *reason);

/* Make the fleet's list of hosts to exclude. */
void suspects_list_hosts(struct fleet *fleet);

/* Append to a reason, of REASON_MAX bytes, what a bad pair gave when it ran alone. */
void suspects_tell_witness(const struct cluster_run *run, const struct rail *rail, uint32_t index,
			   char *text);

/* The commands, one for each end, that measure that figure again. */
void reproduce_add(const struct cluster_run *run, const struct rail *rail, uint32_t index,
		   struct fleet_suspect *suspect);
