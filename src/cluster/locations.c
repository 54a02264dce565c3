#include "cluster/locations.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/suspects.h"
#include "plan/cabling.h"
#include "plan/slurm_topology.h"
#include "spec/hostlist.h"

static const struct topology *topology_of(const struct cluster_run *run)
{
	return run->cluster->options->fleet.topology ? &run->cluster->topology : &run->addresses;
}

static const char *source_of(const struct cluster_run *run)
{
	return run->cluster->options->fleet.topology ?: SLURM_ADDRESS_SOURCE;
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

static void check_distances(struct cluster_run *run, const struct rail *rail)
{
	for (size_t i = 0; i < rail->cases.count; i++) {
		const double *medians = rail->matrix.cases[i].by_distance;
		double nearer = 0;

		for (unsigned distance = DISTANCE_UNKNOWN + 1; distance < DISTANCES; distance++) {
			if (medians[distance] > 0 &&
			    medians[distance] * run->cluster->standards.most_latency < nearer)
				cluster_warn(
					run,
					"the topology disagrees with the measurement: over %s, the "
					"pairs that it has farther apart have much lower latency",
					rail_name(rail).s);
			nearer = fmax(nearer, medians[distance]);
		}
	}
}

void locations_add(struct cluster_run *run, struct fleet *fleet)
{
	if (!topology_of(run)->vertices.count)
		return;
	string_set(&fleet->cluster.topology.source, source_of(run));
	locations_summarise(topology_of(run), &fleet->cluster.topology);
	list_for_each(rail, run->rails) {
		add_places(&rail->placement, cluster_rail_number(run, rail), fleet);
		check_distances(run, rail);
	}
}

static void tell_end(const struct fleet *fleet, size_t node, size_t rail, char *text)
{
	const struct node_rail *own = fleet_node_rail(fleet, node, rail);

	if (!own || !*own->switch_name)
		return;
	text_append(text, REASON_MAX, "; %s is at %s", fleet_node_name(fleet, node).s,
		    own->switch_name);
	if (own->port != NOT_SET)
		text_append(text, REASON_MAX, " port %zu", (size_t)own->port);
}

void locations_add_to_suspects(const struct cluster_run *run, struct fleet *fleet)
{
	/* A suspect of no one rail has a place if that is the same on every rail. */
	size_t any_rail = topology_of(run)->has_cabling && run->rails.count > 1 ? NOT_SET : 0;

	list_for_each(suspect, fleet->suspects) {
		size_t rail = suspect->rail == NOT_SET ? any_rail : suspect->rail;
		const struct node_rail *own = fleet_node_rail(fleet, *suspect->nodes.each, rail);
		char reason[REASON_MAX];

		if (suspect->culprit.kind == SUSPECT_NODE && own) {
			string_set(&suspect->culprit.switch_name, own->switch_name);
			suspect->culprit.port = own->port;
		} else if (suspect->culprit.kind == SUSPECT_LINK) {
			TEXT_COPY(reason, suspect->reason);
			list_for_each(node, suspect->nodes)
				tell_end(fleet, *node, rail, reason);
			string_set(&suspect->reason, reason);
		}
	}
}

/* Frees the names. */
static struct text fold(struct strings *names)
{
	const char *list = hostlist_compress(names);
	struct text text = text_format(strlen(list) < sizeof(text.s) ? "%s" : "%.120s...", list);

	string_free(list);
	strings_free(names);
	return text;
}

static struct text branch_name(const struct topology *topology, const struct branch *branch)
{
	struct strings names = { 0 };

	list_for_each(top, branch->tops)
		strings_add(&names, "%s", topology->vertices.each[*top].name);
	return fold(&names);
}

static void tell_mismatch(const struct cluster_run *run, const struct counts *ranks,
			  const char *verb, struct text name, char *text)
{
	struct strings hosts = { 0 };

	list_for_each(rank, *ranks)
		strings_add(&hosts, "%s", run->coordinator.nodes[*rank].name.s);
	if (ranks->count)
		text_append(text, REASON_MAX, "; the topology disagrees, as %s %s %s", name.s, verb,
			    fold(&hosts).s);
}

/* Where the rest of the fleet is one branch too, no measurement tells the two sides apart. */
static void tell_other_side(const struct placement *placement, const enum membership *memberships,
			    char *text)
{
	enum membership *others = allocate(placement->nodes, sizeof(*others));
	struct branch branch;

	for (size_t node = 0; node < placement->nodes; node++)
		others[node] = memberships[node] == DISREGARDED ? DISREGARDED
			       : memberships[node] == IN_GROUP	? OUTSIDE_GROUP
								: IN_GROUP;
	locate_group(placement, others, &branch);
	if (branch.fits && !branch.elsewhere.count && !branch.healthy.count)
		text_append(text, REASON_MAX, ", or those of %s, which has all the rest",
			    branch_name(placement->topology, &branch).s);
	branch_close(&branch);
	free(others);
}

void locations_tell_uplinks(const struct cluster_run *run, const struct rail *rail,
			    const enum membership *memberships, bool is_whole,
			    const char **switch_name, char *text)
{
	const struct topology *topology = topology_of(run);
	struct branch branch;

	locate_group(&rail->placement, memberships, &branch);

	struct text name = branch_name(topology, &branch);

	if (is_whole ? branch.fits : branch.encloses) {
		string_set(switch_name, name.s);
		text_append(text, REASON_MAX, "check the uplinks of %s %s", topology->noun, name.s);
		tell_other_side(&rail->placement, memberships, text);
	} else {
		text_append(text, REASON_MAX,
			    is_whole ? "check the switch uplink" : "check their switch's uplinks");
	}
	tell_mismatch(run, &branch.elsewhere, "lacks", name, text);
	if (is_whole || !branch.encloses)
		tell_mismatch(run, &branch.healthy, "also has", name, text);
	branch_close(&branch);
}

void locations_save_distances(const struct case_stats *stats, struct fleet_column *column)
{
	for (unsigned distance = DISTANCE_UNKNOWN + 1; distance < DISTANCES; distance++)
		if (stats->by_distance[distance] > 0)
			*LIST_ADD(column->distances) =
				(struct distance_usual){ distance == DISTANCE_NO_PATH ? NOT_SET
										      : distance,
							 stats->by_distance[distance] };
}

void locations_load_distances(struct case_stats *stats, const struct fleet_column *column)
{
	list_for_each(each, column->distances) {
		stats->by_distance[MIN(each->switches, DISTANCE_NO_PATH)] =
			known_or(each->usual, 0);
		stats->by_distance[DISTANCE_UNKNOWN] =
			fmax(stats->by_distance[DISTANCE_UNKNOWN], each->usual);
	}
}
