#include "cluster/findings.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/history.h"
#include "cluster/locations.h"
#include "cluster/patterns.h"
#include "cluster/ports.h"
#include "cluster/recovered.h"
#include "cluster/repairs.h"
#include "cluster/summaries.h"
#include "cluster/suspects.h"
#include "run/events.h"
#include "spec/hostlist.h"

/* What stands in for suspects when nearly every pair is bad. */
static void tell_fleet_wide(const struct cluster_run *run, const struct rail *rail,
			    const char **reason)
{
	char text[REASON_MAX] = "";

	for (uint32_t i = 0; rail->explanation.is_fleet_wide && i < rail->matrix.count; i++) {
		if (rail->matrix.pairs[i].flaws && rail->matrix.pairs[i].retests) {
			TEXT_APPEND(text, "the fleet as a whole is bad over %s", rail_name(rail).s);
			suspects_tell_witness(run, rail, i, text);
			string_set(reason, text);
			return;
		}
	}
}

static void add_rail(const struct cluster_run *run, const struct rail *rail, struct fleet *fleet)
{
	struct fleet_rail *added = RECORD_ADD(fleet->rails, fleet_rail);

	string_set(&added->provider, rail->provider.s);
	string_set(&added->domain, rail->domain.s);
	tell_fleet_wide(run, rail, &added->reason);
	ports_describe_rail(run, rail, added);
	for (size_t case_index = 0; case_index < rail->cases.count; case_index++) {
		const struct test_case *test_case = &rail->cases.each[case_index];

		for (enum way way = FORTH; way < section_ways(test_case->section); way++) {
			struct fleet_column column = test_case_column(test_case, way);

			column.options = test_case->options;
			column.usual = if_positive(rail->matrix.cases[case_index].median);
			column.total = if_positive(test_case->totals[way]);
			column.total_of = if_positive((double)test_case->crossings[way]);
			locations_save_distances(&rail->matrix.cases[case_index],
						 record_copy(&fleet_column_record,
							     LIST_ADD(added->columns), &column));
		}
	}
}

/* FORTH is what the node sends. `values` has room for all its pairs. */
static double node_median(const struct rail *rail, uint32_t rank, size_t case_index, enum way way,
			  double *values)
{
	const struct pair_matrix *matrix = &rail->matrix;
	size_t count = 0;

	for (uint32_t i = matrix->first[rank]; i != NO_PAIR; i = matrix_next(matrix, rank, i)) {
		enum way own = way ^ pair_way_from(&matrix->pairs[i], rank);
		const struct figure *figure = matrix_figure(
			matrix, i, case_index, matrix->cases[case_index].is_directed ? own : FORTH);

		if (!matrix->pairs[i].is_local && !rail_blames_another(rail, i, rank))
			values[count++] = if_positive(figure->value);
	}
	return median_of(values, count);
}

static void add_node_rail(const struct rail *rail, uint32_t rank, double *values,
			  struct fleet_node *node)
{
	struct node_rail *added = RECORD_ADD(node->rails, node_rail);

	for (size_t case_index = 0; case_index < rail->cases.count; case_index++)
		for (enum way way = FORTH; way <= rail->matrix.cases[case_index].is_directed; way++)
			*LIST_ADD(added->medians) =
				node_median(rail, rank, case_index, way, values);

	/* What belongs to one test, and not to the node, is left out. */
	record_copy(&setup_record, &added->setup, &rail->ranks[rank].setup);
	added->setup.cpu_percent = added->setup.cpu_wait_percent = ABSENT;
	list_for_each(device, added->setup.devices)
		record_clear(&counter_changes_record, &device->counters);
}

/* A retest may not have run a node at all. */
static void recall_setups(const struct cluster_run *run, const struct rail *rail)
{
	const struct setup **earlier =
		history_setups(&run->cluster->earlier.fleet, &run->coordinator, rail);

	for (uint32_t rank = 0; rank < rail->matrix.nodes; rank++)
		if (earlier[rank] && !*rail->ranks[rank].setup.host)
			record_copy(&setup_record, &rail->ranks[rank].setup, earlier[rank]);
	free(earlier);
}

/* A suspect's status is put over these afterwards. */
static void add_nodes(const struct cluster_run *run, struct fleet *fleet)
{
	static const char *const reasons[] = {
		[NODE_UNTESTED] = "not enough was measured to judge it",
		[NODE_FAILED] = "it fails as nearly the whole fleet does",
	};
	const struct coordinator *coordinator = &run->coordinator;
	double *values = allocate(coordinator->count, sizeof(*values));

	for (uint32_t index = 0; index < coordinator->count; index++) {
		struct fleet_node *node = RECORD_ADD(fleet->nodes, fleet_node);

		string_set(&node->host, coordinator->nodes[index].host.s);
		node->status = run->rails.count ? NODE_OK : NODE_UNTESTED;
		node->rank = index;
		list_for_each(rail, run->rails) {
			node->status = MAX(node->status, rail_node_status(rail, index));
			add_node_rail(rail, index, values, node);
		}
		node->unlisted = run->pairing.kind == PAIRING_GIVEN &&
				 node->status == NODE_UNTESTED && run->rails.count &&
				 run->rails.each->matrix.first[index] == NO_PAIR;
		string_set(&node->reason, node->unlisted ? "--pairs-file gives it no partner"
							 : reasons[node->status]);
	}
	list_for_each(host, run->missing_hosts)
		string_set(&RECORD_ADD(fleet->nodes, fleet_node)->host, *host);
	free(values);
}

/* With `as_first_bad`, a figure that was bad is given as it was then. */
static struct fleet_pair row_of(const struct rail *rail, size_t number, uint32_t index,
				bool as_first_bad)
{
	const struct pair *pair = &rail->matrix.pairs[index];
	struct fleet_pair row = { (uint32_t)number, pair->a, pair->b,
				  .status = rail_pair_status(rail, index) };

	for (size_t case_index = 0; case_index < rail->cases.count; case_index++) {
		for (enum way way = FORTH; way <= rail->matrix.cases[case_index].is_directed;
		     way++) {
			const struct figure *figure =
				matrix_figure(&rail->matrix, index, case_index, way);

			*LIST_ADD(row.values) = if_positive(as_first_bad && figure->first_bad.marks
								    ? figure->first_bad.value
								    : figure->value);
		}
	}
	return row;
}

/* Also where a wait for the CPU excused the figure, as contention is inferred from those too. */
static bool was_replaced(const struct pair_matrix *matrix, uint32_t index)
{
	const struct pair *pair = &matrix->pairs[index];
	bool was_marked = pair->was_bad;

	for (size_t i = 0; i < matrix->case_count * WAYS; i++)
		was_marked |= matrix_figure(matrix, index, i / WAYS, i % WAYS)->first_bad.marks;
	return was_marked && !pair->flaws && pair->retests;
}

static void tell_starved(const struct cluster_run *run, const struct rail *rail)
{
	struct strings hosts = { 0 };
	size_t count = 0;

	for (const struct pair *pair = rail->matrix.pairs;
	     pair < rail->matrix.pairs + rail->matrix.count; pair++) {
		if (pair->flaws || !pair->starved)
			continue;
		count++;
		if (pair->starved & END_A)
			strings_add_once(&hosts, run->coordinator.nodes[pair->a].name.s);
		if (pair->starved & END_B)
			strings_add_once(&hosts, run->coordinator.nodes[pair->b].name.s);
	}
	const char *list = hostlist_compress(&hosts);

	if (count)
		cluster_add_shortfall(run,
				      "the measuring thread did not get its CPU on %.200s, so the "
				      "fabric is not judged by %zu slow pair%s over %s; stop other "
				      "work there, or choose another CPU",
				      list, count, plural(count), rail_name(rail).s);
	string_free(list);
	strings_free(&hosts);
}

static void add_pairs(const struct cluster_run *run, const struct rail *rail, struct fleet *fleet)
{
	size_t number = cluster_rail_number(run, rail), untested = 0, unexplained = 0;

	for (uint32_t i = 0; i < rail->matrix.count; i++) {
		const struct pair *pair = &rail->matrix.pairs[i];
		struct fleet_pair row = row_of(rail, number, i, false);

		*LIST_ADD(fleet->pairs) = row;
		if (was_replaced(&rail->matrix, i))
			*LIST_ADD(fleet->replaced_pairs) = row_of(rail, number, i, true);
		fleet->cluster.pairs.with_status[row.status]++;
		untested += row.status == STATUS_PAIR_UNTESTED;
		unexplained += row.status == STATUS_PAIR_UNCONFIRMED && pair->flaws;
	}
	if (run->coordinator.cause.status)
		return;
	tell_starved(run, rail);
	if (untested)
		cluster_add_shortfall(run, "%zu of %zu pairs over %s were not tested", untested,
				      rail->matrix.count, rail_name(rail).s);
	if (unexplained)
		cluster_add_shortfall(run, "%zu bad pairs over %s are not explained: %s",
				      unexplained, rail_name(rail).s,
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

static size_t count_tested_nodes(const struct cluster_run *run)
{
	size_t count = 0;

	for (size_t rank = 0; rank < run->coordinator.count; rank++) {
		bool was_tested = false;

		list_for_each(rail, run->rails)
			was_tested |= rail->ranks[rank].has_worked || rail->ranks[rank].failures;
		count += was_tested;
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
	if (run->pairing.kind == PAIRING_RANDOM && !is_retest) {
		fleet_run->partners = run->pairing.partners;
		fleet_run->seed = run->pairing.seed;
	}
	fleet_run->nodes_tested = (double)count_tested_nodes(run);
	fleet_run->retests = (double)run->retests;
	fleet_run->seconds = (double)(clock_now_ns() - run->started_ns) / 1e9;
	LIST_OPEN(fleet_run->rounds);
	list_for_each(round, run->rounds)
		*LIST_ADD(fleet_run->rounds) = *round;
	fleet_run->relative = answer_of(!has_limits(cluster->acceptance) && !has_baseline);
	fleet_run->outlier_bandwidth = cluster->standards.least_bandwidth;
	fleet_run->outlier_latency = cluster->standards.most_latency;
	string_set(&fleet_run->baseline_started, cluster->baseline.origin.started);
	fleet_run->tolerance = has_baseline ? cluster->standards.tolerance : ABSENT;
	fleet_run->expected_devices = if_positive((double)cluster->options->fleet.expected_devices);
	set_for_each(warning, run->warnings)
		strings_add(&fleet_run->warnings, "%s", warning->text);
}

static struct fleet *open_fleet(const struct cluster_run *run)
{
	struct fleet *fleet = &run->cluster->document->fleet;

	LIST_OPEN(fleet->suspects);
	LIST_OPEN(fleet->contention);
	LIST_OPEN(fleet->intermittent);
	LIST_OPEN(fleet->rails);
	LIST_OPEN(fleet->nodes);
	LIST_OPEN(fleet->pairs);
	fleet->cluster.pairs = (struct pair_counts){ 0 };
	return fleet;
}

void findings_write_failure(const struct cluster_run *run, const struct error *why)
{
	open_fleet(run);
	cluster_add_error(run, why);
}

void findings_write(struct cluster_run *run)
{
	struct fleet *fleet = open_fleet(run);

	list_for_each(rail, run->rails) {
		recall_setups(run, rail);
		add_rail(run, rail, fleet);
		summaries_add(run, rail);
	}
	patterns_add_results(run);
	if (document_is_cluster(&run->cluster->baseline) && run->rounds.count && !run->compared)
		cluster_add_shortfall(run, "the baseline has none of these hosts, devices and "
					   "tests, so nothing was compared with it");
	list_for_each(refusal, run->refusals)
		document_add(run->cluster->document, refusal);
	if (run->coordinator.cause.status)
		cluster_add_error(run, &run->coordinator.cause);
	coordinator_list_events(&run->coordinator, &run->cluster->document->events);
	add_nodes(run, fleet);
	locations_add(run, fleet);
	list_for_each(rail, run->rails) {
		recovered_add_contention(run, rail);
		recovered_add_intermittent(run, rail);
		recovered_warn_of_failures(run, rail);
	}
	suspects_add(run);
	locations_add_to_suspects(run, fleet);
	list_for_each(rail, run->rails) {
		add_pairs(run, rail, fleet);
		summaries_add_bad_pairs(run, rail);
	}
	repairs_add(run);
	describe_run(run, &fleet->cluster);
}
