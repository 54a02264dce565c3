/*
 * Running pairs. In a round, all pairs take each step together, so that one pair's latency is
 * never measured under another's stream.
 */
#include "cluster/sweep.h"

#include <stdlib.h>

#include "base/clock.h"
#include "cluster/history.h"
#include "judge/limits.h"
#include "judge/repeats.h"
#include "run/measure.h"

/*
 * A node that has never got through costs every round a timeout, so it sits out the rest of the
 * sweep after a few strikes. Failing with a partner that works is the clearer sign.
 */
enum { STRIKES_MAX = 9, CLEAR_STRIKES = 3, WARNINGS_MAX = 8 };

struct bout {
	uint32_t index; /* of the pair */
	enum { BOUT_GOING, BOUT_BROKEN, BOUT_VOID } state;
	struct results runs; /* of the step in hand */
};

struct round {
	struct campaign *campaign;
	struct rail *rail;
	struct bout *bouts;
	size_t count;
	uint32_t doubt; /* NO_PAIR in the sweep */
	bool is_bisection;
	double measuring_s; /* summed over the pairs */

	/* The step in hand. */
	size_t probe;
	enum way way;
	size_t *running; /* for each of its tests, a place in `bouts` */
};

static void note_who_is_out(const struct campaign *campaign, struct rail *rail)
{
	for (size_t rank = 0; rank < rail->logbook.nodes; rank++)
		rail->logbook.is_out[rank] =
			rail->berths[rank].lack ||
			campaign->coordinator.nodes[rank].presence != NODE_PRESENT;
}

static void find_roles(const struct round *round, const struct bout *bout, uint32_t *client,
		       uint32_t *server)
{
	const struct pair *pair = &round->rail->logbook.pairs[bout->index];

	*client = exercise_client(&round->rail->exercises.each[round->probe], pair, round->way);
	*server = pair_partner(pair, *client);
}

static void take_setup(struct berth *berth, const struct setup *setup)
{
	if (!*berth->setup.host && *setup->host)
		record_copy(&setup_record, &berth->setup, setup);
}

static struct figure figure_of(const struct result *result)
{
	struct figure figure = { (float)result_headline_value(result),
				 .marks = result_exit_status(result) ? MARK_LIMIT : 0 };

	for (enum metric_id id = METRIC_MIN; id <= METRIC_MAX; id++)
		figure.latency[id - METRIC_MIN] = (float)metric_value(&metrics[id], result, NULL);
	return figure;
}

static void add_to_exercise(struct round *round, const struct result *result,
			    const struct figure *figure)
{
	struct exercise *exercise = &round->rail->exercises.each[round->probe];

	if (!exercise->sample.count)
		results_add(&exercise->sample, result);
	exercise->iterations += result->figures.total.iterations;
	exercise->seconds += result->figures.total.seconds;
	round->measuring_s += result->figures.total.seconds;
	exercise->spans_hosts |= result->same_host != YES;
	list_for_each(warning, result->warnings)
		if (exercise->warnings.count < WARNINGS_MAX)
			set_add(&exercise->warnings, *warning);
	exercise->misses += round->is_bisection && figure->marks;
	if (round->is_bisection && result->test == TEST_BW) {
		exercise->totals[round->way] += figure->value;
		exercise->crossings[round->way]++;
	}
}

static void take_figure(struct round *round, const struct bout *bout, const struct result *result)
{
	struct rail *rail = round->rail;
	struct figure figure = figure_of(result);

	judge_take(&rail->logbook, bout->index, round->probe, round->way, &figure, round->doubt);
	logbook_figure(&rail->logbook, bout->index, round->probe, round->way)->baseline =
		past_figure(rail->baseline, &rail->logbook.pairs[bout->index], round->probe,
			    round->way);
	add_to_exercise(round, result, &figure);
	if (round->doubt != NO_PAIR)
		rail_keep_result(rail, bout->index, round->probe, round->way, result, false);
}

static void take_failure(struct round *round, struct bout *bout, const struct result *result)
{
	struct pair *pair = &round->rail->logbook.pairs[bout->index];

	if (!pair->is_corrupt) /* which no later failure may hide */
		rail_keep_result(round->rail, bout->index, round->probe, round->way, result, true);
	pair->is_corrupt |= result->corrupt > 0;
	bout->state = BOUT_BROKEN;
}

static bool is_attended(const struct round *round, const struct bout *bout)
{
	const struct pair *pair = &round->rail->logbook.pairs[bout->index];
	const struct node *nodes = round->campaign->coordinator.nodes;

	return nodes[pair->a].presence == NODE_PRESENT && nodes[pair->b].presence == NODE_PRESENT;
}

/* A failure says nothing of the fabric if an end was lost meanwhile. */
static void take_runs(struct round *round, struct bout *bout)
{
	const struct section *section = round->rail->exercises.each[round->probe].section;
	struct result merged, *result = bout->runs.each;
	uint32_t client, server;

	if (bout->runs.count > 1) {
		repeats_merge(&merged, &bout->runs, 0, NULL);
		result_clear(result);
		*result = merged;
	}
	limits_judge(&section->limits, result);
	find_roles(round, bout, &client, &server);
	take_setup(&round->rail->berths[client], &result->ends[CLIENT]);
	take_setup(&round->rail->berths[server], &result->ends[SERVER]);
	if (result_is_whole(result) && result_headline_value(result) > 0)
		take_figure(round, bout, result);
	else if (is_attended(round, bout) || result->corrupt > 0)
		take_failure(round, bout, result);
	else
		bout->state = BOUT_VOID;
}

static int keep_run(void *context, size_t test, struct result *result, struct error *err)
{
	struct round *round = context;

	(void)err;
	*LIST_ADD(round->bouts[round->running[test]].runs) = *result;
	record_init(&result_record, result);
	return 0;
}

/* Each pair that is still going, and has not failed an earlier repeat, runs the test case once. */
static void run_once(struct round *round)
{
	struct coordinator *coordinator = &round->campaign->coordinator;
	uint32_t client, server;
	struct step step;

	step_open(&step, coordinator, round->count);
	for (size_t i = 0; i < round->count; i++) {
		const struct bout *bout = &round->bouts[i];

		if (bout->state != BOUT_GOING ||
		    (bout->runs.count && !result_is_whole(&bout->runs.each[bout->runs.count - 1])))
			continue;
		find_roles(round, bout, &client, &server);
		round->running[step.count] = i;
		step_add(&step, &coordinator->nodes[client], &coordinator->nodes[server],
			 round->rail->exercises.each[round->probe].spec)
			->keeps_paths = round->doubt == NO_PAIR;
	}
	step_measure(&step, &(struct observer){ keep_run, .context = round });
	step_close(&step);
}

static int run_step(struct round *round)
{
	const struct error *cause = &round->campaign->coordinator.cause;
	const struct section *section = round->rail->exercises.each[round->probe].section;

	round->running = allocate(round->count, sizeof(*round->running));
	for (uint64_t i = 0; i < section->repeat && !cause->status; i++)
		run_once(round);
	for (struct bout *bout = round->bouts; bout < round->bouts + round->count; bout++) {
		if (bout->runs.count && !cause->status)
			take_runs(round, bout);
		results_free(&bout->runs);
	}
	free(round->running);
	return cause->status ? -1 : 0;
}

static void close_bout(struct round *round, const struct bout *bout)
{
	struct pair *pair = &round->rail->logbook.pairs[bout->index];
	struct berth *a = &round->rail->berths[pair->a], *b = &round->rail->berths[pair->b];

	if (bout->state == BOUT_VOID)
		return;
	pair->had_company |= round->count > 1;
	pair->is_inherited = false;
	pair->state = bout->state == BOUT_BROKEN ? PAIR_BROKEN : PAIR_MEASURED;
	if (pair->state == PAIR_MEASURED) {
		a->has_worked = b->has_worked = true;
	} else {
		a->strikes += b->has_worked ? CLEAR_STRIKES : 1;
		b->strikes += a->has_worked ? CLEAR_STRIKES : 1;
	}
}

static int run_round(struct round *round)
{
	struct campaign *campaign = round->campaign;
	const struct rail *rail = round->rail;

	for (round->probe = 0; round->probe < rail->exercises.count; round->probe++) {
		size_t ways = section_ways(rail->exercises.each[round->probe].section);

		for (round->way = FORTH; round->way < ways; round->way++) {
			uint64_t start_ns = clock_now_ns();

			if (run_step(round))
				return -1;
			campaign->steps_done++;
			campaign->stepping_ns += clock_now_ns() - start_ns;
		}
	}
	for (size_t i = 0; i < round->count; i++)
		close_bout(round, &round->bouts[i]);
	return 0;
}

static int run_timed_round(struct round *round)
{
	uint64_t start_ns = clock_now_ns();

	round->measuring_s = 0;
	if (run_round(round))
		return -1;
	*LIST_ADD(round->campaign->rounds) =
		(struct round_time){ (double)round->count,
				     (double)(clock_now_ns() - start_ns) / 1e9,
				     round->measuring_s / (double)MAX(round->count, 1) };
	return 0;
}

static bool sits_out(const struct rail *rail, uint32_t rank)
{
	const struct berth *berth = &rail->berths[rank];

	return rail->logbook.is_out[rank] || (!berth->has_worked && berth->strikes >= STRIKES_MAX);
}

void campaign_sweep(struct campaign *campaign, struct rail *rail)
{
	const struct schedule *schedule = &rail->schedule;
	struct round round = { campaign, rail, allocate(rail->logbook.nodes, sizeof(struct bout)),
			       .doubt = NO_PAIR };
	const struct match *match = schedule->matches, *end = match + schedule->count;

	for (size_t number = 0; number < schedule->rounds; number++) {
		note_who_is_out(campaign, rail);
		round.is_bisection = campaign->draw.pairing == PAIRING_BISECTION && !number;
		for (round.count = 0; match < end && match->round == number; match++)
			if (!sits_out(rail, match->a) && !sits_out(rail, match->b))
				round.bouts[round.count++] =
					(struct bout){ logbook_find(&rail->logbook, match->a,
								    match->b),
						       .state = BOUT_GOING };
		campaign->activity = text_format("%s: round %zu of %zu", rail_name(rail).s,
						 number + 1, schedule->rounds);
		if (run_timed_round(&round))
			break;
	}
	free(round.bouts);
}

static int retest(void *context, uint32_t index, uint32_t doubt, size_t retests_left)
{
	struct round *round = context;
	struct campaign *campaign = round->campaign;
	const struct pair *pair = &round->rail->logbook.pairs[index];

	if (campaign->coordinator.cause.status)
		return -1;
	campaign_enter(campaign, round->rail, pair->a, pair->b);
	*round->bouts = (struct bout){ index, .state = BOUT_GOING };
	round->doubt = doubt;
	campaign->retests_left = retests_left;
	campaign->steps += rail_steps(round->rail);
	campaign->activity = text_format("%s: retesting %.30s with %.30s", rail_name(round->rail).s,
					 campaign->coordinator.nodes[pair->a].name.s,
					 campaign->coordinator.nodes[pair->b].name.s);
	if (run_round(round))
		return -1;
	campaign->retests++;
	campaign->retests_left = 0;
	note_who_is_out(campaign, round->rail);
	return 0;
}

int campaign_inquire(struct campaign *campaign, struct rail *rail, struct error *err)
{
	struct bout bout;
	struct round round = { campaign, rail, &bout, .count = 1 };

	note_who_is_out(campaign, rail);
	if (inquire(&rail->logbook, &campaign->cluster->standards, retest, &round,
		    &rail->explanation))
		return error_no_memory(err);
	return 0;
}
