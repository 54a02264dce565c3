#include "judge/intermittent.h"

#include <stdlib.h>

#include "judge/contention.h"

#define SIGMAS 4.0	 /* an outlier that is nearer the median than this is the fleet's noise */
#define MOST_CHANCE 0.05 /* that some node of a fleet with no such fault is as often bad */

enum { LEAST_PARTNERS = 3 };

/* The marks of the pair's first bad figures, but for those that are noise. */
static unsigned telling_marks(const struct pair_matrix *matrix, uint32_t index)
{
	unsigned marks = 0;

	for (size_t i = 0; i < matrix->case_count * WAYS; i++) {
		const struct case_stats *stats = &matrix->cases[i / WAYS];
		const struct figure *figure = matrix_figure(matrix, index, i / WAYS, i % WAYS);
		struct first_bad first = figure->first_bad;

		if (!marks_are_bad(first.marks))
			continue;
		if (first.marks & MARK_LIMIT ||
		    metric_share(stats->metric, first.value, figure->usual) <
			    1 - SIGMAS * stats->scatter)
			marks |= first.marks;
	}
	return marks;
}

/* The lowest of the pair's first bad bandwidths, over what is usual. */
static double first_bad_share(const struct pair_matrix *matrix, uint32_t index)
{
	double share = 1;

	for (size_t i = 0; i < matrix->case_count * WAYS; i++) {
		const struct figure *figure = matrix_figure(matrix, index, i / WAYS, i % WAYS);

		if (matrix->cases[i / WAYS].metric->bound == BOUND_MIN &&
		    marks_are_bad(figure->first_bad.marks))
			share = fmin(share, figure->first_bad.value / figure->usual);
	}
	return share;
}

static bool has_recovered(const struct pair_matrix *matrix, const struct explanation *explanation,
			  uint32_t index)
{
	const struct pair *pair = &matrix->pairs[index];

	if (!pair->was_bad || pair->flaws || !pair->retests ||
	    explanation_names(explanation, pair->a) || explanation_names(explanation, pair->b))
		return false;
	list_for_each(contention, matrix->contentions)
		if (contention_can_slow(contention, pair, first_bad_share(matrix, index)) &&
		    !pair->was_broken)
			return false;
	return pair->was_broken || telling_marks(matrix, index);
}

/* Pairs that recovered, and that no node has yet been charged with. */
struct recoveries {
	const struct pair_matrix *matrix;
	bool *of_pair;
	size_t *at_node, count;
};

static int earliest_first(const void *left, const void *right, void *pairs)
{
	double a = ((struct pair *)pairs)[*(const uint64_t *)left].first_bad_at_s;
	double b = ((struct pair *)pairs)[*(const uint64_t *)right].first_bad_at_s;

	return (a > b) - (a < b);
}

bool intermittent_missed_in(const struct intermittent *found, const struct pair_matrix *matrix,
			    size_t case_index)
{
	list_for_each(index, found->pairs)
		for (enum way way = FORTH; way < WAYS; way++)
			if ((matrix_figure(matrix, *index, case_index, way)->first_bad.marks &
			     (MARK_LIMIT | MARK_STARVED)) == MARK_LIMIT)
				return true;
	return false;
}

static struct intermittent charge(struct recoveries *recoveries, uint32_t node)
{
	const struct pair_matrix *matrix = recoveries->matrix;
	struct intermittent found = { .node = node };

	LIST_OPEN(found.pairs);
	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i)) {
		found.measured += matrix->pairs[i].state != PAIR_UNTESTED;
		if (!recoveries->of_pair[i])
			continue;
		*LIST_ADD(found.pairs) = i;
		found.missed_limit |= telling_marks(matrix, i) & MARK_LIMIT;
		recoveries->of_pair[i] = false;
		recoveries->at_node[matrix->pairs[i].a]--;
		recoveries->at_node[matrix->pairs[i].b]--;
		recoveries->count--;
	}
	qsort_r(found.pairs.each, found.pairs.count, sizeof(uint64_t), earliest_first,
		matrix->pairs);
	return found;
}

static uint32_t most_often_bad(const struct recoveries *recoveries)
{
	uint32_t worst = 0;

	for (uint32_t node = 1; node < recoveries->matrix->nodes; node++)
		if (recoveries->at_node[node] > recoveries->at_node[worst])
			worst = node;
	return recoveries->at_node[worst] >= LEAST_PARTNERS ? worst : NOBODY;
}

/* An upper bound on the chance of as many bad pairs, if any pair is bad at this rate. */
static double chance_of(const struct intermittent *node, double rate)
{
	double chance = 1;

	for (size_t i = 0; i < node->pairs.count; i++)
		chance *= rate * (double)(node->measured - i) / (double)(i + 1);
	return chance;
}

static void drop_chance(struct intermittents *found, size_t nodes, double rate)
{
	size_t kept = 0;

	list_for_each(node, *found) {
		if ((double)nodes * chance_of(node, rate) <= MOST_CHANCE)
			found->each[kept++] = *node;
		else
			free(node->pairs.each);
	}
	found->count = kept;
}

struct intermittents intermittents_find(const struct pair_matrix *matrix,
					const struct explanation *explanation)
{
	struct recoveries recoveries = { matrix, allocate(matrix->count, sizeof(bool)),
					 .at_node = allocate(matrix->nodes, sizeof(size_t)) };
	struct intermittents found = { 0 };

	for (uint32_t i = 0; i < matrix->count; i++) {
		recoveries.of_pair[i] = has_recovered(matrix, explanation, i);
		recoveries.at_node[matrix->pairs[i].a] += recoveries.of_pair[i];
		recoveries.at_node[matrix->pairs[i].b] += recoveries.of_pair[i];
		recoveries.count += recoveries.of_pair[i];
	}
	size_t all = recoveries.count;

	for (uint32_t node; (node = most_often_bad(&recoveries)) != NOBODY;)
		*LIST_ADD(found) = charge(&recoveries, node);

	/* What over a quarter of the nodes show is the fleet's own state, and not their fault. */
	size_t background = 4 * found.count > matrix->nodes ? all : recoveries.count;

	drop_chance(&found, matrix->nodes, (double)background / (double)matrix->count);
	free(recoveries.of_pair);
	free(recoveries.at_node);
	return found;
}

void intermittents_free(struct intermittents *found)
{
	list_for_each(node, *found)
		free(node->pairs.each);
	free(found->each);
	*found = (struct intermittents){ 0 };
}
