#include "cluster/locations.h"

#include <stdlib.h>

#include "plan/cabling.h"
#include "plan/slurm_topology.h"
#include "spec/hostlist.h"

#define SLURM_SOURCE "SLURM_TOPOLOGY_ADDR"

static const struct topology *topology_of(const struct cluster_run *run)
{
	return run->cluster->options->fleet.topology ? &run->cluster->topology : &run->addresses;
}

static const char *source_of(const struct cluster_run *run)
{
	return run->cluster->options->fleet.topology ?: SLURM_SOURCE;
}

void locations_learn(struct cluster_run *run, const struct rail_offers *offers)
{
	if (topology_of(run)->vertices.count)
		return;
	for (size_t rank = 0; rank < offers->count; rank++)
		slurm_topology_add_address(&run->addresses, run->coordinator.nodes[rank].host.s,
					   offers->each[rank].topology_address,
					   offers->each[rank].topology_pattern);
}

/* The output of ibnetdiscover --ports has only the port's GUID, which ends its first GID. */
static uint32_t find_port(const struct topology *topology, const struct rail_offer *offer)
{
	uint32_t cable = topology_find_port(topology, offer->guid, (unsigned)offer->port);

	return cable != NO_CABLE ? cable
				 : topology_find_port(topology, offer->gid, (unsigned)offer->port);
}

static void warn_of_lacking(struct cluster_run *run, const struct rail *rail)
{
	struct strings hosts = { 0 };

	for (uint32_t rank = 0; rank < run->coordinator.count; rank++)
		if (placement_leaf(&rail->placement, rank) == NO_VERTEX &&
		    run->coordinator.nodes[rank].presence == NODE_PRESENT)
			strings_add(&hosts, "%s", run->coordinator.nodes[rank].host.s);

	const char *list = hostlist_compress(&hosts);

	if (hosts.count && topology_of(run)->has_cabling)
		cluster_warn(run, "the topology has no port with the GUID that %s uses on %.300s",
			     rail_name(rail).s, list);
	else if (hosts.count)
		cluster_warn(run, "the topology of %.100s lacks %.300s", source_of(run), list);
	string_free(list);
	strings_free(&hosts);
}

void locations_place(struct cluster_run *run, struct rail *rail, const struct rail_offers *offers)
{
	const struct topology *topology = topology_of(run);
	size_t ranks = run->coordinator.count;

	if (!topology->vertices.count || run->coordinator.cause.status)
		return;
	uint32_t *cables = allocate(ranks, sizeof(*cables));

	for (size_t rank = 0; rank < ranks; rank++)
		cables[rank] =
			topology->has_cabling
				? find_port(topology, &offers->each[rank])
				: topology_find_host(topology, run->coordinator.nodes[rank].host.s);
	placement_open(&rail->placement, topology, cables, ranks);
	free(cables);
	warn_of_lacking(run, rail);
}

void locations_summarise(const struct topology *topology, struct topology_summary *summary)
{
	double others = (double)(topology->vertices.count - topology->switches);

	summary->switches = (double)topology->switches;
	summary->leaves = 0;
	list_for_each(vertex, topology->vertices)
		summary->leaves += vertex->level == LEAF_LEVEL;
	*(topology->has_cabling ? &summary->adapters : &summary->hosts) = others;
	if (topology->has_cabling)
		summary->cables = (double)topology->cables.count;
	cabling_find_faults(topology, &summary->cabling);
}

static void add_places(const struct placement *placement, size_t rail, struct fleet *fleet)
{
	for (size_t place = 0; place < placement->nodes; place++) {
		const struct attachment *own = &placement->each[placement->order[place]];
		struct node_rail *added =
			&fleet->nodes.each[placement->order[place]].rails.each[rail];

		added->place = place;
		added->port = own->port ? own->port : NOT_SET;
		if (own->leaf != NO_VERTEX)
			string_set(&added->switch_name,
				   placement->topology->vertices.each[own->leaf].name);
	}
}

void locations_add(const struct cluster_run *run, struct fleet *fleet)
{
	if (!topology_of(run)->vertices.count)
		return;
	string_set(&fleet->cluster.topology.source, source_of(run));
	locations_summarise(topology_of(run), &fleet->cluster.topology);
	list_for_each(rail, run->rails)
		add_places(&rail->placement, cluster_rail_number(run, rail), fleet);
}
