/* Judging, blaming and retesting by turns, within a budget of retests. */
#include "judge/contention.h"

enum { LEAST_BUDGET = 256 };

size_t retest_budget(size_t nodes)
{
	return MAX(nodes, LEAST_BUDGET);
}

struct retesting {
	struct pair_matrix *matrix;
	const struct standards *standards;
	const struct tester *tester;
	size_t budget;
};

static void run_retests(struct retesting *retesting, const struct explanation *explanation)
{
	const struct tester *tester = retesting->tester;
	struct pair_matrix *matrix = retesting->matrix;

	for (size_t i = 0; i < explanation->retest_count && retesting->budget; i++) {
		const struct retest *wanted = &explanation->retests[i];
		uint32_t index = matrix_add(matrix, wanted->a, wanted->b);

		if (matrix->pairs[index].retests && index != wanted->doubt)
			continue; /* two suspects asked for it */
		matrix->pairs[index].was_retested_broken = matrix->pairs[index].was_broken;
		if (tester->retest(tester->context, index, wanted->doubt,
				   MIN(explanation->retest_count - i, retesting->budget))) {
			retesting->budget = 0;
		} else {
			retesting->budget--;
			matrix->pairs[index].retests++;
		}
		judge_pair(matrix, index, retesting->standards);
	}
}

static void settle(struct retesting retesting, struct explanation *explanation)
{
	for (;;) {
		/* Again each time, for a fleet whose first figures come from its retests. */
		judge_fleet(retesting.matrix, retesting.standards);
		blame(retesting.matrix, explanation);
		if (!explanation->retest_count || !retesting.budget)
			return;
		run_retests(&retesting, explanation);
		explanation_close(explanation);
	}
}

void blame_with_retests(struct pair_matrix *matrix, const struct standards *standards,
			const struct tester *tester, struct explanation *explanation)
{
	const struct retesting retesting = { matrix, standards, tester,
					     retest_budget(matrix->nodes) };

	settle(retesting, explanation);
	contention_search(matrix, explanation, tester);
	if (!contention_explain_pairs(matrix))
		return;
	/* The contended pairs used up the retests, and may have hidden a fault. */
	explanation_close(explanation);
	settle(retesting, explanation);
}
