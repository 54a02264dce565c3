#include "cluster/experiment.h"

#include <stdlib.h>

#include "cluster/outcomes.h"
#include "cluster/ports.h"
#include "cluster/section.h"
#include "judge/inquiry.h"
#include "judge/repeats.h"
#include "judge/turns.h"
#include "run/measure.h"

#define SETTLING_NS (400 * NS_PER_MS) /* for flows to settle to their shares of a link */

static void choose_spec(struct runner *runner, const struct staging *staging)
{
	const struct experiment *experiment = runner->experiment;
	struct spec *spec = &runner->spec;

	*spec = *(staging->spec ? staging->spec : runner->test->spec);
	runner->rails = test_log_of(runner->run, runner->test)->rails;
	runner->members = test_log_of(runner->run, runner->test)->members;
	spec->is_screen = experiment->is_brief && section_can_be_brief(runner->test->section);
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

static const struct spec *spec_of(struct runner *runner, size_t flow)
{
	if (!runner->members.count)
		return &runner->spec;

	uint32_t parts = runner->experiment->parts[flow];

	list_for_each(variant, runner->variants)
		if (variant->parts == parts)
			return variant->spec;

	struct spec *spec = allocate(1, sizeof(*spec));

	*LIST_ADD(runner->variants) = (struct variant){ parts, spec };
	*spec = runner->spec;
	*spec->domain = '\0';
	for (size_t i = 0; i < runner->members.count; i++)
		if (parts >> i & 1)
			TEXT_APPEND(spec->domain, "%s%s", *spec->domain ? "," : "",
				    runner->run->rails.each[runner->rails.each[i]].domain.s);
	return spec;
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
			 spec_of(runner, i))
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
	size_t wanted = staging->meanwhile || runner->experiment->purpose == PURPOSE_PROBE
				? 1
				: runner->test->section->repeat,
	       count = 0;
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
	outcomes_enter(&runner, &staging->results);
	results_free(&plain.results);
	list_for_each(variant, runner.variants)
		free(variant->spec);
	free(runner.variants.each);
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

static int run_planned(void *context, const struct experiment *experiment)
{
	return experiment_run(context, experiment, NULL);
}

int experiment_run_joint(struct cluster_run *run, const struct experiment *experiment,
			 const uint32_t *doubtful)
{
	turns_run(&run->judge, &(struct tester){ run_planned, is_out, may_meet, .context = run },
		  experiment, doubtful);
	return run->coordinator.cause.status ? -1 : 0;
}

void experiment_inquire(struct cluster_run *run, size_t test)
{
	ports_find_trouble(run);
	judge_inquire(&run->judge, test,
		      &(struct tester){ retest, is_out, may_meet, run, run->pairing.concurrency });
	run->tests.each[test].cycle.was_inquired = true;
}
