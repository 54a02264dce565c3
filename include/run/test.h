/* The stages of a test, and what is made of its samples. */
#pragma once

#include "run/step.h"

/* Agree on a path, open it at both ends, and prove that it works. */
stage trial_open;

/* Add to the error what is known of its cause, once the test has been recovered. */
void trial_explain_failed_open(struct trial *trial);

/* Read what each end opened. */
void trial_take_setups(struct trial *trial);

/* Under -d all, name this host's ports in the test's spec. */
stage ports_name_all;

/* Once both ends are open: warn of the active ports that are left out, or fail under -d all. */
stage ports_check_unused;

/* The test's own copy of its spec, to change. */
static inline struct spec *trial_fit_spec(struct trial *trial)
{
	if (!trial->fitted) {
		trial->fitted = allocate(1, sizeof(*trial->fitted));
		*trial->fitted = *trial->spec;
	}
	trial->spec = trial->fitted;
	return trial->fitted;
}

/* Run a pass at both ends, and take its last sample. Only a counted one is metered. */
int trial_run(struct trial *trial, struct pass pass, bool is_counted, stage *next);

/* While a pass runs: take a sample that ends a period. `next` must end with trial_resume. */
int trial_sample(struct trial *trial, stage *next);
stage trial_resume;

/* Atomics can complete with the wrong data, so one is always checked. */
stage trial_check_one_atomic;

/* The uncounted passes that go before the test's `measured` one. They may narrow its window. */
stage trial_prepare;

/* What an end had sent at its last sample, on one device or on ALL_RAILS. */
struct reading trial_reading(const struct trial *trial, enum end end, size_t rail);

/* Make a result that says what is being measured, where, and how. `pass` may be NULL. */
void account_begin(const struct trial *trial, const struct pass *pass, struct result *result);

/* Add the figures of the last sample. */
void account_finish(const struct trial *trial, const struct pass *pass, struct result *result);

/* Add a warning for each thing that may have spoiled the figures. */
void caveats_add(const struct trial *trial, struct result *result);

/* The periods of a pass under --interval. */
struct intervals {
	uint64_t started_ns, closed_at_ns;
	struct reading readings[ENDS];
};

/* End a period at the last sample, and add it to the result. */
const struct part *intervals_close(struct intervals *intervals, const struct trial *trial,
				   struct result *result);
