/* The stages of a test, and what is made of its samples. */
#pragma once

#include "run/step.h"

/* Agree on a path, open it at both ends, and prove that it works. */
stage test_open;

/* Before a meeting: word the test's `stall`, for the case that nothing passes. */
void test_describe_dead_path(struct test *test);

/* Add to the error what is known of its cause, once the test has been recovered. */
void test_explain_failed_open(struct test *test);

/* Read what each end opened. */
void test_take_setups(struct test *test);

/* Say in a request which of that end's kept paths it is for, if the path is kept. */
void test_name_path(const struct test *test, enum end end, json_t *request);

/* Whether an end has left on its provider's own path through shared memory. */
bool test_may_use_shm(const struct test *test, enum end end);

/* Under -d all, name this host's ports in the test's spec. */
stage ports_name_all;

/* Once both ends are open: warn of the active ports that are left out, or fail under -d all. */
stage ports_check_unused;

/* The test's own copy of its spec, to change. */
static inline struct spec *test_fit_spec(struct test *test)
{
	if (!test->fitted) {
		test->fitted = allocate(1, sizeof(*test->fitted));
		*test->fitted = *test->spec;
	}
	test->spec = test->fitted;
	return test->fitted;
}

/* Start a run at both ends, and take its last sample. Only a counted one is metered. */
int test_run(struct test *test, struct run run, bool is_counted, stage *next);

/* During a run: take a sample that ends a period. `next` must end with test_resume. */
int test_sample(struct test *test, stage *next);
stage test_resume;

/* Atomics can complete with the wrong data, so one is always checked. */
stage test_check_one_atomic;

/* The uncounted runs that go before the test's `measured` one. */
stage test_prepare;

/* What an end had sent at its last sample, on one device or on ALL_RAILS. */
struct flow_sample test_flow_sample(const struct test *test, enum end end, size_t rail);

/* The same of both ends and all devices together. Its times mix the two ends' clocks. */
struct flow_sample test_both_ways(const struct test *test);

/* Make a result that says what is being measured, where, and how. `run` may be NULL. */
void account_begin(const struct test *test, const struct run *run, struct result *result);

/* Add the figures of the last sample. */
void account_finish(const struct test *test, const struct run *run, struct result *result);

/* Hold the result against the counters of its devices, at both ends. */
void traffic_check(const struct test *test, struct result *result);

/* Why the traffic may have gone by that device's `carried_by`, and what to do. */
const char *traffic_likely_cause(const struct result *result, enum end end, size_t rail);

/* Add a warning for each thing that may have spoiled the figures. */
void caveats_add(const struct test *test, struct result *result);
