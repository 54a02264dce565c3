#include "run/overlap.h"

#include <stdlib.h>

#include "run/test.h"

#define CREDIT_BYTES MIB /* a count moves once a credit, so this is its resolution */
#define LEAST_PAUSE_NS (5 * NS_PER_MS)
#define SAMPLE_PAUSE_NS (250 * NS_PER_MS)
#define DOUBTFUL_PAUSE_NS (100 * NS_PER_MS) /* well under STALL_DOUBT_SECONDS */
#define JITTER_SECONDS 0.02 /* a flow that is overdue by less is not watched more closely */

enum { LEAST_CREDITS = 12, WARMUP_WINDOWS = 4, FAR_SLOWER = 8 };

/* One test's counts at the two ends of the overlap. */
struct overlap {
	struct sample from[ENDS], to[ENDS];
	uint64_t confirmed, moved_at_ns; /* since `from` */
	struct stall_watch watches[ENDS][RAILS_MAX];
};

struct run overlap_run(const struct spec *spec, struct run run)
{
	run.count = run.duration_ns = run.first_window = 0;
	run.warmup = (struct run_warmup){ 0 };
	if (!run_checks_writes(spec, &run))
		run.credit = CLAMP(CREDIT_BYTES / MAX(run.size, 1), 1, run.credit);
	return run;
}

void overlap_fit_windows(struct step *step)
{
	uint64_t sum = 0, count = 0;

	list_for_each(test, *step) {
		sum += test->warmup_window;
		count += test->warmup_window > 0;
	}
	list_for_each(test, *step) {
		struct run *run = &test->measured;
		uint64_t window = count ? WARMUP_WINDOWS * sum / count : UINT64_MAX;

		/* A pair that is far slower than the rest has a bottleneck of its own. */
		if (step->most_flows == 1 && test->warmup_window)
			window = MIN(window, FAR_SLOWER * WARMUP_WINDOWS * test->warmup_window);
		if (window >= run->window)
			continue;
		run->window = window;
		run->credit = run_checks_writes(test->spec, run) ? window : window / 4;
	}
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

static int resume(struct test *test)
{
	return is_running(test) ? test_resume(test) : 0;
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

/* Confirmations come a credit apart on each lane, unless they wait behind a window of data. */
static struct stall_watch watch_for(const struct test *test)
{
	const struct spec *spec = test->spec;
	bool is_bunched = spec->bidirectional || spec->batch || spec->signal_every;
	uint64_t each_lane = MAX(2 * test->run.credit, is_bunched ? test->run.window : 0);

	return (struct stall_watch){ (double)(each_lane * spec_total_lanes(spec)) /
					     (double)spec_rails(spec),
				     .pause_seconds = (double)test->allowance_ns / 1e9 };
}

static void watch_samples(const struct test *test, struct overlap *own)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		for (size_t rail = 0; rail < spec_rails(test->spec); rail++) {
			struct flow_sample sent = test_flow_sample(test, end, rail);

			stall_watch_add(&own->watches[end][rail], &sent, test->samples[end].now_ns);
		}
	}
}

static void take_samples(struct step *step, struct overlap *all)
{
	step_begin(step, ask_sample);
	step_await(step, UINT64_MAX);
	step_begin(step, resume);
	list_for_each(test, *step)
		if (is_running(test))
			watch_samples(test, &all[test - step->each]);
}

/* The greatest of its rails and directions. */
static double worst_of(const struct overlap *own, double (*seconds)(const struct stall_watch *))
{
	double worst = 0;

	for (enum end end = CLIENT; end < ENDS; end++)
		for (size_t rail = 0; rail < RAILS_MAX; rail++)
			worst = fmax(worst, seconds(&own->watches[end][rail]));
	return worst;
}

/* Whether a flow was overdue already `ago_ns` before its sample, but has not surely stalled. */
static bool any_is_doubtful(const struct step *step, const struct overlap *all, uint64_t ago_ns)
{
	list_for_each(test, *step) {
		double overdue = worst_of(&all[test - step->each], stall_watch_overdue_seconds);

		if (is_running(test) && overdue > (double)ago_ns / 1e9 + JITTER_SECONDS &&
		    overdue < STALL_SECONDS)
			return true;
	}
	return false;
}

static uint64_t longest_pause_ns(const struct step *step, const struct overlap *all)
{
	return any_is_doubtful(step, all, 0) ? DOUBTFUL_PAUSE_NS : SAMPLE_PAUSE_NS;
}

/* A short wait is sampled often, so that it ends soon after it may. */
static void pause_in_wait(struct step *step, const struct overlap *all, uint64_t start_ns)
{
	uint64_t now = clock_now_ns(), most_ns = longest_pause_ns(step, all);

	step_await(step, now + CLAMP((now - start_ns) / 4, LEAST_PAUSE_NS, most_ns));
}

static void await_time(struct step *step, struct overlap *all, uint64_t until_ns)
{
	for (;;) {
		uint64_t next_ns = clock_now_ns() + longest_pause_ns(step, all);

		if (step_await(step, MIN(next_ns, until_ns)) || next_ns >= until_ns)
			return;
		take_samples(step, all);
	}
}

/*
 * Runs that are ending cannot be sampled, so they go on while it is open whether one has stalled.
 */
static void await_doubtful(struct step *step, struct overlap *all)
{
	for (uint64_t start_ns = clock_now_ns();
	     any_is_doubtful(step, all, clock_now_ns() - start_ns);) {
		pause_in_wait(step, all, start_ns);
		take_samples(step, all);
	}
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

/* A flow that has stood still for the timeout is not waited for. It fails when the runs end. */
static bool is_short(const struct test *test, struct overlap *own, uint64_t messages)
{
	uint64_t confirmed = confirmed_since(test, own->from), now = clock_now_ns();

	if (confirmed != own->confirmed)
		own->moved_at_ns = now;
	own->confirmed = confirmed;
	return is_running(test) && confirmed < messages &&
	       now - own->moved_at_ns < test->step->coordinator->timeout_ns;
}

/* Take samples until each flow has had this much confirmed since its `from`, or until the time. */
static void await_messages(struct step *step, struct overlap *all, uint64_t credits,
			   uint64_t messages, uint64_t until_ns)
{
	for (uint64_t start_ns = clock_now_ns();;) {
		bool any_is_short = false;

		take_samples(step, all);
		list_for_each(test, *step)
			any_is_short |= is_short(test, &all[test - step->each],
						 MAX(messages, credits * test->run.credit));
		if (!any_is_short || clock_now_ns() >= until_ns)
			return;
		pause_in_wait(step, all, start_ns);
	}
}

static void count_from_here(const struct step *step, struct overlap *all)
{
	for (size_t i = 0; i < step->count; i++) {
		copy_samples(all[i].from, &step->each[i]);
		all[i].confirmed = 0;
		all[i].moved_at_ns = clock_now_ns();
	}
}

static int drain(struct test *test)
{
	if (is_running(test))
		test_ask(test, AT_BOTH, message_new("drain"));
	return 0;
}

struct overlap *overlap_measure(struct step *step)
{
	const struct run asked = plan_rough_run(step->each->spec);
	struct overlap *all = allocate(step->count, sizeof(*all));

	for (size_t i = 0; i < step->count * ENDS; i++) {
		record_init(&sample_record, &all[i / ENDS].from[i % ENDS]);
		record_init(&sample_record, &all[i / ENDS].to[i % ENDS]);
		all[i / ENDS].moved_at_ns = clock_now_ns();
		for (size_t rail = 0; rail < RAILS_MAX; rail++)
			all[i / ENDS].watches[i % ENDS][rail] = watch_for(&step->each[i / ENDS]);
	}
	if (step->each->spec->is_screen) /* a short count must not hold a shaper's burst */
		step_await(step, clock_now_ns() + LEAST_PAUSE_NS);
	/*
	 * A count is timed from the confirmation before it, which must come after all have begun.
	 */
	for (int pass = 0; pass < 2; pass++) {
		await_messages(step, all, 0, 1, UINT64_MAX);
		count_from_here(step, all);
	}
	uint64_t start_ns = clock_now_ns();

	if (step->waiting && step->meanwhile)
		step->meanwhile(step->context);
	await_time(step, all, start_ns + asked.duration_ns);
	if (asked.count)
		await_messages(step, all, 0, asked.count, UINT64_MAX);
	await_messages(step, all, LEAST_CREDITS, 0, start_ns + step->coordinator->timeout_ns);
	for (size_t i = 0; i < step->count; i++)
		copy_samples(all[i].to, &step->each[i]);
	await_doubtful(step, all);
	step_begin(step, drain);
	return all;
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
			error_describe(&test->error, STATUS_ERROR,
				       "no message of %s got through in %s while the other flows "
				       "ran; use a smaller size, or raise --timeout",
				       size_text(test->run.size).s,
				       time_text(test->step->coordinator->timeout_ns).s);
	}
}

void overlap_apply(struct step *step, struct overlap *all)
{
	list_for_each(test, *step) {
		struct overlap *own = &all[test - step->each];

		if (is_running(test))
			watch_samples(test, own);
		test->stall_seconds = worst_of(own, stall_watch_longest_seconds);
		for (enum end end = CLIENT; end < ENDS; end++) {
			if (is_running(test) && spec_initiates(test->spec, end == CLIENT))
				apply(test, own, end);
			record_clear(&sample_record, &own->from[end]);
			record_clear(&sample_record, &own->to[end]);
		}
	}
	free(all);
}
