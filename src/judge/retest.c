/* Judging, blaming and retesting by turns, within a budget of retests. */
#include "judge/blame.h"

enum { LEAST_BUDGET = 256 };

size_t retest_budget(size_t nodes)
{
	return MAX(nodes, LEAST_BUDGET);
}

struct retesting {
	struct pair_matrix *matrix;
	const struct standards *standards;
	retester *retest;
	void *context;
	size_t budget;
};

static void run_retests(struct retesting *retesting, const struct explanation *explanation)
{
	struct pair_matrix *matrix = retesting->matrix;

	for (size_t i = 0; i < explanation->retest_count && retesting->budget; i++) {
		const struct retest *wanted = &explanation->retests[i];
		uint32_t index = matrix_add(matrix, wanted->a, wanted->b);

		if (matrix->pairs[index].retests && index != wanted->doubt)
			continue; /* two suspects asked for it */
		if (retesting->retest(retesting->context, index, wanted->doubt,
				      MIN(explanation->retest_count - i, retesting->budget))) {
			retesting->budget = 0;
		} else {
			retesting->budget--;
			matrix->pairs[index].retests++;
		}
		judge_pair(matrix, index, retesting->standards);
	}
}

void blame_with_retests(struct pair_matrix *matrix, const struct standards *standards,
			retester *retest, void *context, struct explanation *explanation)
{
	struct retesting retesting = { matrix, standards, retest, context,
				       retest_budget(matrix->nodes) };

	for (;;) {
		/* Again each time, for a fleet whose first figures come from its retests. */
		judge_fleet(matrix, standards);
		blame(matrix, explanation);
		if (!explanation->retest_count || !retesting.budget)
			return;
		run_retests(&retesting, explanation);
		explanation_close(explanation);
	}
}
