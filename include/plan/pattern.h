/*
 * Patterns: who sends to whom in each step. Pure: the same input gives the same flows. They come as
 * a schedule whose matches are flows from `a` to `b`, so a node may be in a round many times.
 */
#pragma once

#include "plan/schedule.h"

enum { PATTERN_PARTNERS_MAX = 16 }; /* what the provider table has verbs make room for */

struct pattern {
	enum pattern_kind kind;
	const uint32_t *order; /* the nodes that take part, with neighbours side by side */
	size_t count;
	struct pairing pairing; /* of the whole job. It gives the seed, and bounds the partners */
};

size_t pattern_least_nodes(enum pattern_kind kind);

/* Whether each node has one flow at a time, so that the way back is a step of its own. */
static inline bool pattern_is_of_pairs(enum pattern_kind kind)
{
	return kind == PATTERN_PAIRS || kind == PATTERN_BISECTION;
}

/* The most flows that a node sends, or receives, in one step. */
size_t pattern_partners(const struct pattern *pattern);

/* Whether that is fewer than the pattern calls for, so that they are a seeded sample. */
bool pattern_is_sampled(const struct pattern *pattern);

void pattern_make(struct schedule *schedule, const struct pattern *pattern);

/* How many steps pattern_make would give. This needs no `order`. */
size_t pattern_steps(const struct pattern *pattern);

/*
 * Latency under load takes turns. In each, a fifth of the nodes are paired to measure, and the rest
 * run one step of the pattern. Each node measures in some turn.
 */
size_t load_turns(size_t nodes);
void load_make(struct schedule *pairs, struct schedule *load, const struct pattern *pattern,
	       size_t turn);

static inline size_t load_least_nodes(enum pattern_kind kind)
{
	return 2 + pattern_least_nodes(kind);
}
