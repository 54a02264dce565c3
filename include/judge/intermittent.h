/* Nodes that were bad with several partners, and good when those pairs were retested. Pure. */
#pragma once

#include "judge/blame.h"

struct intermittent {
	uint32_t node;
	struct counts pairs; /* that were bad, in the order of their times */
	size_t measured;     /* of its pairs */
	bool missed_limit;
};

struct intermittents {
	struct intermittent *each;
	size_t count;
};

/* Whether one of the node's bad figures in this test case missed a limit. */
bool intermittent_missed_in(const struct intermittent *found, const struct pair_matrix *matrix,
			    size_t case_index);

/* Leaves out what a suspect, contention or chance explains. */
struct intermittents intermittents_find(const struct pair_matrix *matrix,
					const struct explanation *explanation);
void intermittents_free(struct intermittents *found);
