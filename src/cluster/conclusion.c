#include "cluster/conclusion.h"

#include "cluster/burn_in.h"
#include "cluster/joint.h"
#include "cluster/locations.h"
#include "cluster/ports.h"
#include "cluster/retest.h"
#include "cluster/suspects.h"
#include "judge/leftovers.h"
#include "run/events.h"

static bool has_limits(const struct acceptance *acceptance)
{
	for (size_t i = 0; i < acceptance->count; i++)
		if (limits_any(&acceptance->sections[i].limits))
			return true;
	return false;
}

static size_t count_tested_nodes(const struct cluster_run *run)
{
	size_t count = 0;

	for (size_t rank = 0; rank < run->hosts.count; rank++) {
		bool was_tried = false;

		list_for_each(rail, run->rails)
			was_tried |= rail->ports[rank].was_tried;
		count += was_tried;
	}
	return count;
}

static void describe_run(const struct cluster_run *run, struct fleet_run *fleet_run)
{
	static const char *const pairings[] = { NULL, "all", "random", "bisection", "given" };
	const struct cluster *cluster = run->cluster;
	bool is_retest = document_is_cluster(&cluster->earlier);
	bool has_baseline = document_is_cluster(&cluster->baseline);

	string_set(&fleet_run->pairing, is_retest ? "retest" : pairings[run->pairing.kind]);
	if (run->pairing.kind == PAIRING_RANDOM && !is_retest)
		fleet_run->partners = run->pairing.partners;
	else
		fleet_run->seed = NOT_SET;
	fleet_run->left_over = if_positive((double)run->judge.left_over);
	fleet_run->nodes_tested = (double)count_tested_nodes(run);
	fleet_run->retests = (double)run->retests;
	fleet_run->seconds = (double)(clock_now_ns() - run->started_ns) / 1e9;
	LIST_OPEN(fleet_run->rounds);
	fleet_run->relative = answer_of(!has_limits(cluster->acceptance) && !has_baseline);
	fleet_run->outlier_bandwidth = cluster->standards.least_bandwidth;
	fleet_run->outlier_latency = cluster->standards.most_latency;
	string_set(&fleet_run->baseline_started, cluster->baseline.origin.started);
	fleet_run->tolerance = has_baseline ? cluster->standards.tolerance : ABSENT;
	fleet_run->expected_devices = if_positive((double)cluster->options->fleet.expected_devices);
	set_for_each(warning, run->warnings)
		strings_add(&fleet_run->warnings, "%s", warning->text);
}

/* The document has these lists even when they are empty. */
static void open_lists(struct fleet *fleet)
{
	LIST_OPEN(fleet->suspects);
	LIST_OPEN(fleet->contention);
	LIST_OPEN(fleet->intermittent);
	LIST_OPEN(fleet->rails);
	LIST_OPEN(fleet->nodes);
	LIST_OPEN(fleet->pairs);
}

void conclusion_write_failure(const struct cluster_run *run, const struct error *why)
{
	open_lists(&run->cluster->document->fleet);
	run->cluster->document->fleet.cluster.pairs = (struct pair_counts){ 0 };
	cluster_add_error(run, why->status, "%s", why->text);
}

static void add_results(const struct cluster_run *run, struct document *document)
{
	const struct error *cause = &run->coordinator.cause;

	list_for_each(result, run->results)
		document_add(document, result);
	list_for_each(result, run->bad_pairs)
		document_add(document, result);
	list_for_each(result, run->corruption)
		document_add(document, result);
	if (document_is_cluster(&run->cluster->baseline) && run->steps_done && !run->compared)
		cluster_add_error(run, STATUS_ERROR, NOTHING_COMPARED);
	list_for_each(refusal, run->refusals)
		document_add(document, refusal);
	if (cause->status)
		cluster_add_error(run, cause->status, "%s", cause->text);
}

void conclusion_write(struct cluster_run *run)
{
	struct document *document = run->cluster->document;
	struct fleet *fleet = &document->fleet;

	leftovers_conclude(&run->judge);
	burn_in_conclude(run);
	*fleet = run->shown;
	record_init(&fleet_record, &run->shown);
	open_lists(fleet);
	add_results(run, document);
	coordinator_list_events(&run->coordinator, &document->events);
	list_for_each(rail, run->rails)
		ports_describe_rail(run, rail, &fleet->rails.each[cluster_rail_number(run, rail)]);
	locations_add(run, fleet);
	suspects_add(run);
	list_for_each(shortfall, run->shortfalls)
		cluster_add_error(run, STATUS_ERROR, "%s", *shortfall);
	repairs_add(run);
	joint_describe(run, fleet);
	describe_run(run, &fleet->cluster);
}
