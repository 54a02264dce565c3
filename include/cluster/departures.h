/* How nodes depart from the majority, in set-up and in counters, and from the baseline. */
#pragma once

#include "cluster/run.h"

/* Hosts, by what is said of them. All zeros is none. */
struct host_groups {
	struct set words;
	LIST(struct strings) hosts;
};

void host_groups_add(struct host_groups *groups, const char *host, const char *words);

/* Add a line for each group, such as "n[3-4]: MTU 1400". */
void host_groups_close(struct host_groups *groups, struct strings *lines);

void departures_add(const struct cluster_run *run, const struct rail *rail,
		    struct fleet_suspect *suspect);
void departures_of_rail(const struct cluster_run *run, const struct rail *rail,
			struct strings *lines);

/* The nodes whose counters stand out. `ports` has one for each rank. */
void departures_of_counters(const struct cluster_run *run, const struct rail_port *ports,
			    struct strings *lines);
