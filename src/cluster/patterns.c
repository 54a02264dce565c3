#include "cluster/patterns.h"

#include <stdlib.h>

#include "cluster/pattern_case.h"
#include "judge/checks.h"
#include "judge/cpu_wait.h"
#include "judge/leftovers.h"
#include "judge/limits.h"
#include "result/summary.h"

/* Lists the nodes that can take part, leaf by leaf: not one that last failed by its own fault. */
static size_t list_nodes(const struct cluster_run *run, const struct test_log *test,
			 uint32_t *order)
{
	const struct log *log = &run->judge.log;
	bool *is_broken = allocate(log->nodes, sizeof(bool));
	size_t count = 0;

	for (size_t i = log->carried; i < log->observations.count; i++) {
		const struct observation *observation = &log->observations.each[i];
		const struct finding *cause = cause_of(&run->judge, observation);

		for (enum side side = SENDER; side < SIDES; side++) {
			uint32_t rank = flow_end(observation->flow, side);

			if (rails_overlap(&log->tests.each[observation->test].rails,
					  &test->rails) &&
			    cause && finding_blames_nodes(cause) &&
			    counts_have(&cause->nodes, rank))
				is_broken[rank] |= observation->value <= 0 && finding_breaks(cause);
			else if (observation->value > 0 &&
				 rails_overlap(&log->tests.each[observation->test].rails,
					       &test->rails))
				is_broken[rank] = false;
		}
	}
	for (size_t place = 0; place < log->nodes; place++) {
		order[count] = placement_node_at(test->placement, place);
		count += !cluster_is_out(run, &test->rails, order[count]) &&
			 !is_broken[order[count]];
	}
	free(is_broken);
	return count;
}

static void begin_result(const struct pattern_run *pattern_run)
{
	const struct test_case *test = pattern_run->test;
	const struct pattern *pattern = &pattern_run->pattern;
	const struct spec *spec = test->spec;
	struct result *result = pattern_run->result;

	result_init(result, spec, spec->provider, spec->endpoint, spec->sizes.each->bytes);
	string_set(&result->section, test->section->name);
	string_set(&result->domain, spec->domain);
	string_set(spec->test == TEST_LAT ? &result->load : &result->pattern,
		   pattern_names[pattern->kind]);
	if (pattern_run->way == BACK)
		result->direction = DIRECTION_REVERSE;
	if (spec->test == TEST_BW && pattern->count && pattern_is_sampled(pattern))
		result->partners = (double)pattern_partners(pattern);
}

/* Gives -1 if a flow failed. */
static int measure_way(struct pattern_run *pattern_run)
{
	struct test_case *test = pattern_run->test;
	struct result result;
	struct error why;
	int rc = 0;

	pattern_run->result = &result;
	begin_result(pattern_run);
	if (!section_check_nodes(test->section, pattern_run->pattern.count, &why))
		rc = (test->spec->test == TEST_LAT ? load_measure : totals_measure)(pattern_run);
	if (!rc && !is_known(result.steps)) {
		error_describe(&why, STATUS_ERROR, "only %zu of the nodes could take part",
			       pattern_run->pattern.count);
		result_fail(&result, &why);
	}
	*LIST_ADD(test->cycle.pattern) = result;
	pattern_run->result = NULL;
	return rc;
}

/* Returns whether a flow failed. The judge then inquires into all the flows. */
static bool measure(struct pattern_run *pattern_run)
{
	struct cluster_run *run = pattern_run->run;
	struct test_case *test = pattern_run->test;
	bool has_failed = false;

	results_free(&test->cycle.pattern);
	for (pattern_run->way = FORTH; pattern_run->way < section_pattern_ways(test->section) &&
				       !run->coordinator.cause.status;
	     pattern_run->way++)
		has_failed |= measure_way(pattern_run);
	experiment_inquire(run, (size_t)(test - run->tests.each));
	return has_failed;
}

/* Whether flows missed a limit, and so few of them that noise explains it. */
static bool missed_by_noise(struct cluster_run *run, const struct test_case *test)
{
	bool has_missed = false;

	log_for_each(observation, &run->judge.log, test_log_of(run, test)) {
		if (observation->reading.marks && !observation_is_open(observation))
			return false;
		has_missed |= observation->purpose == PURPOSE_SCREEN &&
			      observation->reading.marks & MARK_LIMIT;
	}
	return has_missed && !leftovers_exceed_noise(&run->judge, (size_t)(test - run->tests.each));
}

/*
 * A pattern runs again after a miss that is as rare as noise, or after a failure if the nodes at
 * fault can be left out.
 */
static void run_pattern(struct cluster_run *run, struct test_case *test, uint32_t *order)
{
	const struct test_log *logged = test_log_of(run, test);
	size_t count = list_nodes(run, logged, order);
	struct pattern_run pattern_run = { run, test,
					   .pattern = {
						   section_pattern(test->section), order, count,
						   run->rails.each[*logged->rails.each].pairing } };
	bool has_failed = measure(&pattern_run);

	if (!run->coordinator.cause.status &&
	    (has_failed ? (pattern_run.pattern.count = list_nodes(run, logged, order)) < count
			: missed_by_noise(run, test)))
		measure(&pattern_run);
	for (size_t rank = 0, place = 0; rank < run->hosts.count; rank++) {
		uint32_t node = placement_node_at(logged->placement, rank);

		if (place < pattern_run.pattern.count && order[place] == node)
			place++;
		else if (!cluster_is_out(run, &logged->rails, node))
			strings_add(&run->shortfalls, "%s was left out of [%s]",
				    rank_name(run, node), test->section->name);
	}
}

void cluster_patterns(struct cluster_run *run)
{
	uint32_t *order = allocate(run->hosts.count, sizeof(*order));

	list_for_each(test, run->tests)
		if (test_log_of(run, test)->is_pattern && !run->coordinator.cause.status)
			run_pattern(run, test, order);
	free(order);
}

static size_t count_bad_nodes(const struct cluster_run *run, const struct test_case *test)
{
	struct counts nodes = { 0 };

	log_for_each(observation, &run->judge.log, test_log_of(run, test)) {
		const struct finding *cause = cause_of(&run->judge, observation);

		for (enum side side = SENDER; cause && finding_blames_nodes(cause) && side < SIDES;
		     side++)
			if (observation->value > 0 &&
			    counts_have(&cause->nodes, flow_end(observation->flow, side)))
				counts_insert(&nodes, flow_end(observation->flow, side));
	}
	free(nodes.each);
	return nodes.count;
}

/* Whether some flows missed a bound, and a wait for the CPU explains each one that did. */
static bool lacked_cpus(const struct cluster_run *run, const struct test_case *test)
{
	size_t starved = 0;

	log_for_each(observation, &run->judge.log, test_log_of(run, test)) {
		if (observation_is_bad(observation))
			return false;
		starved += observation->purpose == PURPOSE_SCREEN &&
			   observation->reading.marks & MARK_STARVED &&
			   observation->reading.marks & MARK_LIMIT;
	}
	return starved;
}

void patterns_judge(struct cluster_run *run, const struct test_case *test, struct result *result)
{
	const struct document *baseline = &run->cluster->baseline;
	struct limits limits = limits_of_all(&test->section->limits);

	if (result->status != RESULT_OK)
		return;
	if (is_known(result->partners))
		result->seed = run->pairing.seed;
	if (result->test == TEST_BW)
		checks_demand_none(result, BAD_NODES_CHECK, count_bad_nodes(run, test));
	if (past_judge_pattern(baseline, run->judge.standards.tolerance, result))
		run->compared++;
	else if (document_is_cluster(baseline))
		cluster_warn(run, "the baseline lacks %s with as many nodes",
			     result_title(result).s);
	limits_judge(&limits, result);
	list_for_each(check, result->checks)
		if (check->verdict == CHECK_FAIL && check->bound == BOUND_MIN &&
		    lacked_cpus(run, test))
			check_withdraw(check, LACKED_CPUS);
	checks_settle(result);
}
