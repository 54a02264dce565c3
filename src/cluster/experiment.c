#include "cluster/experiment.h"

#include <stdlib.h>

#include "cluster/ports.h"
#include "judge/cpu_wait.h"
#include "judge/inquiry.h"
#include "judge/limits.h"
#include "judge/repeats.h"
#include "run/measure.h"

#define SETTLING_NS (400 * NS_PER_MS) /* for flows to settle to their shares of a link */
#define STALL_S 1.0

/* A thread that waits for its CPU for this share of the time may seem to stall. */
#define BUSY_SHARE 0.25

/* The two ends' waits can add up to the whole run, but a flow that moved had some of it. */
#define MOST_WAIT 0.98

enum {
	WARNINGS_MAX = 8,
	WHOLE_RESULTS_MAX = 16, /* that the log keeps of one experiment's flows */
};

struct runner {
	struct cluster_run *run;
	const struct experiment *experiment;
	struct test_case *test;
	struct counts rails;
	struct spec spec;
	struct results *repeats; /* for each flow */
	size_t *flow_of;	 /* for each test of the step in progress */
	double from_s;
};

static void choose_spec(struct runner *runner, const struct staging *staging)
{
	const struct experiment *experiment = runner->experiment;
	struct spec *spec = &runner->spec;

	*spec = *(staging->spec ? staging->spec : runner->test->spec);
	runner->rails = test_log_of(runner->run, runner->test)->rails;
	if (experiment->only_rail) {
		runner->rails = (struct counts){ (uint64_t *)experiment->only_rail, 1 };
		TEXT_COPY(spec->domain, runner->run->rails.each[*experiment->only_rail].domain.s);
	}
	if (experiment->in_host_memory)
		spec->memory = spec->peer_memory = (struct memory_choice){ .kind = MEMORY_HOST };
	if (experiment->needs_total && experiment->purpose == PURPOSE_VARY) {
		spec->iterations = spec->interval_ns = 0;
		spec->duration_ns = MAX(spec->duration_ns, SETTLING_NS);
	}
}

static int keep_repeat(void *context, size_t index, struct result *result, struct error *err)
{
	struct runner *runner = context;

	(void)err;
	*LIST_ADD(runner->repeats[runner->flow_of[index]]) = *result;
	record_init(&result_record, result);
	return 0;
}

/* Each flow runs once more, unless it has failed. Returns their sum, or ABSENT if one has. */
static double repeat(struct runner *runner, const struct staging *staging)
{
	const struct experiment *experiment = runner->experiment;
	bool is_pattern = test_log_of(runner->run, runner->test)->is_pattern;
	struct coordinator *coordinator = &runner->run->coordinator;
	struct step step;
	double sum = 0;

	step_open(&step, coordinator, experiment->flows.count);
	step.counts_overlap =
		runner->spec.test == TEST_BW && (experiment->needs_total || is_pattern);
	step.meanwhile = staging->meanwhile;
	step.context = staging->context;
	for (size_t i = 0; i < experiment->flows.count; i++) {
		const struct results *own = &runner->repeats[i];
		struct flow flow = experiment->flows.each[i];

		if (own->count && !result_is_whole(&own->each[own->count - 1]))
			continue;
		runner->flow_of[step.count] = i;
		step_add(&step, &coordinator->nodes[flow_rank_at(&runner->spec, flow, CLIENT)],
			 &coordinator->nodes[flow_rank_at(&runner->spec, flow, SERVER)],
			 &runner->spec)
			->keeps_paths = !experiment->is_retest;
	}
	step_measure(&step, &(struct observer){ keep_repeat, .context = runner });
	step_close(&step);
	for (const struct results *own = runner->repeats;
	     own < runner->repeats + experiment->flows.count; own++)
		sum += result_is_whole(&own->each[own->count - 1])
			       ? own->each[own->count - 1].figures.total.bytes_per_s
			       : ABSENT;
	return sum;
}

/* A load lasts as long as what it is for, which has repeats of its own. */
static void measure(struct runner *runner, struct staging *staging)
{
	bool is_pattern = test_log_of(runner->run, runner->test)->is_pattern;
	size_t wanted = staging->meanwhile ? 1 : runner->test->section->repeat, count = 0;
	double sums[REPEAT_MAX];

	do
		sums[count++] = repeat(runner, staging);
	while (count < wanted && !runner->run->coordinator.cause.status &&
	       (!is_pattern || is_known(sums[count - 1])));
	staging->total = is_known(sums[count - 1]) ? median_of(sums, count) : ABSENT;
	for (size_t i = 0; i < runner->experiment->flows.count; i++) {
		struct results *own = &runner->repeats[i];

		if (own->count > 1) {
			repeats_merge(LIST_ADD(staging->results), own, 0, NULL);
		} else {
			*LIST_ADD(staging->results) = *own->each;
			own->count = 0;
		}
		results_free(own);
	}
}

static bool had_outage(const struct runner *runner, uint32_t rank)
{
	list_for_each(event, runner->run->coordinator.nodes[rank].events)
		if (event->kind == EVENT_OUTAGE && event->to_seconds > runner->from_s + STALL_S / 2)
			return true;
	return false;
}

/* If the whole job stood still, so did its flows. */
static bool was_suspended(const struct runner *runner)
{
	const struct coordinator *coordinator = &runner->run->coordinator;

	return coordinator_seconds(coordinator, coordinator->paused_at_ns) > runner->from_s;
}

/* A latency is half of a round trip. */
static bool has_stalled(const struct runner *runner, struct flow flow, const struct result *result)
{
	const struct latency *latency = &result->figures.latency_us;

	return result->stall_seconds >= STALL_S || had_outage(runner, flow.from) ||
	       had_outage(runner, flow.to) ||
	       (2 * (latency->max - latency->p50) >= STALL_S * 1e6 &&
		cpu_wait_of(result, false) < BUSY_SHARE);
}

/*
 * Ranks that run at once on shared CPUs wait in turn, and those of one host share more than CPUs.
 */
static void put_cpu_wait(const struct runner *runner, const struct result *result,
			 struct observation *observation)
{
	bool has_company = observation->company > 1;
	double wait = fmin(cpu_wait_of(result, has_company), MOST_WAIT);

	if (has_company && runner->run->is_one_host &&
	    !test_log_of(runner->run, runner->test)->is_pattern)
		wait = 1 - (1 - MOST_WAIT) / observation->company;
	if (was_suspended(runner))
		wait = 1;
	observation->cpu_wait = (float)wait;
	observation->misses_despite_wait =
		observation->misses_limit && !cpu_wait_explains_misses(result, wait);
	for (enum end end = CLIENT; end < ENDS; end++)
		observation->waited[flow_rank_at(&runner->spec, observation->flow, end) ==
				    observation->flow.to] = cpu_wait_is_at(result, end);
}

static struct observation observe(const struct runner *runner, struct flow flow,
				  const struct result *result)
{
	const struct cluster_run *run = runner->run;
	struct observation observation = {
		flow,
		(uint32_t)runner->experiment->test,
		.company = (uint32_t)runner->experiment->flows.count,
		.purpose = runner->experiment->purpose,
		.from_s = (float)runner->from_s,
		.to_s = (float)cluster_now_s(run),
		.value = result_is_whole(result) ? (float)known_or(result_headline_value(result), 0)
						 : 0,
		.seconds = (float)known_or(result->figures.total.seconds, 0),
		.baseline = past_baseline(&run->rails.each[*runner->rails.each].baseline,
					  runner->test->baseline, flow),
		.has_stalled = !was_suspended(runner) && has_stalled(runner, flow, result),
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
static void enter(const struct runner *runner, struct results *results)
{
	const struct flows *flows = &runner->experiment->flows;
	struct limits limits = limits_of_each(&runner->test->section->limits);
	bool is_pattern = test_log_of(runner->run, runner->test)->is_pattern, has_lost_rank = false;
	struct cluster_run *run = runner->run;
	struct observations observations = { 0 };
	size_t kept = 0;

	list_for_each(flow, *flows)
		has_lost_rank |= has_lost_end(runner, *flow);
	list_for_each(result, *results) {
		struct flow flow = flows->each[result - results->each];

		if (runner->spec.test == runner->test->spec->test)
			limits_judge(&limits, result);
		if (result->corrupt > 0 && !run->corruption.count)
			test_case_label(runner->test, flow, results_add(&run->corruption, result));
		if (!ports_take_flow(run, &runner->rails, &runner->spec, flow, result,
				     !is_pattern) ||
		    (!(result->corrupt > 0) &&
		     ((is_pattern && has_lost_rank) ||
		      (!result_is_whole(result) &&
		       (run->coordinator.cause.status || has_lost_end(runner, flow))))))
			continue;

		struct observation observation = observe(runner, flow, result);

		if (observation_is_figure(&observation) ||
		    (observation.value > 0 && observation.is_local))
			add_to_cycle(&runner->test->cycle, result, &observation);
		if ((runner->experiment->is_retest || observation.misses_limit ||
		     observation.value <= 0) &&
		    kept++ < WHOLE_RESULTS_MAX)
			observation.result = result;
		*LIST_ADD(observations) = observation_copy(&observation);
	}
	log_append(&run->judge.log, observations);
	free(observations.each);
}

int experiment_run(struct cluster_run *run, const struct experiment *experiment,
		   struct staging *staging)
{
	struct staging plain = { 0 };
	struct runner runner = { run,
				 experiment,
				 &run->tests.each[experiment->test],
				 .repeats =
					 allocate(experiment->flows.count, sizeof(struct results)),
				 .flow_of = allocate(experiment->flows.count, sizeof(size_t)),
				 .from_s = cluster_now_s(run) };

	staging = staging ? staging : &plain;
	choose_spec(&runner, staging);
	measure(&runner, staging);
	enter(&runner, &staging->results);
	results_free(&plain.results);
	free(runner.repeats);
	free(runner.flow_of);
	return run->coordinator.cause.status ? -1 : 0;
}

static int retest(void *context, const struct experiment *experiment)
{
	struct cluster_run *run = context;

	if (run->coordinator.cause.status)
		return -1;
	run->retests += experiment->flows.count;
	run->activity = text_format("[%s]: retesting %zu flow%s",
				    run->tests.each[experiment->test].section->name,
				    experiment->flows.count, plural(experiment->flows.count));
	return experiment_run(run, experiment, NULL);
}

static bool is_out(void *context, size_t test, uint32_t rank)
{
	const struct cluster_run *run = context;

	return cluster_is_out(run, &run->judge.log.tests.each[test].rails, rank);
}

/* Retests keep to the pairs of --pairs-file too. */
static bool may_meet(void *context, struct flow flow)
{
	const struct cluster_run *run = context;

	return (run->is_one_host || !cluster_shares_host(run, flow)) &&
	       (run->pairing.kind != PAIRING_GIVEN ||
		flow_map_get(&run->given_pairs, flow_pair(flow)) != NOBODY);
}

void experiment_inquire(struct cluster_run *run, size_t test)
{
	ports_find_trouble(run);
	judge_inquire(&run->judge, test,
		      &(struct tester){ retest, is_out, may_meet, run, run->pairing.concurrency });
	run->tests.each[test].cycle.was_inquired = true;
}
