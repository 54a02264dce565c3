/* A cluster run's topology: where each rank is in it, and what the document says of that. */
#pragma once

#include "cluster/run.h"
#include "result/rail_offer.h"

/* With no --topology, make one from each rank's SLURM_TOPOLOGY_ADDR, unless that has been done. */
void locations_learn(struct cluster_run *run, const struct rail_offers *offers);

/* Open the rail's placement. Only a topology that knows ports by GUID needs the rail's offers. */
void locations_place(struct cluster_run *run, struct rail *rail, const struct rail_offers *offers);

/* Add the topology's summary, and each node's switch and port. The nodes must be there. */
void locations_add(const struct cluster_run *run, struct fleet *fleet);

/* What the topology holds, and what is odd in its cabling. */
void locations_summarise(const struct topology *topology, struct topology_summary *summary);
