/* From the pairs that were slow together in the sweep, to a guess at whose uplink they shared. */
#include "judge/contention.h"

#include <stdlib.h>

/* A pair that crosses a full uplink is often good all the same, as when it goes the other way. */
enum { SLOW_WEIGHT = 6, GOOD_WEIGHT = -1 };

struct candidate {
	int gain; /* in the weight of the pairs across, were it to join the group */
	bool has_slow_pair;
	bool is_near; /* it shares a slow partner with a member */
};

static bool is_admitted(const struct crowding *crowding, const struct pair *pair)
{
	return pair->round && pair->ran_with_others && pair->state == PAIR_MEASURED &&
	       !pair->is_local && crowding_admits(crowding, pair->a) &&
	       crowding_admits(crowding, pair->b);
}

/* In the sweep, and in no retest since. */
static bool was_slow(const struct crowding *crowding, uint32_t index, enum way way)
{
	const struct pair *pair = &crowding->matrix->pairs[index];
	const struct first_bad *first =
		&matrix_figure(crowding->matrix, index, crowding->case_index, way)->first_bad;

	return is_admitted(crowding, pair) && first->marks && !first->was_alone &&
	       !(pair->retests && pair->flaws);
}

static bool was_slow_either_way(const struct crowding *crowding, uint32_t index)
{
	return was_slow(crowding, index, FORTH) || was_slow(crowding, index, BACK);
}

/* A good pair counts only beside a slow one. That may be alone, as shares of a link are uneven. */
static void weigh_pairs(struct crowding *crowding)
{
	const struct pair_matrix *matrix = crowding->matrix;
	bool *has_slow_pair = allocate(matrix->count + 1, sizeof(bool)); /* for each round */

	for (uint32_t i = 0; i < matrix->count; i++)
		has_slow_pair[matrix->pairs[i].round] |= was_slow_either_way(crowding, i);
	for (uint32_t i = 0; i < matrix->count; i++)
		if (is_admitted(crowding, &matrix->pairs[i]) &&
		    has_slow_pair[matrix->pairs[i].round])
			crowding->weights[i] =
				was_slow_either_way(crowding, i) ? SLOW_WEIGHT : GOOD_WEIGHT;
	free(has_slow_pair);
}

static double median_alone(const struct crowding *crowding)
{
	const struct pair_matrix *matrix = crowding->matrix;
	double *values = allocate(matrix->count * WAYS, sizeof(*values));
	size_t count = 0;

	for (uint32_t i = 0; i < matrix->count; i++)
		for (enum way way = FORTH; way < WAYS; way++)
			if (crowding->weights[i] > 0 && matrix->pairs[i].retests &&
			    was_slow(crowding, i, way))
				values[count++] =
					matrix_figure(matrix, i, crowding->case_index, way)->value;

	double median = median_of(values, count);

	free(values);
	return median;
}

void crowding_open(struct crowding *crowding, const struct pair_matrix *matrix,
		   const struct explanation *explanation, size_t case_index)
{
	*crowding = (struct crowding){ matrix, explanation, case_index,
				       .weights = allocate(matrix->count, sizeof(int8_t)) };
	weigh_pairs(crowding);
	crowding->alone = median_alone(crowding);
}

void crowding_close(struct crowding *crowding)
{
	free(crowding->weights);
}

static void mark_slow_partners(const struct crowding *crowding, struct candidate *candidates,
			       uint32_t node)
{
	const struct pair_matrix *matrix = crowding->matrix;

	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i))
		candidates[pair_partner(&matrix->pairs[i], node)].is_near |=
			crowding->weights[i] > 0;
}

static void join(const struct crowding *crowding, struct candidate *candidates, uint32_t node)
{
	const struct pair_matrix *matrix = crowding->matrix;

	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i)) {
		uint32_t partner = pair_partner(&matrix->pairs[i], node);

		candidates[partner].gain -= 2 * crowding->weights[i];
		if (crowding->weights[i] > 0)
			mark_slow_partners(crowding, candidates, partner);
	}
}

static int merit(const struct candidate *candidate)
{
	return 2 * candidate->gain + candidate->is_near;
}

static uint32_t best_candidate(const struct candidate *candidates, const bool *is_member,
			       size_t nodes)
{
	uint32_t best = NOBODY;

	for (uint32_t node = 0; node < nodes; node++)
		if (!is_member[node] && candidates[node].has_slow_pair &&
		    candidates[node].gain > 0 &&
		    (best == NOBODY || merit(&candidates[node]) > merit(&candidates[best])))
			best = node;
	return best;
}

/* A maximum cut, found greedily. */
void crowding_find_group(const struct crowding *crowding, bool *is_member)
{
	const struct pair_matrix *matrix = crowding->matrix;
	struct candidate *candidates = allocate(matrix->nodes, sizeof(*candidates));
	uint32_t node;

	for (uint32_t i = 0; i < matrix->count; i++) {
		struct candidate *a = &candidates[matrix->pairs[i].a];
		struct candidate *b = &candidates[matrix->pairs[i].b];

		a->gain += crowding->weights[i];
		b->gain += crowding->weights[i];
		if (crowding->weights[i] > 0)
			a->has_slow_pair = b->has_slow_pair = true;
	}
	while ((node = best_candidate(candidates, is_member, matrix->nodes)) != NOBODY) {
		is_member[node] = true;
		join(crowding, candidates, node);
	}
	free(candidates);
}

/* Number the branches within which no two nodes are farther apart than `reach`. */
static void number_branches(const struct placement *placement, unsigned reach, uint32_t *branches)
{
	for (uint32_t place = 0, number = 0; place < placement->nodes; place++) {
		uint32_t node = placement->order[place];
		unsigned distance =
			place ? placement_distance(placement, placement->order[place - 1], node)
			      : 1;

		number += distance > reach || distance == DISTANCE_UNKNOWN;
		branches[node] = number;
	}
}

/* Flag the branch whose pairs across weigh the most, if that is more than `least`. Gives the more.
 */
static long flag_heaviest(const struct crowding *crowding, const uint32_t *branches, long least,
			  bool *is_member)
{
	const struct pair_matrix *matrix = crowding->matrix;
	long *weights = allocate(matrix->nodes, sizeof(*weights));
	uint32_t best = 0;

	for (uint32_t i = 0; i < matrix->count; i++) {
		uint32_t a = branches[matrix->pairs[i].a], b = branches[matrix->pairs[i].b];

		weights[a] += a != b ? crowding->weights[i] : 0;
		weights[b] += a != b ? crowding->weights[i] : 0;
	}
	for (uint32_t branch = 1; branch < matrix->nodes; branch++)
		best = weights[branch] > weights[best] ? branch : best;

	long most = weights[best];

	for (uint32_t node = 0; most > least && node < matrix->nodes; node++)
		is_member[node] = branches[node] == best && crowding_admits(crowding, node);
	free(weights);
	return MAX(most, least);
}

bool crowding_take_branch(struct crowding *crowding, bool *is_member)
{
	const struct pair_matrix *matrix = crowding->matrix;
	uint32_t *branches = allocate(matrix->nodes, sizeof(*branches));
	long most = SLOW_WEIGHT; /* one slow pair is no contention */

	for (unsigned reach = 1; matrix->placement->leaves && reach < DISTANCE_NO_PATH; reach++) {
		number_branches(matrix->placement, reach, branches);
		most = flag_heaviest(crowding, branches, most, is_member);
	}
	free(branches);
	if (most == SLOW_WEIGHT)
		return false;
	for (uint32_t i = 0; i < matrix->count; i++)
		if (is_member[matrix->pairs[i].a] != is_member[matrix->pairs[i].b])
			crowding->weights[i] = 0;
	return true;
}
