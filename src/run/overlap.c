#include "run/overlap.h"

#include <stdlib.h>

#include "run/test.h"

#define CREDIT_BYTES MIB /* a count moves once a credit, so this is its resolution */
#define LEAST_PAUSE_NS (5 * NS_PER_MS)

enum { LEAST_CREDITS = 12, LOOKS_IN_A_TIMEOUT = 4 };

/* One test's counts at the two ends of the overlap. */
struct overlap {
	struct sample from[ENDS], to[ENDS];
	uint64_t confirmed;   /* since `from` */
	uint64_t moved_at_ns; /* when a sample last showed that count to have grown */
};

struct run overlap_run(const struct spec *spec, struct run run)
{
	run.count = run.duration_ns = 0;
	if (!run_checks_writes(spec, &run))
		run.credit = CLAMP(CREDIT_BYTES / MAX(run.size, 1), 1, run.credit);
	return run;
}

static int keep_sample(struct test *test)
{
	test_take_samples(test);
	return 0;
}

static int ask_sample(struct test *test)
{
	return test_sample(test, keep_sample);
}

/* A test whose size the path cannot carry has no run. */
static bool is_running(const struct test *test)
{
	return test->is_counted && !test->error.status;
}

static void copy_samples(struct sample to[ENDS], const struct test *test)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&sample_record, &to[end]);
		record_copy(&sample_record, &to[end], &test->samples[end]);
	}
}

static struct flow_sample reading_of(const struct sample *sample, size_t rail)
{
	return rail < sample->readings.count ? sample->readings.each[rail]
					     : (struct flow_sample){ 0 };
}

/* On the slowest of its devices and directions. */
static uint64_t confirmed_since(const struct test *test, const struct sample from[ENDS])
{
	uint64_t least = UINT64_MAX;

	for (enum end end = CLIENT; end < ENDS; end++)
		for (size_t rail = 0; rail < spec_rails(test->spec); rail++)
			if (spec_initiates(test->spec, end == CLIENT))
				least = MIN(least, reading_of(&test->samples[end], rail).confirmed -
							   reading_of(&from[end], rail).confirmed);
	return least;
}

static int fail_for_standing_still(struct test *test)
{
	return error_set(&test->error,
			 "no message of %s got through in %s while the other flows ran; check the "
			 "link, use a smaller size, or raise --timeout",
			 size_text(test->run.size).s,
			 time_text(test->step->coordinator->timeout_ns).s);
}

/* A node's heartbeats show all its flows, devices and directions as one, so one can stall unseen.
 */
static bool can_stall_unseen(const struct step *step)
{
	const struct spec *spec = step->each->spec;

	return step->most_flows > 1 || spec_rails(spec) > 1 || spec->bidirectional;
}

static int resume_if_moving(struct test *test)
{
	struct overlap *own = test->overlap;
	uint64_t confirmed = confirmed_since(test, own->from), now = clock_now_ns();

	if (!is_running(test))
		return 0;
	if (confirmed != own->confirmed)
		own->moved_at_ns = now;
	own->confirmed = confirmed;
	if (can_stall_unseen(test->step) &&
	    now - own->moved_at_ns >= test->step->coordinator->timeout_ns + test->allowance_ns)
		return fail_for_standing_still(test);
	return test_resume(test);
}

static void take_samples(struct step *step)
{
	step_begin(step, ask_sample);
	step_await(step, UINT64_MAX);
	step_begin(step, resume_if_moving);
}

/* Let the flows run until this time, or until none is left. */
static void watch_until(struct step *step, uint64_t until_ns)
{
	uint64_t period_ns = step->coordinator->timeout_ns / LOOKS_IN_A_TIMEOUT;

	while (!step_await(step, MIN(until_ns, clock_now_ns() + period_ns)) &&
	       clock_now_ns() < until_ns)
		if (can_stall_unseen(step))
			take_samples(step);
}

/* Take samples until each flow has had this much confirmed since its `from`, or until the time. */
static void await_messages(struct step *step, uint64_t credits, uint64_t messages,
			   uint64_t until_ns)
{
	for (uint64_t start_ns = clock_now_ns();;) {
		bool any_is_short = false;

		take_samples(step);
		list_for_each(test, *step)
			any_is_short |= is_running(test) &&
					test->overlap->confirmed <
						MAX(messages, credits * test->run.credit);
		uint64_t now = clock_now_ns();

		if (!any_is_short || now >= until_ns)
			return;
		watch_until(step, now + MAX((now - start_ns) / 4, LEAST_PAUSE_NS));
	}
}

static void count_from_here(const struct step *step)
{
	list_for_each(test, *step) {
		copy_samples(test->overlap->from, test);
		test->overlap->confirmed = 0;
	}
}

static int drain(struct test *test)
{
	if (is_running(test))
		test_ask(test, AT_BOTH, message_new("drain"));
	return 0;
}

void overlap_measure(struct step *step)
{
	const struct run asked = plan_rough_run(step->each->spec);

	list_for_each(test, *step) {
		test->overlap = allocate(1, sizeof(*test->overlap));
		test->overlap->moved_at_ns = clock_now_ns();
		for (enum end end = CLIENT; end < ENDS; end++) {
			record_init(&sample_record, &test->overlap->from[end]);
			record_init(&sample_record, &test->overlap->to[end]);
		}
	}
	/* A count is timed from the confirmation before it, which must come after all have begun.
	 */
	for (int pass = 0; pass < 2; pass++) {
		await_messages(step, 0, 1, UINT64_MAX);
		count_from_here(step);
	}
	uint64_t start_ns = clock_now_ns();

	if (step->waiting && step->meanwhile)
		step->meanwhile(step->context);
	watch_until(step, start_ns + asked.duration_ns);
	if (asked.count)
		await_messages(step, 0, asked.count, UINT64_MAX);
	await_messages(step, LEAST_CREDITS, 0, start_ns + step->coordinator->timeout_ns);
	list_for_each(test, *step)
		copy_samples(test->overlap->to, test);
	step_begin(step, drain);
}

/* It ends with its last confirmation, unless the next was overdue: then the flow had slowed. */
static struct flow_sample count_between(const struct sample *from, const struct sample *to,
					size_t rail, uint64_t credit)
{
	struct flow_sample first = reading_of(from, rail), last = reading_of(to, rail);
	struct flow_sample counted = flow_sample_since(&last, &first);

	if (!first.confirmed || !counted.confirmed)
		return (struct flow_sample){ 0 };
	uint64_t gap_ns = (counted.last_ns - counted.start_ns) / counted.confirmed * credit;

	if (to->now_ns != NOT_SET && to->now_ns > counted.last_ns + gap_ns)
		counted.last_ns = to->now_ns - gap_ns;
	return counted;
}

static void apply(struct test *test, const struct overlap *own, enum end end)
{
	struct sample *sample = &test->samples[end];

	for (size_t rail = 0; rail < sample->readings.count; rail++) {
		sample->readings.each[rail] =
			count_between(&own->from[end], &own->to[end], rail, test->run.credit);
		if (!sample->readings.each[rail].confirmed && !test->error.status)
			fail_for_standing_still(test);
	}
}

void overlap_apply(struct step *step)
{
	list_for_each(test, *step) {
		struct overlap *own = test->overlap;

		for (enum end end = CLIENT; end < ENDS; end++) {
			if (is_running(test) && spec_initiates(test->spec, end == CLIENT))
				apply(test, own, end);
			record_clear(&sample_record, &own->from[end]);
			record_clear(&sample_record, &own->to[end]);
		}
		free(own);
		test->overlap = NULL;
	}
}
