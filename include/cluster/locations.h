/* A cluster run's topology: where each rank is in it, and what the document says of that. */
#pragma once

#include "cluster/run.h"
#include "judge/locate.h"
#include "result/rail_offer.h"

/* With no --topology, make one from each rank's SLURM_TOPOLOGY_ADDR, unless that has been done. */
void locations_learn(struct cluster_run *run, const struct rail_offers *offers);

/* Open the rail's placement. Only a topology that knows ports by GUID needs the rail's offers. */
void locations_place(struct cluster_run *run, struct rail *rail, const struct rail_offers *offers);

/* Add the topology's summary, and each node's switch and port. The nodes must be there. */
void locations_add(struct cluster_run *run, struct fleet *fleet);

/* Give a suspect that is a node its switch and port, and say where a link's ends are. */
void locations_add_to_suspect(const struct cluster_run *run, const struct fleet *fleet,
			      struct fleet_suspect *suspect);

/* Append whose uplinks lie between a group and the rest, and where the topology disagrees. */
void locations_tell_uplinks(const struct cluster_run *run, const struct finding *group,
			    const char **switch_name, const char **text);

/* Append which switch a finding of one is of. */
void locations_tell_switch(const struct cluster_run *run, const struct finding *finding,
			   const char **switch_name, const char **text);

/* The medians of a latency at each distance, to the document and from an earlier one. */
void locations_save_distances(const struct test_log *test, struct fleet_column *column);
void locations_load_distances(struct test_log *test, const struct fleet_column *column);

/* What the topology holds, and what is odd in its cabling. */
void locations_summarise(const struct topology *topology, struct topology_summary *summary);
