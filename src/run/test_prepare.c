/* The uncounted runs that go before a measurement. */
#include "run/test.h"

#define FIRST_WINDOW_BYTES (64 * KIB)
#define QUICK_WINDOW_NS (25 * NS_PER_MS)

static struct run few(const struct run *like, uint64_t size, uint64_t count)
{
	return (struct run){ size, count, .window = count, .credit = MAX(count / 4, 1),
			     .verify = like->verify };
}

int test_check_one_atomic(struct test *test)
{
	return test_run(test, few(&(struct run){ .verify = true }, ATOMIC_BYTES, 1), false,
			test_done);
}

static int warm_up(struct test *test)
{
	struct run warmup;

	return plan_warmup(test->spec, &test->measured, &warmup)
		       ? test_run(test, warmup, false, test_done)
		       : 0;
}

static bool may_be_slow(const struct test *test)
{
	return test->step->most_flows == 1 && !test->has_own_peer && !spec_is_paced(test->spec) &&
	       !test->spec->gap_ns;
}

static stage judge_window;

static int try_window(struct test *test, uint64_t window)
{
	if (window >= test->measured.window)
		return warm_up(test);
	return test_run(test, few(&test->measured, test->measured.size, window), false,
			judge_window);
}

static int judge_window(struct test *test)
{
	uint64_t before_ns = test->tried_window_ns, window = test->run.window;

	test->tried_window_ns = clock_now_ns() - test->run_started_ns;

	/* Four times the bytes in about four times as long: the link is full. */
	if (before_ns > QUICK_WINDOW_NS && test->tried_window_ns > 3 * before_ns) {
		test->measured.window = window;
		test->measured.credit = MAX(window / 4, 1);
	}
	return try_window(test, 4 * window);
}

/*
 * A timed run ends only when its window has drained, and the default one would take a slow link
 * many seconds. So the window grows from a small one, while that is quick or gains speed.
 */
static int fit_window(struct test *test)
{
	const struct spec *spec = test->spec;

	if (!may_be_slow(test) || spec->test != TEST_BW || spec->warmup.given || spec->window ||
	    spec->batch || spec->signal_every)
		return warm_up(test);
	test->tried_window_ns = 0;
	return try_window(test, MAX(FIRST_WINDOW_BYTES / MAX(test->measured.size, 1), 2));
}

/* One message at each size around the usual MTUs, so that a mismatch can be pinned down. */
static int climb_sizes(struct test *test)
{
	static const uint64_t sizes[] = { 256, KIB, 1400, 2 * KIB, 4 * KIB, 8 * KIB };

	for (size_t i = 0; i < COUNT_OF(sizes) && sizes[i] < test->measured.size; i++)
		if (sizes[i] > MAX(test->largest_worked, test->run.size))
			return test_run(test, few(&test->measured, sizes[i], 1), false,
					climb_sizes);
	return fit_window(test);
}

int test_prepare(struct test *test)
{
	test->run.size = 0;
	return may_be_slow(test) && !test->keeps_paths ? climb_sizes(test) : fit_window(test);
}
