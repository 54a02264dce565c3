#include "cluster/findings.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/history.h"
#include "cluster/repairs.h"
#include "cluster/summaries.h"
#include "cluster/suspects.h"

/* What stands in for suspects when nearly every pair is bad. */
static void tell_fleet_wide(const struct campaign *campaign, const struct rail *rail,
			    const char **reason)
{
	char text[REASON_MAX] = "";

	for (uint32_t i = 0; rail->explanation.is_fleet_wide && i < rail->logbook.count; i++) {
		if (rail->logbook.pairs[i].flaws && rail->logbook.pairs[i].retests) {
			TEXT_APPEND(text, "the fleet as a whole is bad over %s", rail_name(rail).s);
			suspects_tell_witness(campaign, rail, i, text);
			string_set(reason, text);
			return;
		}
	}
}

static void add_rail(const struct campaign *campaign, const struct rail *rail, struct fleet *fleet)
{
	struct fleet_rail *added = RECORD_ADD(fleet->rails, fleet_rail);

	string_set(&added->provider, rail->provider.s);
	string_set(&added->domain, rail->domain.s);
	tell_fleet_wide(campaign, rail, &added->reason);
	for (size_t probe = 0; probe < rail->exercises.count; probe++) {
		const struct exercise *exercise = &rail->exercises.each[probe];

		for (enum way way = FORTH; way < section_ways(exercise->section); way++) {
			struct fleet_column column = exercise_column(exercise, way);

			column.options = exercise->options;
			column.usual = if_positive(rail->logbook.probes[probe].median);
			column.total = if_positive(exercise->totals[way]);
			column.total_of = if_positive((double)exercise->crossings[way]);
			record_copy(&fleet_column_record, LIST_ADD(added->columns), &column);
		}
	}
}

/* FORTH is what the node sends. `values` has room for all its pairs. */
static double node_median(const struct rail *rail, uint32_t rank, size_t probe, enum way way,
			  double *values)
{
	const struct logbook *logbook = &rail->logbook;
	size_t count = 0;

	for (uint32_t i = logbook->first[rank]; i != NO_PAIR; i = logbook_next(logbook, rank, i)) {
		enum way own = way ^ pair_way_from(&logbook->pairs[i], rank);
		const struct figure *figure = logbook_figure(
			logbook, i, probe, logbook->probes[probe].is_directed ? own : FORTH);

		if (!logbook->pairs[i].is_local && !rail_blames_another(rail, i, rank))
			values[count++] = if_positive(figure->value);
	}
	return median_of(values, count);
}

static void add_node_rail(const struct rail *rail, uint32_t rank, double *values,
			  struct fleet_node *node)
{
	struct node_rail *added = RECORD_ADD(node->rails, node_rail);

	for (size_t probe = 0; probe < rail->exercises.count; probe++)
		for (enum way way = FORTH; way <= rail->logbook.probes[probe].is_directed; way++)
			*LIST_ADD(added->medians) = node_median(rail, rank, probe, way, values);

	/* What belongs to one test, and not to the node, is left out. */
	record_copy(&setup_record, &added->setup, &rail->berths[rank].setup);
	added->setup.cpu_percent = ABSENT;
	list_for_each(device, added->setup.devices)
		record_clear(&counter_changes_record, &device->counters);
}

/* A retest may not have run a node at all. */
static void recall_setups(const struct campaign *campaign, const struct rail *rail)
{
	const struct setup **earlier =
		history_setups(&campaign->cluster->earlier.fleet, &campaign->coordinator, rail);

	for (uint32_t rank = 0; rank < rail->logbook.nodes; rank++)
		if (earlier[rank] && !*rail->berths[rank].setup.host)
			record_copy(&setup_record, &rail->berths[rank].setup, earlier[rank]);
	free(earlier);
}

/* A suspect's status is put over these afterwards. */
static void add_nodes(const struct campaign *campaign, struct fleet *fleet)
{
	static const char *const reasons[] = {
		[NODE_UNTESTED] = "not enough was measured to judge it",
		[NODE_FAILED] = "it fails as nearly the whole fleet does",
	};
	const struct coordinator *coordinator = &campaign->coordinator;
	double *values = allocate(coordinator->count, sizeof(*values));

	for (uint32_t index = 0; index < coordinator->count; index++) {
		struct fleet_node *node = RECORD_ADD(fleet->nodes, fleet_node);

		string_set(&node->host, coordinator->nodes[index].host.s);
		node->status = campaign->rails.count ? NODE_OK : NODE_UNTESTED;
		node->rank = index;
		list_for_each(rail, campaign->rails) {
			node->status = MAX(node->status, rail_node_status(rail, index));
			add_node_rail(rail, index, values, node);
		}
		string_set(&node->reason, reasons[node->status]);
	}
	list_for_each(host, campaign->missing_hosts)
		string_set(&RECORD_ADD(fleet->nodes, fleet_node)->host, *host);
	free(values);
}

static void add_pair(const struct rail *rail, size_t number, uint32_t index, struct fleet *fleet)
{
	const struct pair *pair = &rail->logbook.pairs[index];
	struct fleet_pair *added = LIST_ADD(fleet->pairs);

	*added = (struct fleet_pair){ (uint32_t)number, pair->a, pair->b,
				      .status = rail_pair_status(rail, index) };
	for (size_t probe = 0; probe < rail->exercises.count; probe++)
		for (enum way way = FORTH; way <= rail->logbook.probes[probe].is_directed; way++)
			*LIST_ADD(added->values) = if_positive(
				logbook_figure(&rail->logbook, index, probe, way)->value);
}

static void add_pairs(const struct campaign *campaign, const struct rail *rail, struct fleet *fleet)
{
	double *totals = fleet->cluster.pairs.with_status;
	size_t counts[PAIR_STATUSES] = { 0 };

	for (uint32_t i = 0; i < rail->logbook.count; i++) {
		add_pair(rail, campaign_rail_number(campaign, rail), i, fleet);
		counts[fleet->pairs.each[fleet->pairs.count - 1].status]++;
	}
	for (enum pair_status status = 0; status < PAIR_STATUSES; status++)
		totals[status] += (double)counts[status];
	if (campaign->coordinator.cause.status)
		return;
	if (counts[STATUS_PAIR_UNTESTED])
		campaign_fall_short(campaign, "%zu of %zu pairs over %s were not tested",
				    counts[STATUS_PAIR_UNTESTED], rail->logbook.count,
				    rail_name(rail).s);
	if (counts[STATUS_PAIR_UNCONFIRMED])
		campaign_fall_short(campaign, "%zu bad pairs over %s are not explained: %s",
				    counts[STATUS_PAIR_UNCONFIRMED], rail_name(rail).s,
				    rail->explanation.retest_count
					    ? "the retests ran out; if the fabric is "
					      "oversubscribed, lower --concurrency"
					    : "an end was lost, or had no good partner to try");
}

static bool has_limits(const struct acceptance *acceptance)
{
	for (size_t i = 0; i < acceptance->count; i++)
		if (limits_any(&acceptance->sections[i].limits))
			return true;
	return false;
}

static size_t count_tested_nodes(const struct campaign *campaign)
{
	size_t count = 0;

	for (size_t rank = 0; rank < campaign->coordinator.count; rank++) {
		bool was_tested = false;

		list_for_each(rail, campaign->rails)
			was_tested |= rail->berths[rank].has_worked || rail->berths[rank].strikes;
		count += was_tested;
	}
	return count;
}

static void describe_run(const struct campaign *campaign, struct fleet_run *run)
{
	static const char *const pairings[] = { NULL, "all", "random", "bisection" };
	const struct cluster *cluster = campaign->cluster;
	bool is_retest = document_is_cluster(&cluster->earlier);
	bool has_baseline = document_is_cluster(&cluster->baseline);

	string_set(&run->pairing, is_retest ? "retest" : pairings[campaign->draw.pairing]);
	if (campaign->draw.pairing == PAIRING_RANDOM && !is_retest) {
		run->partners = campaign->draw.partners;
		run->seed = campaign->draw.seed;
	}
	run->nodes_tested = (double)count_tested_nodes(campaign);
	run->retests = (double)campaign->retests;
	run->seconds = (double)(clock_now_ns() - campaign->started_ns) / 1e9;
	LIST_OPEN(run->rounds);
	list_for_each(round, campaign->rounds)
		*LIST_ADD(run->rounds) = *round;
	run->relative = answer_of(!has_limits(cluster->acceptance) && !has_baseline);
	run->outlier_bandwidth = cluster->standards.least_bandwidth;
	run->outlier_latency = cluster->standards.most_latency;
	string_set(&run->baseline_started, cluster->baseline.origin.started);
	run->tolerance = has_baseline ? cluster->standards.tolerance : ABSENT;
	run->expected_devices = if_positive((double)cluster->options->fleet.expected_devices);
	set_for_each(warning, campaign->warnings)
		strings_add(&run->warnings, "%s", warning->text);
}

static struct fleet *open_fleet(const struct campaign *campaign)
{
	struct fleet *fleet = &campaign->cluster->document->fleet;

	LIST_OPEN(fleet->suspects);
	LIST_OPEN(fleet->rails);
	LIST_OPEN(fleet->nodes);
	LIST_OPEN(fleet->pairs);
	fleet->cluster.pairs = (struct pair_counts){ 0 };
	return fleet;
}

void findings_write_failure(const struct campaign *campaign, const struct error *why)
{
	open_fleet(campaign);
	campaign_add_error(campaign, why);
}

void findings_write(struct campaign *campaign)
{
	struct fleet *fleet = open_fleet(campaign);

	list_for_each(rail, campaign->rails) {
		recall_setups(campaign, rail);
		add_rail(campaign, rail, fleet);
		summaries_add(campaign, rail);
	}
	if (document_is_cluster(&campaign->cluster->baseline) && campaign->rounds.count &&
	    !campaign->compared)
		campaign_fall_short(campaign, "the baseline has none of these hosts, devices and "
					      "tests, so nothing was compared with it");
	list_for_each(refusal, campaign->refusals)
		document_add(campaign->cluster->document, refusal);
	if (campaign->coordinator.cause.status)
		campaign_add_error(campaign, &campaign->coordinator.cause);
	add_nodes(campaign, fleet);
	suspects_add(campaign);
	list_for_each(rail, campaign->rails) {
		add_pairs(campaign, rail, fleet);
		summaries_add_bad_pairs(campaign, rail);
	}
	repairs_add(campaign);
	describe_run(campaign, &fleet->cluster);
}
