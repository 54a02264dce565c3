/* Finding the groups of nodes whose pairs are good alone, and slow when they run at once. Pure. */
#pragma once

#include "judge/blame.h"

/* Test what the sweep suggests and what a limit asks for. Findings go into the matrix. */
void contention_search(struct pair_matrix *matrix, const struct explanation *explanation,
		       const struct tester *tester);

/* Whether a pair with this share of the median can have been slowed by that contention. */
bool contention_can_slow(const struct contention *contention, const struct pair *pair,
			 double share);

/* Mark the bad pairs that were never retested, and that contention explains. Gives how many. */
size_t contention_explain_pairs(struct pair_matrix *matrix);

/* What the sweep tells of contention in one test case. */
struct crowding {
	const struct pair_matrix *matrix;
	const struct explanation *explanation;
	size_t case_index;
	int8_t *weights; /* for each pair: above 0 if it was slow while others ran */
	double alone;	 /* the median of those pairs when they were retested, or ABSENT */
};

void crowding_open(struct crowding *crowding, const struct pair_matrix *matrix,
		   const struct explanation *explanation, size_t case_index);
void crowding_close(struct crowding *crowding);

/* Flag the group that the most slow pairs, and the fewest good ones, lead out of. */
void crowding_find_group(const struct crowding *crowding, bool *is_member);

/* The same among the topology's branches, if any will do. Its pairs across then weigh nothing. */
bool crowding_take_branch(struct crowding *crowding, bool *is_member);

static inline bool crowding_admits(const struct crowding *crowding, uint32_t node)
{
	return !crowding->matrix->is_out[node] && !explanation_names(crowding->explanation, node);
}
