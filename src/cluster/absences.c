#include "cluster/absences.h"

#include "run/events.h"

static bool is_excused(const struct coordinator *coordinator, const struct node *node)
{
	return node->presence == NODE_PRESENT ||
	       (coordinator->cause.status && (node->was_signalled || node->is_excused));
}

bool absence_is_its_own(const struct cluster_run *run, uint32_t rank)
{
	const struct coordinator *coordinator = &run->coordinator;
	const struct node *node = &coordinator->nodes[rank];
	double lost_s = coordinator_seconds(coordinator, node->lost_at_ns);

	return !is_excused(coordinator, node) && !(coordinator->own && node->loss == LOSS_SILENT &&
						   node_was_down(coordinator->own, lost_s, lost_s));
}

/* Returns the finding's detail, emptied. `rail` is NULL for the whole host. */
static const char **add(struct cluster_run *run, uint64_t node, const struct rail *rail)
{
	uint64_t number = rail ? cluster_rail_number(run, rail) : 0;
	struct finding *finding =
		finding_add(&run->judge, (struct finding){ COMPONENT_NODE,
							   SYMPTOM_ABSENT,
							   SHOWS_ALWAYS,
							   { &node, 1 },
							   .rails = { &number, rail != NULL } });

	string_set(&finding->detail, NULL);
	return &finding->detail;
}

static size_t count_devices(const struct cluster_run *run)
{
	struct set domains = { 0 };

	list_for_each(rail, run->rails)
		set_add(&domains, rail->domain.s);

	size_t count = domains.count;

	set_free(&domains);
	return count;
}

/*
 * A rail that only this node lacks is named. Those that --expect-devices misses, most nodes lack.
 */
static void check_devices(struct cluster_run *run, size_t rank)
{
	size_t expected = run->cluster->options->fleet.expected_devices;

	list_for_each(rail, run->rails)
		if (rail->ports[rank].lack)
			string_append(add(run, rank, rail), "cannot use %s: %s", rail_name(rail).s,
				      rail->ports[rank].lack);
	if (expected && count_devices(run) < expected && !run->coordinator.cause.status)
		string_append(add(run, rank, NULL),
			      "was tested on %zu of the %zu devices that --expect-devices asks for",
			      count_devices(run), expected);
}

static void tell_fate(const struct coordinator *coordinator, size_t rank, const char **text)
{
	const struct node *node = &coordinator->nodes[rank];

	if (node->presence == NODE_ABSENT)
		string_append(
			text,
			"never arrived: rank %zu did not reach rank 0 %s; check that it started, "
			"and the route",
			rank,
			coordinator->cause.status ? "before the interruption"
						  : "within --startup-timeout");
	else if (node->loss == LOSS_UNSTARTED)
		string_append(text, "could not be started: %s", node->loss_detail);
	else if (node->loss == LOSS_CLOSED)
		string_append(text, "died during the run: its rank %s; see that node's log",
			      node->loss_detail);
	else if (node->loss == LOSS_SILENT)
		string_append(text,
			      "said nothing for %s: it is frozen, or the network to it is down",
			      node->loss_detail);
	else
		string_append(text, "%s: %s",
			      node->loss == LOSS_LEFT ? "left during the run" : "was refused",
			      node->loss_detail);
}

void absences_find(struct cluster_run *run, bool is_last_cycle)
{
	const struct coordinator *coordinator = &run->coordinator;

	for (uint32_t rank = 0; rank < coordinator->count; rank++) {
		if (coordinator->nodes[rank].presence == NODE_PRESENT)
			check_devices(run, rank);
		else if (is_last_cycle ? !is_excused(coordinator, &coordinator->nodes[rank])
				       : absence_is_its_own(run, rank))
			tell_fate(coordinator, rank, add(run, rank, NULL));
	}
	for (size_t i = 0; i < run->missing_hosts.count; i++)
		string_append(add(run, coordinator->count + i, NULL),
			      "is in %s, but no rank of this job runs there",
			      set_find(&run->cluster->pairs_file.hosts, run->missing_hosts.each[i])
				      ? "--pairs-file"
				      : "--expect-hosts");
}

bool absence_lasts(const struct cluster_run *run, const struct finding *finding)
{
	uint64_t node = *finding->nodes.each;

	return node >= run->coordinator.count ||
	       cluster_is_out(run, &finding->rails, (uint32_t)node) ||
	       (!finding->rails.count &&
		count_devices(run) < run->cluster->options->fleet.expected_devices);
}
