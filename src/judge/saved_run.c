/* The saved figures make a log. Nothing can be retested, so each one that drifted is left over. */
#include "judge/saved_run.h"

#include <stdlib.h>
#include <string.h>

#include "judge/baseline.h"
#include "judge/checks.h"
#include "judge/leftovers.h"
#include "judge/outliers.h"
#include "judge/past.h"

/* These are shares of the baseline's speed. */
#define FAR_OFF_SHARE 0.5
#define CLEAR_SHARE 0.85

struct review {
	struct document *run;
	struct judge judge;
	LIST(const struct fleet_column *) columns; /* each test's first */
	size_t compared;
};

/* A figure that contention slowed, or that was never cleared, says nothing new. */
static void enter_pair(struct review *review, const struct past *past,
		       const struct fleet_pair *pair, size_t first_test)
{
	const struct fleet_column *columns = review->run->fleet.rails.each[pair->rail].columns.each;

	for (size_t test = first_test; test < review->columns.count; test++) {
		const struct fleet_column *column = review->columns.each[test];

		for (size_t way = 0; way <= (column->direction == DIRECTION_FORWARD); way++) {
			struct flow flow = { way ? pair->b : pair->a, way ? pair->a : pair->b };
			double value =
				column_value(&pair->values, (size_t)(column - columns) + way);
			struct observation observation = {
				flow,
				(uint32_t)test,
				.company = 1,
				.purpose = PURPOSE_SCREEN,
				.is_brief = column->screened,
				.value = (float)value,
				.baseline = past_baseline(past, past_column(past, column), flow)
			};

			review->compared += observation.baseline > 0;
			if (is_known(value) && observation.baseline > 0 &&
			    pair->status != STATUS_PAIR_CROWDED &&
			    pair->status != STATUS_PAIR_UNCONFIRMED)
				log_append(&review->judge.log,
					   (struct observations){ &observation, 1 });
		}
	}
}

static void enter_rail(struct review *review, const struct fleet *baseline, size_t number)
{
	static const struct placement no_topology;
	const struct fleet *fleet = &review->run->fleet;
	const struct fleet_rail *rail = &fleet->rails.each[number];
	size_t first_test = review->columns.count;
	struct strings hosts = { 0 };
	struct past past;

	list_for_each(node, fleet->nodes)
		strings_add(&hosts, "%s", node->host);
	past_open(&past, baseline, &hosts, rail->provider, rail->domain);
	list_for_each(column, rail->columns) {
		if (column->direction == DIRECTION_REVERSE)
			continue;

		struct test_log *test = LIST_ADD(review->judge.log.tests);

		test->metric = metric_headline(column->test, column->size);
		test->placement = &no_topology;
		test->is_directed = column->direction == DIRECTION_FORWARD;
		*LIST_ADD(test->rails) = number;
		/* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
		*LIST_ADD(review->columns) = column;
	}
	list_for_each(pair, fleet->pairs)
		if (pair->rail == number)
			enter_pair(review, &past, pair, first_test);
	past_close(&past);
	strings_free(&hosts);
}

/*
 * The run would have retested a node that has too few figures to tell from noise, all of them bad.
 * A slow screen in the baseline may hide the drift of a few.
 */
static void take_steady_drift(struct review *review, const struct test_log *test)
{
	struct log *log = &review->judge.log;
	size_t *good = allocate(log->nodes, sizeof(*good)),
	       *bad = allocate(log->nodes, sizeof(*bad));

	log_for_each(observation, log, test)
		for (enum side side = SENDER; side < SIDES; side++)
			(observation->reading.marks ? bad
						    : good)[flow_end(observation->flow, side)]++;
	log_for_each(observation, log, test) {
		bool is_far_off = metric_share(test->metric, observation->value,
					       observation->baseline) < FAR_OFF_SHARE;

		for (enum side side = SENDER; side < SIDES; side++)
			observation->reading.is_steady |=
				good[flow_end(observation->flow, side)] <=
					(observation->is_brief
						 ? bad[flow_end(observation->flow, side)] / 3
						 : 0) &&
				(is_far_off ||
				 (test->is_directed && bad[flow_end(observation->flow, side)] > 1));
		observation->reading.exceeds_noise = observation->reading.is_steady;
	}
	free(good);
	free(bad);
}

/* Nor does noise slow a pair both ways. Those two figures follow each other in the log. */
static void take_drift_both_ways(struct log *log, const struct test_log *test)
{
	struct observation *before = NULL;

	log_for_each(observation, log, test) {
		bool is_clear = observation->value < CLEAR_SHARE * observation->baseline;

		if (test->is_directed && is_clear && before &&
		    before->flow.from == observation->flow.to &&
		    before->flow.to == observation->flow.from)
			before->reading.exceeds_noise = observation->reading.exceeds_noise = true;
		before = is_clear ? observation : NULL;
	}
}

static void add_suspect(struct fleet *fleet, uint64_t index, uint64_t rail, const char *reason)
{
	struct fleet_node *node = &fleet->nodes.each[index];

	if (node->suspect != NOT_SET)
		return;

	struct fleet_suspect *suspect = RECORD_ADD(fleet->suspects, fleet_suspect);

	*LIST_ADD(suspect->nodes) = *LIST_ADD(suspect->culprit.ranks) = index;
	strings_add(&suspect->culprit.hosts, "%s", node->host);
	string_set(&suspect->culprit.hostlist, node->host);
	if (*fleet->rails.each[rail].domain)
		strings_add(&suspect->culprit.domains, "%s", fleet->rails.each[rail].domain);
	suspect->rail = rail;
	string_set(&suspect->reason, reason);
	string_set(&node->reason, reason);
	node->status = NODE_SUSPECT;
	node->suspect = fleet->suspects.count - 1;
}

static size_t count_compared(const struct review *review, uint64_t rail)
{
	size_t count = 0;

	list_for_each(test, review->judge.log.tests)
		if (*test->rails.each == rail && test->is_directed)
			count += test->observations.count;
	return count;
}

static void add_finding(struct review *review, const struct finding *finding)
{
	const struct observation *proof = finding_worst_proof(finding);
	const struct fleet_column *column = review->columns.each[proof->test];
	struct fleet *fleet = &review->run->fleet;
	uint64_t rail = *review->judge.log.tests.each[proof->test].rails.each;
	const char *reason = no_string;
	struct result result;

	/* Contention leaves a few pairs a little slower in one run than in the next. */
	list_for_each(contention, fleet->contention) {
		if (contention->rail == rail && !finding->nodes.count &&
		    3 * finding->bad < count_compared(review, rail)) {
			review->judge.left_over += finding->bad;
			return;
		}
	}
	string_append(
		&reason,
		"worse than the baseline, with no retest: [%s] between %s and %s gave %s at %s, "
		"and the baseline has %s",
		column->section, fleet_node_name(fleet, proof->flow.from).s,
		fleet_node_name(fleet, proof->flow.to).s, unit_text(column->unit, proof->value).s,
		size_text(column->size).s, unit_text(column->unit, proof->baseline).s);
	list_for_each(node, finding->nodes)
		add_suspect(fleet, *node, rail, reason);
	if (!finding->nodes.count)
		string_append(&fleet->rails.each[rail].reason, "%ssome pairs are %s",
			      *fleet->rails.each[rail].reason ? "; " : "", reason);
	record_init(&result_record, &result);
	result.test = column->test;
	result.status = RESULT_FAILED;
	result.reason = reason;
	*LIST_ADD(result.nodes) = proof->flow.from;
	*LIST_ADD(result.nodes) = proof->flow.to;
	document_add(review->run, &result);
	result_clear(&result);
}

static void judge_patterns(struct review *review, const struct document *baseline, double tolerance)
{
	list_for_each(result, review->run->results) {
		if (!result_is_of_pattern(result) || !result_is_whole(result))
			continue;
		checks_drop(result, "baseline");
		review->compared += past_judge_pattern(baseline, tolerance, result);
		checks_settle(result);
	}
}

void saved_run_judge(struct document *run, const struct document *baseline, const char *path,
		     double tolerance)
{
	struct review review = { run, .judge.standards = { 0, INFINITY, tolerance } };
	struct fleet_run *held = &run->fleet.cluster;

	if (!strcmp(held->baseline_started, baseline->origin.started) &&
	    held->tolerance == tolerance)
		return;
	log_open(&review.judge.log, run->fleet.nodes.count);
	for (size_t rail = 0; rail < run->fleet.rails.count; rail++)
		enter_rail(&review, &baseline->fleet, rail);
	list_for_each(test, review.judge.log.tests) {
		outliers_mark_test(&review.judge, test);
		take_steady_drift(&review, test);
		take_drift_both_ways(&review.judge.log, test);
	}
	leftovers_judge(&review.judge);
	leftovers_conclude(&review.judge);
	list_for_each(finding, review.judge.findings)
		add_finding(&review, finding);
	fleet_list_excluded(&run->fleet);
	judge_patterns(&review, baseline, tolerance);
	if (!strcmp(run->origin.reason, NOTHING_COMPARED)) /* which was said of another baseline */
		string_set(&run->origin.reason, NULL);
	document_judge_again(run);
	if (!review.compared)
		document_fall_short(run, NOTHING_COMPARED);
	baseline_summarise(&run->baseline, path, baseline, tolerance, review.compared);
	string_set(&held->baseline_started, baseline->origin.started);
	held->tolerance = tolerance;
	held->relative = NO;
	held->left_over = known_or(held->left_over, 0) + (double)review.judge.left_over;
	judge_close(&review.judge);
	free(review.columns.each);
}
