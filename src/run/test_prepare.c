/* The uncounted runs that go before a measurement. */
#include "run/test.h"

static struct run one_message(uint64_t size, bool verify)
{
	return (struct run){ size, 1, .window = 1, .credit = 1, .verify = verify };
}

int test_check_one_atomic(struct test *test)
{
	return test_run(test, one_message(ATOMIC_BYTES, true), false, test_done);
}

static int finish_warmup(struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		const struct flow_sample sent = test_flow_sample(test, end, ALL_RAILS);

		test->warmup_seconds = fmax(test->warmup_seconds, flow_sample_seconds(&sent));
	}
	test->warmup_window = test_both_ways(test).window;
	if (test->measured.first_window) /* the measured run need not open its window again */
		test->measured.first_window = MAX(test->measured.first_window, test->warmup_window);
	return 0;
}

/* An overlap is counted between two samples, which must not fall in a warm-up. */
static int warm_up(struct test *test)
{
	struct run warmup;

	if ((run_warms_up(&test->measured) && !test->step->counts_overlap) ||
	    !plan_warmup(test->spec, &test->measured, &warmup))
		return 0;
	return test_run(test, warmup, false, finish_warmup);
}

/* One message at each size around the usual MTUs, so that a mismatch can be pinned down. */
static int climb_sizes(struct test *test)
{
	static const uint64_t sizes[] = { 256, KIB, 1400, 2 * KIB, 4 * KIB, 8 * KIB };

	for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < test->measured.size; i++)
		if (sizes[i] > MAX(test->largest_worked, test->run.size))
			return test_run(test, one_message(sizes[i], test->measured.verify), false,
					climb_sizes);
	return warm_up(test);
}

int test_prepare(struct test *test)
{
	bool climbs = test->step->most_flows == 1 && !test->has_own_peer && !test->keeps_paths &&
		      !spec_is_paced(test->spec) && !test->spec->gap_ns;

	test->run.size = test->warmup_window = 0;
	test->warmup_seconds = 0;
	return climbs ? climb_sizes(test) : warm_up(test);
}
