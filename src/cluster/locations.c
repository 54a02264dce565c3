#include "cluster/locations.h"

#include <stdlib.h>

#include "plan/cabling.h"
#include "plan/slurm_topology.h"
#include "spec/host_index.h"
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

/* A host that was listed by its address, or by its name on another network, has its own too. */
static uint32_t find_node(const struct topology *topology, const struct node *node)
{
	bool is_listed = host_index_find(&topology->index, node->host.s) != NOT_SET;

	return topology_find_host(topology, is_listed ? node->host.s : node->own_name.s);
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
		cluster_warn(run, "the topology has no port with the GUID that %s uses on %s",
			     rail_name(rail).s, list);
	else if (hosts.count)
		cluster_warn(run, "the topology of %s lacks %s", source_of(run), list);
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
		cables[rank] = topology->has_cabling
				       ? find_port(topology, &offers->each[rank])
				       : find_node(topology, &run->coordinator.nodes[rank]);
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
	if (topology_find_rest(topology) == NO_CABLE)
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
	list_for_each(test, rail->tests) {
		const double *medians = run->judge.log.tests.each[*test].by_distance;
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

static void tell_end(const struct fleet *fleet, size_t node, size_t rail, const char **text)
{
	const struct node_rail *own = fleet_node_rail(fleet, node, rail);

	if (!own || !*own->switch_name)
		return;
	string_append(text, "; %s is at %s", fleet_node_name(fleet, node).s, own->switch_name);
	if (own->port != NOT_SET)
		string_append(text, " port %zu", (size_t)own->port);
}

void locations_add_to_suspect(const struct cluster_run *run, const struct fleet *fleet,
			      struct fleet_suspect *suspect)
{
	/* A suspect of no one rail has a place if that is the same on every rail. */
	size_t any_rail = topology_of(run)->has_cabling && run->rails.count > 1 ? NOT_SET : 0;
	size_t rail = suspect->rail == NOT_SET ? any_rail : suspect->rail;
	const struct node_rail *own = fleet_node_rail(fleet, *suspect->nodes.each, rail);

	if (suspect->culprit.kind == SUSPECT_NODE && own) {
		string_set(&suspect->culprit.switch_name, own->switch_name);
		suspect->culprit.port = own->port;
	} else if (suspect->culprit.kind == SUSPECT_LINK) {
		list_for_each(node, suspect->nodes)
			tell_end(fleet, *node, rail, &suspect->reason);
	}
}

/* Frees the names. */
static struct text fold(struct strings *names)
{
	const char *list = hostlist_compress(names);
	struct text text = text_format("%s", list);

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
			  const char *verb, struct text name, const char **text)
{
	struct strings hosts = { 0 };

	list_for_each(rank, *ranks)
		strings_add(&hosts, "%s", run->coordinator.nodes[*rank].name.s);
	if (ranks->count)
		string_append(text, "; the topology disagrees, as %s %s %s", name.s, verb,
			      fold(&hosts).s);
}

/* Where the rest of the fleet is one branch too, no measurement tells the two sides apart. */
static void tell_other_side(const struct placement *placement, const enum membership *memberships,
			    const char **text)
{
	enum membership *others = allocate(placement->nodes, sizeof(*others));
	struct branch branch;

	for (size_t node = 0; node < placement->nodes; node++)
		others[node] = memberships[node] == DISREGARDED ? DISREGARDED
			       : memberships[node] == IN_GROUP	? OUTSIDE_GROUP
								: IN_GROUP;
	locate_group(placement, others, &branch);
	if (branch.fits && !branch.elsewhere.count && !branch.healthy.count)
		string_append(text, ", or those of %s, which has all the rest",
			      branch_name(placement->topology, &branch).s);
	branch_close(&branch);
	free(others);
}

/* A node that is out, or that has a fault of its own, says nothing of a group. Free them. */
static enum membership *list_memberships(const struct cluster_run *run, const struct finding *group)
{
	enum membership *memberships = allocate(run->hosts.count, sizeof(*memberships));
	bool *is_blamed = findings_flag_nodes(&run->judge, &group->rails);

	for (uint32_t rank = 0; rank < run->hosts.count; rank++)
		if (counts_have(&group->nodes, rank))
			memberships[rank] = IN_GROUP;
		else if (is_blamed[rank] || cluster_is_out(run, &group->rails, rank))
			memberships[rank] = DISREGARDED;
	free(is_blamed);
	return memberships;
}

void locations_tell_switch(const struct cluster_run *run, const struct finding *finding,
			   const char **switch_name, const char **text)
{
	const struct topology *topology = topology_of(run);
	uint32_t leaf = placement_leaf(&run->rails.each[*finding->rails.each].placement,
				       (uint32_t)*finding->nodes.each);

	string_set(switch_name, topology->vertices.each[leaf].name);
	string_append(text,
		      "%zu nodes of %s %s are each bad, also with each other: check that %s itself",
		      finding->nodes.count, topology->noun, *switch_name, topology->noun);
}

static bool are_on_one_host(const struct cluster_run *run, const struct counts *ranks)
{
	list_for_each(rank, *ranks)
		if (!cluster_shares_host(run,
					 (struct flow){ (uint32_t)*rank, (uint32_t)*ranks->each }))
			return false;
	return ranks->count > 1;
}

/* Of a group that contends, only some members may be known. */
void locations_tell_uplinks(const struct cluster_run *run, const struct finding *group,
			    const char **switch_name, const char **text)
{
	if (are_on_one_host(run, &group->nodes)) {
		string_append(text, "check the adapter of the host that they share");
		return;
	}
	const struct rail *rail = &run->rails.each[*group->rails.each];
	enum membership *memberships = list_memberships(run, group);
	const struct topology *topology = topology_of(run);
	bool is_whole = finding_is_fault(group);
	struct branch branch;

	locate_group(&rail->placement, memberships, &branch);

	struct text name = branch_name(topology, &branch);

	if (is_whole ? branch.fits : branch.encloses) {
		string_set(switch_name, name.s);
		string_append(text, "check the uplinks of %s %s", topology->noun, name.s);
		tell_other_side(&rail->placement, memberships, text);
	} else {
		string_append(text, is_whole ? "check the switch uplink"
					     : "check their switch's uplinks");
	}
	tell_mismatch(run, &branch.elsewhere, "lacks", name, text);
	if (is_whole || !branch.encloses)
		tell_mismatch(run, &branch.healthy, "also has", name, text);
	free(memberships);
	branch_close(&branch);
}

void locations_save_distances(const struct test_log *test, struct fleet_column *column)
{
	for (unsigned distance = DISTANCE_UNKNOWN + 1; distance < DISTANCES; distance++)
		if (test->by_distance[distance] > 0)
			*LIST_ADD(column->distances) =
				(struct distance_usual){ distance == DISTANCE_NO_PATH ? NOT_SET
										      : distance,
							 test->by_distance[distance] };
}

void locations_load_distances(struct test_log *test, const struct fleet_column *column)
{
	list_for_each(each, column->distances) {
		test->by_distance[MIN(each->switches, DISTANCE_NO_PATH)] = known_or(each->usual, 0);
		test->by_distance[DISTANCE_UNKNOWN] =
			fmax(test->by_distance[DISTANCE_UNKNOWN], each->usual);
	}
}
