/* Measuring a step's tests: the one driver through which every command gets its results. */
#pragma once

#include "run/test.h"

/* Whoever wants the results as they come. A callback that gives -1 ends the run. */
struct observer {
	/* It borrows the result, and may add to it. `index` is its test's place in the step. */
	int (*result)(void *context, size_t index, struct result *result, struct error *err);

	/* These may be NULL. `result` has no figures yet. `done` runs to 1, or is negative. */
	int (*interval)(void *context, const struct result *result, const struct part *period,
			struct error *err);
	void (*progress)(void *context, const struct result *result, double done);
	void *context;
	bool tells_server; /* each server is sent the periods, and each result as it was left */
};

/*
 * The tests must be of one spec. They are opened and prepared side by side, and each size starts
 * in all of them together. Each gives a result for every size, up to and including the first that
 * fails; one that cannot even start gives one failed result.
 */
void step_measure(struct step *step, const struct observer *observer);
