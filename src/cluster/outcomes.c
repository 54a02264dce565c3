#include "cluster/outcomes.h"

#include <stdlib.h>

#include "cluster/ports.h"
#include "cluster/split.h"
#include "judge/cpu_wait.h"
#include "judge/limits.h"

#define STALL_S 1.0

/* A thread that waits for its CPU for this share of the time may seem to stall. */
#define BUSY_SHARE 0.25

/* The two ends' waits can add up to the whole run, but a flow that moved had some of it. */
#define MOST_WAIT 0.98

enum {
	WARNINGS_MAX = 8,
	WHOLE_RESULTS_MAX = 16, /* that the log keeps of one experiment's flows */
};

/* A flow's outcome in one test, on its way into the log. */
struct outcome {
	struct test_case *test;
	struct flow flow;
	struct result *result;
	unsigned rails_at_once;
};

/* What one test gets of a step. */
struct batch {
	struct observations observations;
	uint32_t company;
	size_t kept;
};

static const struct rail *rail_of(const struct runner *runner, const struct test_case *test)
{
	return &runner->run->rails.each[*test_log_of(runner->run, test)->rails.each];
}

static bool had_outage(const struct runner *runner, const struct outcome *outcome)
{
	const struct rail *rail =
		outcome->rails_at_once > 1 ? rail_of(runner, outcome->test) : NULL;
	double since_s = runner->from_s + STALL_S / 2;

	return ports_had_outage(runner->run, rail, outcome->flow.from, since_s) ||
	       ports_had_outage(runner->run, rail, outcome->flow.to, since_s);
}

/* If the whole job stood still, so did its flows. */
static bool was_suspended(const struct runner *runner)
{
	const struct coordinator *coordinator = &runner->run->coordinator;

	return coordinator_seconds(coordinator, coordinator->paused_at_ns) > runner->from_s;
}

/* A latency is half of a round trip. */
static bool has_stalled(const struct runner *runner, const struct outcome *outcome)
{
	const struct result *result = outcome->result;
	const struct latency *latency = &result->figures.latency_us;

	return result->stall_seconds >= STALL_S || had_outage(runner, outcome) ||
	       (2 * (latency->max - latency->p50) >= STALL_S * 1e6 &&
		cpu_wait_of(result, false) < BUSY_SHARE);
}

/*
 * Ranks that run at once on shared CPUs wait in turn, and those of one host share more than CPUs.
 */
static void put_cpu_wait(const struct runner *runner, const struct result *result,
			 struct observation *observation)
{
	size_t threads = runner->experiment->flows.count * observation->rails_at_once;
	bool has_company = threads > 1;
	double wait = fmin(cpu_wait_of(result, has_company), MOST_WAIT);

	observation->thread_wait = (float)wait;
	if (has_company && runner->run->is_one_host &&
	    !test_log_of(runner->run, runner->test)->is_pattern)
		wait = 1 - (1 - MOST_WAIT) / (double)threads;
	if (was_suspended(runner))
		wait = 1;
	observation->cpu_wait = (float)wait;
	observation->misses_despite_wait =
		observation->misses_limit && !cpu_wait_explains_misses(result, wait);
	for (enum end end = CLIENT; end < ENDS; end++)
		observation->waited[flow_rank_at(&runner->spec, observation->flow, end) ==
				    observation->flow.to] = cpu_wait_is_at(result, end);
}

static float least_margin(const struct result *result)
{
	double margin = ABSENT;

	list_for_each(check, result->checks)
		if (check->bound == BOUND_MIN || check->unit == UNIT_US)
			margin = fmin(margin, check->margin);
	return (float)margin;
}

static struct observation observe(const struct runner *runner, const struct outcome *outcome)
{
	const struct cluster_run *run = runner->run;
	const struct result *result = outcome->result;
	struct flow flow = outcome->flow;
	struct observation observation = {
		flow,
		(uint32_t)(outcome->test - run->tests.each),
		.purpose = runner->experiment->purpose,
		.is_brief = runner->spec.is_screen,
		.rails_at_once = (uint8_t)outcome->rails_at_once,
		.from_s = (float)runner->from_s,
		.to_s = (float)runner->to_s,
		.value = result_is_whole(result) ? (float)known_or(result_headline_value(result), 0)
						 : 0,
		.seconds = (float)known_or(result->figures.total.seconds, 0),
		.baseline = past_baseline(&rail_of(runner, outcome->test)->baseline,
					  outcome->test->baseline, flow),
		.margin = least_margin(result),
		.has_stalled = !was_suspended(runner) && has_stalled(runner, outcome),
		.was_prolonged = result->figures.total.seconds >
				 (double)runner->spec.duration_ns / 1e9 + STALL_S / 4,
		.is_corrupt = result->corrupt > 0,
		.misses_limit = result_count_checks(result, CHECK_FAIL) > 0,
		.is_unjudged = result_count_checks(result, CHECK_UNMEASURED) > 0 &&
			       result_is_whole(result),
		.is_local = !run->is_one_host && cluster_shares_host(run, flow),
	};

	put_cpu_wait(runner, result, &observation);
	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		observation.latency[id - METRIC_MIN] =
			(float)metric_value(&metrics[id], result, NULL);
	return observation;
}

/* The warnings of a flow within a host, such as that it tested no cable, are not the fleet's. */
static void add_to_cycle(struct test_cycle *cycle, const struct result *result,
			 const struct observation *observation)
{
	if (!cycle->sample.count)
		results_add(&cycle->sample, result);
	if (observation->is_unjudged && !cycle->unjudged.count)
		results_add(&cycle->unjudged, result);
	cycle->iterations += result->figures.total.iterations;
	cycle->seconds += result->figures.total.seconds;
	cycle->spans_hosts |= result->same_host != YES;
	list_for_each(warning, result->warnings)
		if (cycle->warnings.count < WARNINGS_MAX && !observation->is_local)
			set_add(&cycle->warnings, *warning);
}

static bool has_lost_end(const struct runner *runner, struct flow flow)
{
	const struct node *nodes = runner->run->coordinator.nodes;

	return nodes[flow.from].presence != NODE_PRESENT || nodes[flow.to].presence != NODE_PRESENT;
}

/*
 * A failure says nothing of the fabric if an end was lost, or if the run is being cut short. Nor
 * does any flow of a pattern that has lost a rank.
 */
static bool says_nothing(const struct runner *runner, const struct outcome *outcome)
{
	return !(outcome->result->corrupt > 0) &&
	       (runner->has_lost_pattern ||
		(!result_is_whole(outcome->result) &&
		 (runner->run->coordinator.cause.status || has_lost_end(runner, outcome->flow))));
}

static void add_observation(const struct runner *runner, const struct outcome *outcome,
			    struct batch *batch)
{
	struct observation observation = observe(runner, outcome);
	struct result *result = outcome->result;

	if (observation.purpose != PURPOSE_PROBE &&
	    (observation_is_figure(&observation) ||
	     (observation.value > 0 && observation.is_local)))
		add_to_cycle(&outcome->test->cycle, result, &observation);
	if ((runner->experiment->is_retest || observation.misses_limit || observation.value <= 0) &&
	    batch->kept++ < WHOLE_RESULTS_MAX)
		observation.result = result;
	*LIST_ADD(batch->observations) = observation_copy(&observation);
}

static void note_corruption(struct cluster_run *run, const struct outcome *outcome)
{
	if (outcome->result->corrupt > 0 && !run->corruption.count)
		test_case_label(outcome->test, outcome->flow,
				results_add(&run->corruption, outcome->result));
}

static void enter_outcome(const struct runner *runner, const struct outcome *outcome,
			  struct batch *batch)
{
	const struct test_log *logged = test_log_of(runner->run, outcome->test);
	struct limits limits = limits_of_each(&runner->test->section->limits);

	batch->company++;
	if (runner->spec.test == runner->test->spec->test)
		limits_judge(&limits, outcome->result);
	note_corruption(runner->run, outcome);
	if (ports_take_flow(runner->run, runner->members.count ? &logged->rails : &runner->rails,
			    &runner->spec, outcome->flow, outcome->result, !logged->is_pattern) &&
	    !says_nothing(runner, outcome))
		add_observation(runner, outcome, batch);
}

/* A joint test's failure is that of the rails that stood still. With none, it keeps the failure. */
static void enter_joint_failure(const struct runner *runner, struct outcome joint, uint32_t parts,
				struct batch *batches)
{
	struct counts rails = { 0 };
	bool is_placed = says_nothing(runner, &joint);

	for (size_t i = 0; i < runner->members.count; i++)
		if (parts >> i & 1)
			*LIST_ADD(rails) = runner->rails.each[i];
	ports_take_flow(runner->run, &rails, &runner->spec, joint.flow, joint.result, false);
	free(rails.each);
	note_corruption(runner->run, &joint);
	for (size_t i = 0; i < runner->members.count && !says_nothing(runner, &joint); i++) {
		struct outcome own = joint;

		own.test = &runner->run->tests.each[runner->members.each[i]];
		if (!(parts >> i & 1) || !had_outage(runner, &own))
			continue;
		batches[i].company++;
		add_observation(runner, &own, &batches[i]);
		is_placed = true;
	}
	if (is_placed)
		return;
	batches[runner->members.count].company++;
	add_observation(runner, &joint, &batches[runner->members.count]);
}

/* Returns the parts that need not run again. Only a rail by itself shows where its traffic went. */
static uint32_t enter_parts(const struct runner *runner, struct outcome outcome, uint32_t parts,
			    struct batch *batches)
{
	struct result *whole = outcome.result, part;

	outcome.rails_at_once = (unsigned)__builtin_popcount(parts);
	if (outcome.rails_at_once > 1 && !result_is_whole(whole))
		enter_joint_failure(runner, outcome, parts, batches);
	if (outcome.rails_at_once > 1 &&
	    (!result_is_whole(whole) || whole->traffic == TRAFFIC_ELSEWHERE))
		return 0;
	for (size_t i = 0, device = 0; i < MAX(runner->members.count, 1); i++) {
		if (!(parts >> i & 1))
			continue;
		if (runner->members.count)
			outcome.test = &runner->run->tests.each[runner->members.each[i]];
		if (outcome.rails_at_once > 1)
			split_open(outcome.result = &part, whole, device++);
		enter_outcome(runner, &outcome, &batches[i]);
		if (outcome.rails_at_once > 1)
			split_close(&part);
	}
	return result_is_whole(whole) ? parts : 0;
}

void outcomes_enter(struct runner *runner, struct results *results)
{
	const struct flows *flows = &runner->experiment->flows;
	uint32_t *parts = runner->experiment->parts;
	struct batch batches[RAILS_MAX + 1] = { 0 };
	struct observations all = { 0 };

	runner->to_s = cluster_now_s(runner->run);
	list_for_each(flow, *flows)
		runner->has_lost_pattern |= test_log_of(runner->run, runner->test)->is_pattern &&
					    has_lost_end(runner, *flow);
	for (size_t i = 0; i < results->count; i++) {
		struct outcome outcome = { runner->test, flows->each[i],
					   .result = &results->each[i] };
		uint32_t whole = enter_parts(runner, outcome, parts ? parts[i] : 1, batches);

		if (parts)
			parts[i] = whole;
	}
	for (struct batch *batch = batches; batch <= batches + runner->members.count; batch++) {
		list_for_each(observation, batch->observations) {
			observation->company = batch->company;
			*LIST_ADD(all) = *observation;
		}
		free(batch->observations.each);
	}
	log_append(&runner->run->judge.log, all);
	free(all.each);
}
