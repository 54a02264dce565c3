/* What the nodes' ports have told in a cluster run: of the traffic's way, and of trouble. */
#pragma once

#include "cluster/run.h"

/* Take what a flow's result tells of one of its devices, which is on this rail. */
void ports_take_flow(struct cluster_run *run, const struct rail *rail, const uint32_t ranks[ENDS],
		     const struct result *result, size_t device);

/*
 * The same for a pair whose nodes ran nothing else, so that the counters are of that pair. Gives
 * whether the result is of the rail: it is not if its traffic took another device.
 */
bool ports_take_pair(struct cluster_run *run, const struct rail *rail, const uint32_t ranks[ENDS],
		     const struct result *result);

/* Whether the node's link went down, or its errors in the whole run miss max-link-errors. */
bool ports_have_trouble(const struct cluster_run *run, const struct rail *rail, uint32_t rank);

/* Append that to a reason, of REASON_MAX bytes. */
void ports_tell_trouble(const struct cluster_run *run, const struct rail *rail, uint32_t rank,
			char *text);

/* Add what differs among the nodes, and why the rail was not measured if its traffic went astray.
 */
void ports_describe_rail(const struct cluster_run *run, const struct rail *rail,
			 struct fleet_rail *described);

void ports_close(struct cluster_run *run);
