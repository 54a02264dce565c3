#include "plan/pattern.h"

#include <stdlib.h>

#include "base/list.h"

enum { LOAD_TURNS = 5 };

size_t pattern_least_nodes(enum pattern_kind kind)
{
	return kind == PATTERN_INCAST ? 3 : 2;
}

static bool has_many_partners(enum pattern_kind kind)
{
	return kind == PATTERN_INCAST || kind == PATTERN_ALLTOALL;
}

size_t pattern_partners(const struct pattern *pattern)
{
	size_t most = MIN(pattern->count - 1, PATTERN_PARTNERS_MAX);

	if (!has_many_partners(pattern->kind))
		return 1;
	return pattern->pairing.kind == PAIRING_RANDOM ? MIN(most, pattern->pairing.partners)
						       : most;
}

bool pattern_is_sampled(const struct pattern *pattern)
{
	return has_many_partners(pattern->kind) && pattern_partners(pattern) < pattern->count - 1;
}

size_t pattern_steps(const struct pattern *pattern)
{
	if (pattern->kind == PATTERN_PAIRS)
		return schedule_size(&pattern->pairing).rounds;
	if (pattern->kind == PATTERN_BISECTION)
		return 1 + pattern->count % 2;
	return pattern->kind == PATTERN_INCAST ? pattern->count : 1;
}

static void add_flow(struct schedule *schedule, uint32_t from, uint32_t to, size_t step)
{
	schedule->matches =
		list_make_room(schedule->matches, schedule->count, sizeof(struct match));
	schedule->matches[schedule->count++] = (struct match){ from, to, (uint32_t)step };
	schedule->rounds = step + 1;
}

/* The job's own rounds, less the pairs of a node that takes no part. */
static void make_pairs(struct schedule *schedule, const struct pattern *pattern)
{
	bool *takes_part = allocate(pattern->pairing.nodes, sizeof(*takes_part));
	struct schedule all;

	for (size_t i = 0; i < pattern->count; i++)
		takes_part[pattern->order[i]] = true;
	schedule_make(&all, &pattern->pairing);
	for (const struct match *pair = all.matches; pair < all.matches + all.count; pair++)
		if (takes_part[pair->a] && takes_part[pair->b])
			add_flow(schedule, pair->a, pair->b, pair->round);
	schedule_close(&all);
	free(takes_part);
}

/* An odd fleet has a second step, in which the node that was idle takes another's place. */
static void make_bisection(struct schedule *schedule, const struct pattern *pattern)
{
	size_t half = pattern->count / 2;

	for (size_t step = 0; step < pattern_steps(pattern); step++)
		for (size_t i = 0; i < half; i++)
			add_flow(schedule, pattern->order[i],
				 pattern->order[half + step + (i + pattern->pairing.seed) % half],
				 step);
}

/*
 * Each node receives from those that stand before it in a circle. For a sample the circle is
 * shuffled, so each node still sends and receives as many flows as any other. Every `stride`th node
 * receives, in one step or `in_turn`.
 */
static void make_circle(struct schedule *schedule, const struct pattern *pattern, size_t stride,
			bool in_turn)
{
	uint64_t seed = pattern->pairing.seed;
	size_t count = pattern->count, partners = pattern_partners(pattern);
	uint32_t *places = random_sequence(count, pattern_is_sampled(pattern) ? &seed : NULL);

	for (size_t to = 0; to < count && stride <= count - to; to += stride)
		for (size_t back = 1; back <= partners; back++)
			add_flow(schedule, pattern->order[places[(to + count - back) % count]],
				 pattern->order[places[to]], in_turn ? to : 0);
	free(places);
}

void pattern_make(struct schedule *schedule, const struct pattern *pattern)
{
	*schedule = (struct schedule){ 0 };
	if (pattern->kind == PATTERN_PAIRS)
		make_pairs(schedule, pattern);
	else if (pattern->kind == PATTERN_BISECTION)
		make_bisection(schedule, pattern);
	else
		make_circle(schedule, pattern, 1, pattern->kind == PATTERN_INCAST);
}

/* An odd fleet's last node has a turn of its own. */
size_t load_turns(size_t nodes)
{
	return MIN(nodes / 2, LOAD_TURNS) + nodes % 2;
}

/* A load keeps all its nodes busy at once, so a large incast has many receivers. */
static void make_load(struct schedule *load, const struct pattern *pattern)
{
	if (pattern->kind == PATTERN_INCAST) {
		*load = (struct schedule){ 0 };
		make_circle(load, pattern, pattern_partners(pattern) + 1, false);
		return;
	}
	pattern_make(load, pattern);
	while (load->matches[load->count - 1].round)
		load->count--;
	load->rounds = 1;
}

void load_make(struct schedule *pairs, struct schedule *load, const struct pattern *pattern,
	       size_t turn)
{
	size_t half = pattern->count / 2, stride = MIN(half, LOAD_TURNS);
	bool *measures = allocate(pattern->count, sizeof(*measures));
	uint32_t *others = allocate(pattern->count, sizeof(*others));
	struct pattern rest = { pattern->kind, others, .pairing = pattern->pairing };

	*pairs = (struct schedule){ 0 };
	for (size_t i = turn % stride; i < (turn < stride ? half : 1); i += stride) {
		size_t partner = turn < stride ? i + half : 2 * half;

		add_flow(pairs, pattern->order[i], pattern->order[partner], 0);
		measures[i] = measures[partner] = true;
	}
	for (size_t i = 0; i < pattern->count; i++)
		if (!measures[i])
			others[rest.count++] = pattern->order[i];
	make_load(load, &rest);
	free(measures);
	free(others);
}
