/*
 * Running pairs. In a round, all pairs take each step together, so that one pair's latency is
 * never measured under another's stream.
 */
#include "cluster/sweep.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/episodes.h"
#include "cluster/history.h"
#include "cluster/ports.h"
#include "cluster/together.h"
#include "judge/cpu_wait.h"
#include "judge/limits.h"
#include "judge/repeats.h"
#include "run/measure.h"

/*
 * A node that has never got through costs every round a timeout, so it is left out of the rest of
 * the sweep after a few failures. Failing with a partner that works is the clearer sign.
 */
enum { FAILURES_MAX = 9, CLEAR_FAILURE = 3, WARNINGS_MAX = 8 };

struct pair_run {
	uint32_t index; /* of the pair */
	enum { PAIR_RUN_GOING, PAIR_RUN_BROKEN, PAIR_RUN_VOID } state;
	struct results runs; /* of the step in progress */
};

struct round {
	struct cluster_run *run;
	struct rail *rail;
	struct pair_run *pair_runs;
	size_t count;
	uint32_t doubt;	 /* NO_PAIR in the sweep */
	uint32_t number; /* in the sweep, from 1 */
	bool is_bisection;
	uint64_t start_ns;
	double measuring_s; /* summed over the pairs */

	/* The step in progress. */
	size_t case_index;
	enum way way;
	size_t *running; /* for each of its tests, a place in `pair_runs` */
};

static void note_who_is_out(const struct cluster_run *run, struct rail *rail)
{
	for (size_t rank = 0; rank < rail->matrix.nodes; rank++)
		rail->matrix.is_out[rank] = rail->ranks[rank].lack ||
					    run->coordinator.nodes[rank].presence != NODE_PRESENT ||
					    rail->ranks[rank].next_try_ns > clock_now_ns();
}

/* The way in which a pair's data goes in this step. */
static enum way way_of(const struct round *round, const struct pair_run *pair_run)
{
	const struct pair_matrix *matrix = &round->rail->matrix;

	if (!matrix->cases[round->case_index].is_directed)
		return FORTH;
	return round->way ^ matrix_first_way(matrix, &matrix->pairs[pair_run->index]);
}

static void find_roles(const struct round *round, const struct pair_run *pair_run, uint32_t *client,
		       uint32_t *server)
{
	const struct pair *pair = &round->rail->matrix.pairs[pair_run->index];

	*client = test_case_client(&round->rail->cases.each[round->case_index], pair,
				   way_of(round, pair_run));
	*server = pair_partner(pair, *client);
}

static void take_setup(struct rank_rail *rank_rail, const struct setup *setup)
{
	if (!*rank_rail->setup.host && *setup->host)
		record_copy(&setup_record, &rank_rail->setup, setup);
}

/* `client` is END_A or END_B. */
static struct figure figure_of(const struct result *result, uint8_t client)
{
	struct figure figure = {
		(float)result_headline_value(result),
		.marks = result_count_checks(result, CHECK_FAIL) ? MARK_LIMIT : 0,
		.waiters = (cpu_wait_is_at(result, CLIENT) ? client : 0) |
			   (cpu_wait_is_at(result, SERVER) ? client ^ (END_A | END_B) : 0),
		.is_unjudged = result_count_checks(result, CHECK_UNMEASURED) > 0,
	};

	if (!figure.marks || cpu_wait_explains_misses(result))
		figure.cpu_wait = (float)cpu_wait_of(result);
	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		figure.latency[id - METRIC_MIN] = (float)metric_value(&metrics[id], result, NULL);
	return figure;
}

static void add_to_test_case(struct round *round, const struct result *result,
			     const struct figure *figure)
{
	struct test_case *test_case = &round->rail->cases.each[round->case_index];

	if (!test_case->sample.count)
		results_add(&test_case->sample, result);
	test_case->iterations += result->figures.total.iterations;
	test_case->seconds += result->figures.total.seconds;
	round->measuring_s += result->figures.total.seconds;
	test_case->spans_hosts |= result->same_host != YES;
	list_for_each(warning, result->warnings)
		if (test_case->warnings.count < WARNINGS_MAX)
			set_add(&test_case->warnings, *warning);
	if (figure->is_unjudged && !test_case->unjudged.count)
		results_add(&test_case->unjudged, result);
	test_case->misses += round->is_bisection && figure->marks;
	test_case->crossings[round->way] += round->is_bisection && result->test == TEST_BW;
}

static void take_figure(struct round *round, const struct pair_run *pair_run,
			const struct result *result)
{
	struct rail *rail = round->rail;
	const struct pair *pair = &rail->matrix.pairs[pair_run->index];
	uint32_t client = test_case_client(&rail->cases.each[round->case_index], pair,
					   way_of(round, pair_run));
	struct figure figure = figure_of(result, pair_end_bit(pair, client));

	judge_take(&rail->matrix, pair_run->index, round->case_index, way_of(round, pair_run),
		   &figure, round->doubt);
	matrix_figure(&rail->matrix, pair_run->index, round->case_index, way_of(round, pair_run))
		->baseline =
		past_figure(rail->baseline, pair, round->case_index, way_of(round, pair_run));
	add_to_test_case(round, result, &figure);
	if (round->doubt != NO_PAIR)
		rail_keep_result(rail, pair_run->index, round->case_index, way_of(round, pair_run),
				 result, false);
}

static void take_failure(struct round *round, struct pair_run *pair_run,
			 const struct result *result)
{
	struct pair *pair = &round->rail->matrix.pairs[pair_run->index];

	if (!pair->is_corrupt) /* which no later failure may hide */
		rail_keep_result(round->rail, pair_run->index, round->case_index,
				 way_of(round, pair_run), result, true);
	pair->is_corrupt |= result->corrupt > 0;
	pair_run->state = PAIR_RUN_BROKEN;
}

static bool has_both_ends(const struct round *round, const struct pair_run *pair_run)
{
	const struct pair *pair = &round->rail->matrix.pairs[pair_run->index];
	const struct node *nodes = round->run->coordinator.nodes;

	return nodes[pair->a].presence == NODE_PRESENT && nodes[pair->b].presence == NODE_PRESENT;
}

/* A failure says nothing of the fabric if an end was lost meanwhile. */
static void take_runs(struct round *round, struct pair_run *pair_run)
{
	const struct section *section = round->rail->cases.each[round->case_index].section;
	struct result merged, *result = pair_run->runs.each;
	uint32_t client, server;

	if (pair_run->runs.count > 1) {
		repeats_merge(&merged, &pair_run->runs, 0, NULL);
		result_clear(result);
		*result = merged;
	}
	limits_judge(&section->limits, result);
	find_roles(round, pair_run, &client, &server);
	take_setup(&round->rail->ranks[client], &result->ends[CLIENT]);
	take_setup(&round->rail->ranks[server], &result->ends[SERVER]);

	bool is_of_rail =
		ports_take_pair(round->run, round->rail, (uint32_t[]){ client, server }, result);

	if (is_of_rail && result_is_whole(result) && result_headline_value(result) > 0)
		take_figure(round, pair_run, result);
	else if ((is_of_rail && has_both_ends(round, pair_run)) || result->corrupt > 0)
		take_failure(round, pair_run, result);
	else
		pair_run->state = PAIR_RUN_VOID;
}

/* Exact counts and periods belong to runs that each end by themselves. */
static bool can_count_overlap(const struct spec *spec)
{
	return spec->test == TEST_BW && !spec->iterations && !spec->interval_ns;
}

/* Repeats give the mean of their totals, as the pairs' medians were not reached together. */
static void add_to_total(struct round *round, const struct result *result)
{
	struct test_case *test_case = &round->rail->cases.each[round->case_index];

	if (result_is_whole(result))
		test_case->totals[round->way] +=
			result_headline_value(result) / (double)test_case->section->repeat;
	if (!can_count_overlap(test_case->spec))
		cluster_warn(round->run,
			     "under iterations or interval the pairs of [%s] do not end together, "
			     "so their total may overstate; pattern = bisection gives a true one",
			     test_case->section->name);
}

static int keep_run(void *context, size_t index, struct result *result, struct error *err)
{
	struct round *round = context;

	(void)err;
	if (round->is_bisection && result->test == TEST_BW)
		add_to_total(round, result);
	*LIST_ADD(round->pair_runs[round->running[index]].runs) = *result;
	record_init(&result_record, result);
	return 0;
}

/* Each pair that is still going, and has not failed an earlier repeat, runs the test case once. */
static void run_once(struct round *round)
{
	struct coordinator *coordinator = &round->run->coordinator;
	uint32_t client, server;
	struct step step;

	step_open(&step, coordinator, round->count);
	step.counts_overlap = round->is_bisection &&
			      can_count_overlap(round->rail->cases.each[round->case_index].spec);
	for (size_t i = 0; i < round->count; i++) {
		const struct pair_run *pair_run = &round->pair_runs[i];

		if (pair_run->state != PAIR_RUN_GOING ||
		    (pair_run->runs.count &&
		     !result_is_whole(&pair_run->runs.each[pair_run->runs.count - 1])))
			continue;
		find_roles(round, pair_run, &client, &server);
		round->running[step.count] = i;
		step_add(&step, &coordinator->nodes[client], &coordinator->nodes[server],
			 round->rail->cases.each[round->case_index].spec)
			->keeps_paths = round->doubt == NO_PAIR;
	}
	step_measure(&step, &(struct observer){ keep_run, .context = round });
	step_close(&step);
}

static int run_step(struct round *round)
{
	const struct error *cause = &round->run->coordinator.cause;
	const struct section *section = round->rail->cases.each[round->case_index].section;

	round->running = allocate(round->count, sizeof(*round->running));
	for (uint64_t i = 0; i < section->repeat && !cause->status; i++)
		run_once(round);
	for (struct pair_run *pair_run = round->pair_runs;
	     pair_run < round->pair_runs + round->count; pair_run++) {
		if (pair_run->runs.count && !cause->status)
			take_runs(round, pair_run);
		results_free(&pair_run->runs);
	}
	free(round->running);
	return cause->status ? -1 : 0;
}

static void close_pair_run(struct round *round, const struct pair_run *pair_run)
{
	struct pair *pair = &round->rail->matrix.pairs[pair_run->index];
	struct rank_rail *a = &round->rail->ranks[pair->a], *b = &round->rail->ranks[pair->b];

	if (pair_run->state == PAIR_RUN_VOID)
		return;
	pair->ran_with_others |= round->count > 1;
	pair->round = MAX(pair->round, round->number);
	pair->is_inherited = false;
	pair->state = pair_run->state == PAIR_RUN_BROKEN ? PAIR_BROKEN : PAIR_MEASURED;
	episodes_observe(round->run, round->rail, pair_run->index, round->start_ns);
	if (pair->state == PAIR_MEASURED) {
		a->has_worked = b->has_worked = true;
	} else {
		a->failures += b->has_worked ? CLEAR_FAILURE : 1;
		b->failures += a->has_worked ? CLEAR_FAILURE : 1;
	}
}

static int run_round(struct round *round)
{
	struct cluster_run *run = round->run;
	const struct rail *rail = round->rail;
	double now_s = (double)clock_now_ns() / 1e9;

	for (size_t i = 0; i < round->count; i++)
		rail->matrix.pairs[round->pair_runs[i].index].measured_at_s = now_s;
	round->start_ns = clock_now_ns();
	for (round->case_index = 0; round->case_index < rail->cases.count; round->case_index++) {
		size_t ways = section_ways(rail->cases.each[round->case_index].section);

		for (round->way = FORTH; round->way < ways; round->way++) {
			uint64_t start_ns = clock_now_ns();

			if (run_step(round))
				return -1;
			run->steps_done++;
			run->stepping_ns += clock_now_ns() - start_ns;
		}
	}
	for (size_t i = 0; i < round->count; i++)
		close_pair_run(round, &round->pair_runs[i]);
	return 0;
}

static int run_timed_round(struct round *round)
{
	round->measuring_s = 0;
	if (run_round(round))
		return -1;
	*LIST_ADD(round->run->rounds) =
		(struct round_time){ (double)round->count,
				     (double)(clock_now_ns() - round->start_ns) / 1e9,
				     round->measuring_s / (double)MAX(round->count, 1) };
	return 0;
}

static bool is_left_out(const struct rail *rail, uint32_t rank)
{
	const struct rank_rail *rank_rail = &rail->ranks[rank];

	return rail->matrix.is_out[rank] ||
	       (!rank_rail->has_worked && rank_rail->failures >= FAILURES_MAX);
}

void cluster_sweep(struct cluster_run *run, struct rail *rail)
{
	const struct schedule *schedule = &rail->schedule;
	struct round round = { run, rail, allocate(rail->matrix.nodes, sizeof(struct pair_run)),
			       .doubt = NO_PAIR };
	const struct match *match = schedule->matches, *end = match + schedule->count;

	for (size_t number = 0; number < schedule->rounds && !cluster_time_is_up(run); number++) {
		note_who_is_out(run, rail);
		round.number = (uint32_t)number + 1;
		round.is_bisection = run->pairing.kind == PAIRING_BISECTION && !number;
		for (round.count = 0; match < end && match->round == number; match++)
			if (!is_left_out(rail, match->a) && !is_left_out(rail, match->b))
				round.pair_runs[round.count++] =
					(struct pair_run){ matrix_find(&rail->matrix, match->a,
								       match->b),
							   .state = PAIR_RUN_GOING };
		run->activity = text_format("%s: round %zu of %zu", rail_name(rail).s, number + 1,
					    schedule->rounds);
		if (run_timed_round(&round))
			break;
	}
	free(round.pair_runs);
}

static int retest(void *context, uint32_t index, uint32_t doubt, size_t retests_left)
{
	struct round *round = context;
	struct cluster_run *run = round->run;
	const struct pair *pair = &round->rail->matrix.pairs[index];

	if (run->coordinator.cause.status)
		return -1;
	cluster_add_pair(run, round->rail, pair->a, pair->b);
	*round->pair_runs = (struct pair_run){ index, .state = PAIR_RUN_GOING };
	round->doubt = doubt;
	run->retests_left = retests_left;
	run->steps += rail_steps(round->rail);
	run->activity = text_format("%s: retesting %.30s with %.30s", rail_name(round->rail).s,
				    run->coordinator.nodes[pair->a].name.s,
				    run->coordinator.nodes[pair->b].name.s);
	if (run_round(round))
		return -1;
	episodes_judge(run, round->rail);
	run->retests++;
	run->retests_left = 0;
	note_who_is_out(run, round->rail);
	return 0;
}

static int run_together(void *context, size_t case_index, struct stream *streams, size_t count)
{
	struct round *round = context;

	return together_run(round->run, round->rail, case_index, streams, count);
}

void cluster_retest(struct cluster_run *run, struct rail *rail)
{
	struct pair_run pair_run;
	struct round round = { run, rail, &pair_run, .count = 1 };
	const struct tester tester = { retest, run_together, &round, run->pairing.concurrency };

	episodes_judge(run, rail);
	note_who_is_out(run, rail);
	for (size_t i = 0; i < rail->cases.count; i++)
		rail->matrix.cases[i].needs_oversubscription =
			rail->cases.each[i].sample.count &&
			rail->cases.each[i].section->limits.each[LIMIT_OVERSUBSCRIPTION].unit;
	blame_with_retests(&rail->matrix, &run->cluster->standards, &tester, &rail->explanation);
}
