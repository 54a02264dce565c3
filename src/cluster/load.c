/* Latency under load: some pairs measure on a quiet fabric, and again while the rest stream. */
#include <stdlib.h>

#include "cluster/pattern_case.h"

enum { P99_ROUND_TRIPS = 100 };

struct turn {
	const struct pattern_run *pattern_run;
	struct flows pairs, load;
	struct results quiet, loaded;
};

static bool is_too_short(const struct results *results)
{
	list_for_each(result, *results)
		if (result->figures.total.iterations < P99_ROUND_TRIPS)
			return true;
	return false;
}

/* If the section's time holds too few round trips for a p99, they are counted instead. */
static struct results measure_latency(const struct turn *turn, enum purpose purpose)
{
	struct spec counted = *turn->pattern_run->test->spec;
	struct staging staging = { 0 };

	if (pattern_run_flows(turn->pattern_run, turn->pairs, purpose, &staging) ||
	    !is_too_short(&staging.results))
		return staging.results;
	counted.duration_ns = 0;
	counted.iterations = P99_ROUND_TRIPS;
	results_free(&staging.results);
	staging.spec = &counted;
	pattern_run_flows(turn->pattern_run, turn->pairs, purpose, &staging);
	return staging.results;
}

static void measure_loaded(void *context)
{
	struct turn *turn = context;

	turn->loaded = measure_latency(turn, PURPOSE_VARY);
}

/* The result has the lightest load that any turn carried. */
static int measure_turn(struct turn *turn)
{
	const struct pattern_run *pattern_run = turn->pattern_run;
	struct result *summary = pattern_run->result;
	struct pattern rest = pattern_run->pattern;

	turn->quiet = measure_latency(turn, PURPOSE_SCREEN);
	if (summary->status != RESULT_OK)
		return -1;
	rest.count -= 2 * turn->pairs.count;

	struct spec stream = section_load_spec(pattern_run->test->section, pattern_run->test->spec,
					       pattern_partners(&rest));
	struct staging load = { &stream, measure_loaded, .context = turn };
	int rc = pattern_run_flows(pattern_run, turn->load, PURPOSE_VARY, &load);

	summary->load_bytes_per_s = fmin(summary->load_bytes_per_s, load.total);
	if (pattern_is_sampled(&rest))
		summary->partners = (double)pattern_partners(&rest);
	results_free(&load.results);
	return rc;
}

/*
 * The pairs' statistics are averaged, so one that is slowed much shows, and noise in one does not.
 */
static void add_latency(struct latency *all, const struct latency *pair, double pairs)
{
	all->min = fmin(all->min, pair->min);
	all->max = fmax(all->max, pair->max);
	all->mean = known_or(all->mean, 0) * (1 - 1 / pairs) + pair->mean / pairs;
	all->stdev = known_or(all->stdev, 0) * (1 - 1 / pairs) + pair->stdev / pairs;
	all->p50 = known_or(all->p50, 0) * (1 - 1 / pairs) + pair->p50 / pairs;
	all->p99 = known_or(all->p99, 0) * (1 - 1 / pairs) + pair->p99 / pairs;
	all->p99_9 = known_or(all->p99_9, 0) * (1 - 1 / pairs) + pair->p99_9 / pairs;
}

static void add_node(const struct turn *turn, size_t pair, uint32_t rank)
{
	struct node_share *share = pattern_add_share(turn->pattern_run, rank);

	share->quiet_p99_us = turn->quiet.each[pair].figures.latency_us.p99;
	share->loaded_p99_us = turn->loaded.each[pair].figures.latency_us.p99;
}

static void add_turn(struct turn *turn)
{
	const struct pattern *pattern = &turn->pattern_run->pattern;
	struct result *summary = turn->pattern_run->result;

	summary->steps = known_or(summary->steps, 0) + 1;
	for (size_t i = 0; i < turn->loaded.count; i++) {
		struct flow pair = turn->pairs.each[i];

		summary->flows = known_or(summary->flows, 0) + 1;
		add_latency(&summary->quiet_latency_us, &turn->quiet.each[i].figures.latency_us,
			    summary->flows);
		add_latency(&summary->figures.latency_us, &turn->loaded.each[i].figures.latency_us,
			    summary->flows);
		if (summary->shares.count + 1 < pattern->count) /* an odd fleet has one twice */
			add_node(turn, i, pair.from);
		add_node(turn, i, pair.to);
		pattern_add_flow(turn->pattern_run, pair, &turn->loaded.each[i]);
	}
	summary->impact.mean = summary->figures.latency_us.mean / summary->quiet_latency_us.mean;
	summary->impact.p99 = summary->figures.latency_us.p99 / summary->quiet_latency_us.p99;
}

int load_measure(const struct pattern_run *pattern_run)
{
	size_t turns = load_turns(pattern_run->pattern.count);
	int rc = 0;

	for (size_t number = 0; !rc && number < turns; number++) {
		pattern_begin_step(pattern_run, number, turns);
		struct turn turn = { .pattern_run = pattern_run };
		struct schedule pairs, load;

		load_make(&pairs, &load, &pattern_run->pattern, number);
		turn.pairs =
			pattern_list_flows(pattern_run, pairs.matches, pairs.matches + pairs.count);
		turn.load =
			pattern_list_flows(pattern_run, load.matches, load.matches + load.count);
		rc = measure_turn(&turn);
		if (!rc)
			add_turn(&turn);
		schedule_close(&pairs);
		schedule_close(&load);
		free(turn.pairs.each);
		free(turn.load.each);
		results_free(&turn.quiet);
		results_free(&turn.loaded);
		pace_end_step(pattern_run->run);
	}
	return rc;
}
