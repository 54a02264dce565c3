/*
 * In a round, all pairs take each step together, so that one pair's latency is never measured
 * under another's stream.
 */
#include "cluster/sweep.h"

#include <stdlib.h>

#include "cluster/burn_in.h"
#include "cluster/experiment.h"

/*
 * A node that fails keeps all others waiting for a timeout. One that has never got through is left
 * out of the rest of the sweep after a few failures, of which those with a partner that works count
 * more. In a burn-in, one that stays down is left out for a quarter of the time that it has been
 * down, up to a number of timeouts.
 */
enum { FAILURES_MAX = 9, CLEAR_FAILURE = 3, TRIES_BEFORE_PAUSE = 3, LONGEST_PAUSE_TIMEOUTS = 10 };

struct round {
	struct cluster_run *run;
	struct rail *rail;
	struct flows pairs; /* that are still going, from the end that comes first by leaf */
	bool is_bisection;
	uint64_t start_ns;
	double measuring_s; /* summed over the pairs */
};

static bool is_left_out(const struct round *round, uint32_t rank)
{
	const struct rail_port *port = &round->rail->ports[rank];

	return port->lack || round->run->coordinator.nodes[rank].presence != NODE_PRESENT ||
	       port->next_try_ns > clock_now_ns() ||
	       (!port->has_worked && port->failures >= FAILURES_MAX);
}

static void note_failure(const struct round *round, uint32_t rank, uint32_t partner)
{
	struct rail_port *port = &round->rail->ports[rank];
	uint64_t now = clock_now_ns();

	port->failures += round->rail->ports[partner].has_worked ? CLEAR_FAILURE : 1;
	if (!port->failed_tries++)
		port->down_since_ns = round->start_ns;
	if (round->run->burn_in && port->failed_tries >= TRIES_BEFORE_PAUSE)
		port->next_try_ns =
			now + MIN((now - port->down_since_ns) / 4,
				  LONGEST_PAUSE_TIMEOUTS * round->run->coordinator.timeout_ns);
}

/* Exact counts and periods belong to runs that each end by themselves, and those have no total. */
static bool has_total(const struct round *round, const struct test_case *test)
{
	if (!round->is_bisection || test->spec->test != TEST_BW)
		return false;
	if (!test->spec->iterations && !test->spec->interval_ns)
		return true;
	cluster_warn(
		round->run,
		"under iterations or interval the pairs of [%s] do not end together, so they have "
		"no total; pattern = bisection gives one",
		test->section->name);
	return false;
}

/* A pair that fails, or whose traffic takes another device, sits out the rest of the round. */
static void take_results(struct round *round, const struct results *results)
{
	size_t going = 0;

	list_for_each(result, *results) {
		struct flow pair = round->pairs.each[result - results->each];

		if (result_is_whole(result)) {
			round->pairs.each[going++] = pair;
			round->measuring_s += result->figures.total.seconds;
		} else {
			note_failure(round, pair.from, pair.to);
			note_failure(round, pair.to, pair.from);
		}
	}
	round->pairs.count = going;
}

static int run_step(struct round *round, size_t index, enum way way)
{
	struct cluster_run *run = round->run;
	struct test_case *test = &run->tests.each[index];
	struct experiment experiment = { index, PURPOSE_SCREEN,
					 .needs_total = has_total(round, test) };
	uint64_t start_ns = clock_now_ns();
	struct staging staging = { 0 };

	list_for_each(pair, round->pairs)
		*LIST_ADD(experiment.flows) = way == FORTH ? *pair : flow_turned(*pair);

	int rc = round->pairs.count ? experiment_run(run, &experiment, &staging) : 0;

	if (experiment.needs_total && staging.total > 0) {
		test->cycle.totals[way] = staging.total;
		test->cycle.crossings[way] = round->pairs.count;
	}
	if (!rc)
		take_results(round, &staging.results);
	run->steps_done++;
	run->stepping_ns += clock_now_ns() - start_ns;
	results_free(&staging.results);
	free(experiment.flows.each);
	return rc;
}

static int run_round(struct round *round)
{
	struct cluster_run *run = round->run;
	double pairs = (double)round->pairs.count;

	round->start_ns = clock_now_ns();
	round->measuring_s = 0;
	list_for_each(test, round->rail->tests)
		for (enum way way = FORTH; way < section_ways(run->tests.each[*test].section);
		     way++)
			if (run_step(round, *test, way))
				return -1;
	list_for_each(pair, round->pairs) {
		for (enum side side = SENDER; side < SIDES; side++) {
			round->rail->ports[flow_end(*pair, side)].failed_tries = 0;
			round->rail->ports[flow_end(*pair, side)].has_worked = true;
		}
	}
	*LIST_ADD(run->rounds) =
		(struct round_time){ pairs, (double)(clock_now_ns() - round->start_ns) / 1e9,
				     round->measuring_s / MAX(pairs, 1) };
	return 0;
}

void cluster_sweep(struct cluster_run *run, struct rail *rail)
{
	const struct schedule *schedule = &rail->schedule;
	const struct match *match = schedule->matches, *end = match + schedule->count;
	struct round round = { run, .rail = rail };

	for (size_t rank = 0; rank < run->hosts.count; rank++)
		rail->ports[rank].failures = 0;
	for (size_t number = 0; number < schedule->rounds && !burn_in_is_over(run); number++) {
		round.is_bisection = run->pairing.kind == PAIRING_BISECTION && !number;
		for (round.pairs.count = 0; match < end && match->round == number; match++) {
			struct flow pair = { match->a, match->b };
			bool is_in_order = placement_place(&rail->placement, match->a) <
					   placement_place(&rail->placement, match->b);

			/* This makes a leaf's nodes all send at once. */
			if (!is_left_out(&round, match->a) && !is_left_out(&round, match->b))
				*LIST_ADD(round.pairs) = is_in_order ? pair : flow_turned(pair);
		}
		run->activity = text_format("%s: round %zu of %zu", rail_name(rail).s, number + 1,
					    schedule->rounds);
		if (run_round(&round))
			break;
	}
	free(round.pairs.each);
}
