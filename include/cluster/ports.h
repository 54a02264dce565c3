/* What the nodes' ports have told in a cluster run: of the traffic's way, and of trouble. */
#pragma once

#include "cluster/run.h"

/*
 * Take what a flow's result tells of its ports. The counters are of that flow only if it `is_pair`,
 * whose nodes ran nothing else. Returns false if its traffic took another device.
 */
bool ports_take_flow(struct cluster_run *run, const struct counts *rails, const struct spec *spec,
		     struct flow flow, const struct result *result, bool is_pair);

/* Whether the node's traffic stood still after this time: on that rail, or with NULL on any. */
bool ports_had_outage(const struct cluster_run *run, const struct rail *rail, uint32_t rank,
		      double since_s);

/* Make a finding of each port whose link went down, or whose errors miss max-link-errors. */
void ports_find_trouble(struct cluster_run *run);
void ports_tell_trouble(const struct cluster_run *run, const struct finding *finding,
			const char **text);

/* Add what differs among the nodes, and where the rail's traffic went astray. */
void ports_describe_rail(const struct cluster_run *run, const struct rail *rail,
			 struct fleet_rail *described);
