/*
 * In a round, all pairs take each step together, so that one pair's latency is never measured
 * under another's stream.
 */
#include "cluster/sweep.h"

#include <stdlib.h>

#include "cluster/burn_in.h"
#include "cluster/experiment.h"
#include "cluster/pace.h"

/*
 * A node that fails keeps all others waiting for a timeout. One that has never got through is left
 * out of the rest of the sweep after a few failures, of which those with a partner that works count
 * more. In a burn-in, one that stays down is left out for a quarter of the time that it has been
 * down, up to a number of timeouts.
 */
enum { FAILURES_MAX = 9, CLEAR_FAILURE = 3, TRIES_BEFORE_PAUSE = 3, LONGEST_PAUSE_TIMEOUTS = 10 };

/* Its flow is from the end that comes first by leaf. */
struct pair {
	struct flow flow;
	uint32_t rails; /* a bit for each of the swept rails on which it is still going */
};

struct round {
	struct cluster_run *run;
	struct rail *leader;
	LIST(struct pair) pairs;
	bool is_bisection;
	uint64_t start_ns;
	double measuring_s; /* summed over the steps */
};

static struct rail_port *port_of(const struct round *round, size_t rail, uint32_t rank)
{
	return &round->run->rails.each[round->leader->swept.each[rail]].ports[rank];
}

static bool is_left_out(const struct round *round, size_t rail, uint32_t rank)
{
	const struct rail_port *port = port_of(round, rail, rank);

	return port->lack || round->run->coordinator.nodes[rank].presence != NODE_PRESENT ||
	       port->next_try_ns > round->start_ns ||
	       (!port->has_worked && port->failures >= FAILURES_MAX);
}

static void note_failure(const struct round *round, size_t rail, uint32_t rank, uint32_t partner)
{
	struct rail_port *port = port_of(round, rail, rank);
	uint64_t now = clock_now_ns();

	port->failures += port_of(round, rail, partner)->has_worked ? CLEAR_FAILURE : 1;
	if (!port->failed_tries++)
		port->down_since_ns = round->start_ns;
	if (round->run->burn_in && port->failed_tries >= TRIES_BEFORE_PAUSE)
		port->next_try_ns =
			now + MIN((now - port->down_since_ns) / 4,
				  LONGEST_PAUSE_TIMEOUTS * round->run->coordinator.timeout_ns);
}

/* A port that failed last time, or whose traffic goes astray, would spoil a joint test. */
static uint32_t doubtful_rails(const struct round *round, struct flow flow)
{
	uint32_t rails = 0;

	for (size_t rail = 0; rail < round->leader->swept.count; rail++) {
		for (enum side side = SENDER; side < SIDES; side++) {
			const struct rail_port *port = port_of(round, rail, flow_end(flow, side));

			rails |= (uint32_t)(port->failed_tries || port->astray) << rail;
		}
	}
	return rails;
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

/* A pair that fails on a rail sits out the rest of the round there. */
static void take_outcomes(struct round *round, const uint32_t *whole)
{
	size_t going = 0;

	list_for_each(pair, round->pairs) {
		struct flow flow = pair->flow;

		for (size_t rail = 0; rail < round->leader->swept.count; rail++) {
			if (!((pair->rails & ~*whole) >> rail & 1))
				continue;
			note_failure(round, rail, flow.from, flow.to);
			note_failure(round, rail, flow.to, flow.from);
		}
		if (*whole)
			round->pairs.each[going++] = (struct pair){ flow, *whole };
		whole++;
	}
	round->pairs.count = going;
}

/* Returns the mean time that the planned flows in the log from this place on were counted for. */
static double mean_seconds(const struct log *log, size_t first)
{
	double sum = 0, count = 0;

	for (size_t i = first; i < log->observations.count; i++) {
		const struct observation *each = &log->observations.each[i];

		count += each->purpose == PURPOSE_SCREEN;
		sum += each->purpose == PURPOSE_SCREEN && each->value > 0 ? each->seconds : 0;
	}
	return sum / MAX(count, 1);
}

static int run_step(struct round *round, size_t index, enum way way)
{
	struct cluster_run *run = round->run;
	struct test_case *test = &run->tests.each[index];
	size_t count = round->pairs.count, first = run->judge.log.observations.count;
	struct experiment experiment = { index, PURPOSE_SCREEN,
					 .is_brief = test_log_of(run, test)->screens,
					 .parts = allocate(count, sizeof(uint32_t)),
					 .needs_total = has_total(round, test) };
	uint32_t *doubtful = allocate(count, sizeof(*doubtful));
	struct staging staging = { 0 };
	int rc = 0;

	list_for_each(pair, round->pairs) {
		experiment.parts[experiment.flows.count] = pair->rails;
		doubtful[experiment.flows.count] = doubtful_rails(round, pair->flow);
		*LIST_ADD(experiment.flows) = way == FORTH ? pair->flow : flow_turned(pair->flow);
	}
	pace_begin_step(run, test);
	if (count)
		rc = round->leader->swept.count > 1
			     ? experiment_run_joint(run, &experiment, doubtful)
			     : experiment_run(run, &experiment, &staging);
	pace_end_step(run);
	if (experiment.needs_total && staging.total > 0) {
		test->cycle.totals[way] = staging.total;
		test->cycle.crossings[way] = count;
	}
	if (!rc)
		take_outcomes(round, experiment.parts);
	round->measuring_s += mean_seconds(&run->judge.log, first);
	results_free(&staging.results);
	free(experiment.flows.each);
	free(experiment.parts);
	free(doubtful);
	return rc;
}

static void note_success(const struct round *round, const struct pair *pair)
{
	for (size_t rail = 0; rail < round->leader->swept.count; rail++) {
		for (enum side side = SENDER; side < SIDES && pair->rails >> rail & 1; side++) {
			port_of(round, rail, flow_end(pair->flow, side))->failed_tries = 0;
			port_of(round, rail, flow_end(pair->flow, side))->has_worked = true;
		}
	}
}

static int run_round(struct round *round)
{
	struct cluster_run *run = round->run;
	double pairs = (double)round->pairs.count;

	round->measuring_s = 0;
	list_for_each(test, round->leader->steps)
		for (enum way way = FORTH; way < section_ways(run->tests.each[*test].section);
		     way++)
			if (run_step(round, *test, way))
				return -1;
	list_for_each(pair, round->pairs)
		note_success(round, pair);
	*LIST_ADD(run->rounds) =
		(struct round_time){ pairs, (double)(clock_now_ns() - round->start_ns) / 1e9,
				     round->measuring_s };
	return 0;
}

/* The order of the two ends makes a leaf's nodes all send at once. */
static void add_pair(struct round *round, const struct match *match)
{
	const struct placement *placement = &round->leader->placement;
	struct pair pair = { .flow = { match->a, match->b } };

	if (placement_place(placement, match->a) > placement_place(placement, match->b))
		pair.flow = flow_turned(pair.flow);
	for (size_t rail = 0; rail < round->leader->swept.count; rail++)
		if (!is_left_out(round, rail, match->a) && !is_left_out(round, rail, match->b))
			pair.rails |= 1U << rail;
	if (pair.rails)
		*LIST_ADD(round->pairs) = pair;
}

void cluster_sweep(struct cluster_run *run, struct rail *leader)
{
	const struct schedule *schedule = &leader->schedule;
	const struct match *match = schedule->matches, *end = match + schedule->count;
	struct text name =
		leader->swept.count > 1
			? text_format("%s on %zu rails", leader->provider.s, leader->swept.count)
			: rail_name(leader);
	struct round round = { run, .leader = leader };

	for (size_t rail = 0; rail < leader->swept.count; rail++)
		for (uint32_t rank = 0; rank < run->hosts.count; rank++)
			port_of(&round, rail, rank)->failures = 0;
	for (size_t number = 0; number < schedule->rounds && !burn_in_is_over(run); number++) {
		round.is_bisection = run->pairing.kind == PAIRING_BISECTION && !number;
		round.start_ns = clock_now_ns();
		for (round.pairs.count = 0; match < end && match->round == number; match++)
			add_pair(&round, match);
		run->activity =
			text_format("%s: round %zu of %zu", name.s, number + 1, schedule->rounds);
		if (run_round(&round))
			break;
	}
	free(round.pairs.each);
}
