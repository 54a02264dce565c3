/* Judging, blaming and retesting by turns, within a budget of retests. */
#include "judge/blame.h"

enum { LEAST_BUDGET = 256 };

size_t inquiry_budget(size_t nodes)
{
	return MAX(nodes, LEAST_BUDGET);
}

struct inquiry {
	struct logbook *logbook;
	const struct standards *standards;
	retester *retest;
	void *context;
	size_t budget;
};

/* Gives -1 when out of memory. */
static int run_retests(struct inquiry *inquiry, const struct explanation *explanation)
{
	struct logbook *logbook = inquiry->logbook;

	for (size_t i = 0; i < explanation->retest_count && inquiry->budget; i++) {
		const struct retest *wanted = &explanation->retests[i];
		uint32_t index = logbook_enter(logbook, wanted->a, wanted->b);

		if (index == NO_PAIR)
			return -1;
		if (logbook->pairs[index].retests && index != wanted->doubt)
			continue; /* two suspects asked for it */
		if (inquiry->retest(inquiry->context, index, wanted->doubt,
				    MIN(explanation->retest_count - i, inquiry->budget))) {
			inquiry->budget = 0;
		} else {
			inquiry->budget--;
			logbook->pairs[index].retests++;
		}
		judge_pair(logbook, index, inquiry->standards);
	}
	return 0;
}

int inquire(struct logbook *logbook, const struct standards *standards, retester *retest,
	    void *context, struct explanation *explanation)
{
	struct inquiry inquiry = { logbook, standards, retest, context,
				   inquiry_budget(logbook->nodes) };

	for (;;) {
		/* Again each time, for a fleet whose first figures come from its retests. */
		if (judge_fleet(logbook, standards) || blame(logbook, explanation))
			return -1;
		if (!explanation->retest_count || !inquiry.budget)
			return 0;
		int rc = run_retests(&inquiry, explanation);

		explanation_close(explanation);
		if (rc)
			return -1;
	}
}
