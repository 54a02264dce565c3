#include "cluster/lasting_suspects.h"

#include <string.h>

#include "cluster/suspects.h"

enum { LINKS_AND_GROUPS_MAX = 256 };

/* The suspect of these nodes: an empty one if it is new, or NULL if there is no room for it. */
static struct fleet_suspect *place_of(struct cluster_run *run, const struct counts *nodes)
{
	struct fleet *kept = &run->burn_in->kept;
	size_t several = 0;

	list_for_each(suspect, kept->suspects) {
		if (suspect->nodes.count == nodes->count &&
		    !memcmp(suspect->nodes.each, nodes->each, nodes->count * sizeof(*nodes->each)))
			return suspect;
		several += suspect->nodes.count > 1;
	}
	return nodes->count > 1 && several >= LINKS_AND_GROUPS_MAX
		       ? NULL
		       : RECORD_ADD(kept->suspects, fleet_suspect);
}

/* A node that is bad for a moment, and good again before the retests end, looks like a link. */
static bool is_one_ends_fault(const struct cluster_run *run, const struct fleet_suspect *suspect)
{
	if (suspect->culprit.kind != SUSPECT_LINK || suspect->rail >= run->rails.count)
		return false;
	list_for_each(observation, run->rails.each[suspect->rail].observations)
		if (observation->ends[0] == suspect->nodes.each[0] &&
		    observation->ends[1] == suspect->nodes.each[1] &&
		    (observation->at_fault == AT_A || observation->at_fault == AT_B))
			return true;
	return false;
}

static void keep_found(struct cluster_run *run, const struct fleet_suspect *found)
{
	struct fleet_suspect *place = place_of(run, &found->nodes), earlier;

	if (!place)
		return;
	earlier = *place;
	record_copy(&fleet_suspect_record, place, found);
	list_for_each(domain, earlier.culprit.domains)
		strings_add_once(&place->culprit.domains, *domain);
	record_clear(&fleet_suspect_record, &earlier);
}

static void keep_observed(struct cluster_run *run, const struct rail *rail,
			  const struct observation *observation, unsigned ends)
{
	uint64_t ranks[2];
	struct counts nodes = { ranks, 0 };

	for (int end = 0; end < 2; end++)
		if (ends >> end & 1)
			ranks[nodes.count++] = observation->ends[end];

	struct fleet_suspect *suspect = place_of(run, &nodes);

	if (!suspect || suspect->nodes.count)
		return;
	suspect->culprit.kind = nodes.count > 1 ? SUSPECT_LINK : SUSPECT_NODE;
	suspect->rail = cluster_rail_number(run, rail);
	list_for_each(rank, nodes) {
		*LIST_ADD(suspect->nodes) = *LIST_ADD(suspect->culprit.ranks) = *rank;
		strings_add(&suspect->culprit.hosts, "%s", run->coordinator.nodes[*rank].name.s);
		if (*rail->ranks[*rank].setup.domain)
			strings_add_once(&suspect->culprit.domains,
					 rail->ranks[*rank].setup.domain);
	}
	if (nodes.count > 1)
		string_set(&suspect->reason,
			   text_format("an outage from %s, which ended too soon to "
				       "show at which end it was",
				       elapsed_text(observation->from_s).s)
				   .s);
}

/* Whatever the retests found later, an outage and a slowness that they confirmed have a culprit. */
static void keep_faults(struct cluster_run *run, const struct rail *rail)
{
	list_for_each(observation, rail->observations) {
		bool is_one_end = observation->at_fault != (AT_A | AT_B);

		if (observation->at_fault && (is_one_end || !observation->suspected) &&
		    (observation->health == HEALTH_DOWN ||
		     (is_one_end && observation->is_confirmed && !observation->suspected)))
			keep_observed(run, rail, observation, observation->at_fault);
	}
}

static bool was_down(const struct cluster_run *run, const struct fleet_suspect *suspect)
{
	return suspect->culprit.ranks.count &&
	       run->burn_in->log.record.nodes.each[*suspect->culprit.ranks.each].down.count > 0;
}

void lasting_suspects_keep(struct cluster_run *run, const struct fleet *cycle, bool is_last)
{
	list_for_each(found, cycle->suspects) {
		struct fleet_suspect kept = *found; /* it borrows */

		kept.absent &= is_last;
		if (!is_one_ends_fault(run, found) &&
		    (kept.absent || !found->absent || was_down(run, found)))
			keep_found(run, &kept);
	}
	list_for_each(rail, run->rails)
		keep_faults(run, rail);
}

static void put_suspect(const struct cluster_run *run, const struct fleet_suspect *kept)
{
	struct document *document = run->cluster->document;
	struct fleet_suspect *suspect =
		record_copy(&fleet_suspect_record, LIST_ADD(document->fleet.suspects), kept);
	size_t first = *suspect->nodes.each;
	bool is_rank = first < run->coordinator.count;
	bool is_present = is_rank && run->coordinator.nodes[first].presence == NODE_PRESENT;
	char reason[REASON_MAX] = "";

	if (suspect->nodes.count == 1 && is_rank)
		node_history_describe(&document->burn_in.nodes.each[first], reason, sizeof(reason));
	TEXT_APPEND(reason, "%s%s", *reason && *kept->reason ? "; " : "", kept->reason);
	suspects_finish(run, suspect, suspect->absent && !is_present ? NODE_MISSING : NODE_SUSPECT,
			reason);
}

void lasting_suspects_put(const struct cluster_run *run)
{
	struct document *document = run->cluster->document;
	struct fleet *fleet = &document->fleet;

	list_for_each(suspect, fleet->suspects)
		record_clear(&fleet_suspect_record, suspect);
	fleet->suspects.count = 0;
	for (size_t rank = 0; rank < fleet->nodes.count; rank++) {
		struct fleet_node *node = &fleet->nodes.each[rank];

		node->suspect = NOT_SET;
		if (node->status != NODE_FAILED && rank < run->coordinator.count &&
		    strchr(document->burn_in.nodes.each[rank].map, HEALTH_MARKS[HEALTH_GOOD])) {
			node->status = NODE_OK;
			string_set(&node->reason, NULL);
		}
	}
	list_for_each(kept, run->burn_in->kept.suspects)
		put_suspect(run, kept);
	suspects_list_hosts(fleet);
}
