#include "run/measure.h"

#include <stdlib.h>

#include "run/overlap.h"

#include "run/intervals.h"

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)
#define FIRST_STARTING_NS (60 * NS_PER_US) /* for one test, until a step has shown better */
#define LEAST_LEAD_NS NS_PER_MS /* runs that start closer together than this need no set time */

/* One test's way through the sizes. */
struct measurement {
	const struct observer *observer;
	bool is_over;	 /* its last result has been given */
	bool has_size;	 /* it has a result for the size in progress */
	bool is_running; /* the measured run of that size has begun */
	struct result result;
	struct intervals intervals;
};

static void end_all(struct test *test, const struct error *why)
{
	struct coordinator *coordinator = test->step->coordinator;

	if (!coordinator->cause.status)
		coordinator->cause = *why;
}

static void deliver(struct test *test)
{
	const struct observer *observer = test->measurement->observer;
	struct result *result = &test->measurement->result;
	const struct coordinator *coordinator = test->step->coordinator;
	struct error err;

	if (coordinator->on_test && coordinator->on_test(coordinator->event_context, result, &err))
		end_all(test, &err);
	if (observer->result(observer->context, (size_t)(test - test->step->each), result, &err))
		end_all(test, &err);
	if (observer->tells_server)
		test_ask(test, AT_SERVER,
			 json_pack("{ss so}", "type", "result", "result",
				   record_to_json(&result_record, result)));
	result_clear(result);
	test->measurement->is_over = test->error.status;
}

static int tell_period(struct test *test, const struct part *period)
{
	const struct coordinator *coordinator = test->step->coordinator;
	const struct observer *observer = test->measurement->observer;
	const struct result *result = &test->measurement->result;

	if (coordinator->on_period &&
	    coordinator->on_period(coordinator->event_context, result, period, &test->error))
		return -1;
	return observer->interval
		       ? observer->interval(observer->context, result, period, &test->error)
		       : 0;
}

static int close_interval(struct test *test, uint64_t at_ns)
{
	struct measurement *own = test->measurement;
	const struct part *period = intervals_close(&own->intervals, test, at_ns, &own->result);
	const struct observer *observer = own->observer;

	if (!period)
		return 0;
	if (observer->tells_server)
		test_ask(test, AT_SERVER,
			 json_pack("{ss sI so}", "type", "interval", "size",
				   (json_int_t)own->result.size, "row",
				   record_to_json(&part_record, period)));
	if (!tell_period(test, period))
		return 0;
	end_all(test, &test->error);
	return -1;
}

static int take_interval(struct test *test)
{
	test_take_samples(test);
	return close_interval(test, clock_now_ns()) ? -1 : test_resume(test);
}

static int check_arrivals(struct test *test)
{
	const char *peer = test->ends[SERVER]->name.s;

	for (enum end end = CLIENT; end < ENDS; end++) {
		for (size_t rail = 0; rail < spec_rails(test->spec); rail++) {
			struct flow_sample reading = test_flow_sample(test, end, rail);

			if (reading.confirmed || !spec_initiates(test->spec, end == CLIENT))
				continue;
			if (test->run.size <= test->largest_worked)
				return error_set(
					&test->error,
					"nothing arrived of %s messages exchanged with %s; "
					"check the link and any firewall",
					count_text(reading.sent).s, peer);
			return error_set(&test->error, "nothing arrived between %s and %s: %s",
					 test->ends[CLIENT]->name.s, peer, test->stall);
		}
	}
	return 0;
}

static int finish_measured(struct test *test)
{
	if (test->spec->interval_ns && close_interval(test, test->run_stopped_ns))
		return -1;
	return check_arrivals(test);
}

static int start_measured(struct test *test)
{
	struct measurement *own = test->measurement;
	uint64_t now = clock_now_ns();

	if (!own->has_size || own->result.status != RESULT_OK)
		return 0;
	own->is_running = true;
	own->intervals = (struct intervals){ now, .closed_at_ns = now };
	return test_run(test,
			test->step->counts_overlap ? overlap_run(test->spec, test->measured)
						   : test->measured,
			true, finish_measured);
}

static int end_interval(struct test *test)
{
	return test->measurement->is_running ? test_sample(test, take_interval) : 0;
}

static void show_progress(const struct test *test, uint64_t elapsed_ns)
{
	const struct measurement *own = test->measurement;
	const struct run *run = &test->measured;
	double done = -1;

	if (run->duration_ns)
		done = (double)elapsed_ns / (double)run->duration_ns;
	else if (run->count)
		done = (double)test->ends[CLIENT]->messages / (double)run->count;
	if (own->is_running)
		own->observer->progress(own->observer->context, &own->result, MIN(done, 1));
}

/*
 * Telling thousands of agents to go takes longer than a short run lasts. So they are all given one
 * time to start at, by which the last will have been told.
 */
static void start_together(struct step *step)
{
	struct coordinator *coordinator = step->coordinator;
	uint64_t now = clock_now_ns(), usual_ns = coordinator->starting_ns ?: FIRST_STARTING_NS;
	uint64_t lead_ns = (usual_ns + usual_ns / 4) * step->count;
	bool spans_hosts = false;

	list_for_each(test, *step)
		spans_hosts |= !test->same_host;
	if (lead_ns >= LEAST_LEAD_NS && spans_hosts && !step->each->spec->interval_ns)
		step->start_at_ns = now + MIN(lead_ns, START_LEAD_MAX_NS);
	step_begin(step, start_measured);
	step->start_at_ns = 0;

	/* It follows the slower steps, but one in which this process had no CPU counts for little.
	 */
	coordinator->starting_ns =
		CLAMP((clock_now_ns() - now) / step->count, usual_ns - usual_ns / 8, 2 * usual_ns);
}

/* Start the measured runs, and wake only for periods and progress that somebody wants. */
static void run_together(struct step *step, const struct observer *observer)
{
	uint64_t start_ns = clock_now_ns(), period_ns = step->each->spec->interval_ns;
	uint64_t period_at = period_ns ? start_ns + period_ns : UINT64_MAX;
	uint64_t progress_at = observer->progress ? start_ns : UINT64_MAX;

	start_together(step);
	while (!step_await(step, MIN(period_at, progress_at))) {
		uint64_t now = clock_now_ns();

		if (now >= progress_at) {
			show_progress(step->each, now - start_ns);
			progress_at = now + PROGRESS_PERIOD_NS;
		}
		if (period_ns && now >= period_at) {
			step_begin(step, end_interval);
			period_at = start_ns + round_up(now - start_ns + period_ns / 2, period_ns);
		}
	}
}

static void run_overlapping(struct step *step)
{
	overlap_fit_windows(step);
	step_begin(step, start_measured);

	struct overlap *overlap = overlap_measure(step);

	step_await(step, UINT64_MAX);
	overlap_apply(step, overlap);
}

static bool fits(const struct test *test, const struct size_entry *size, struct error *why_not)
{
	return !plan_check_size(&test->limits, size->bytes, why_not);
}

/* A sweep stops at what the path can carry. Only a size that was named by itself must fit. */
static bool takes_size(const struct test *test, const struct size_entry *size)
{
	struct error ignored;

	return !size->swept || fits(test, size, &ignored);
}

static void name_sizes(const struct size_list *sizes, struct result *result, const char *why)
{
	char names[256] = "";

	for (size_t i = 0; i < sizes->count; i++) {
		*LIST_ADD(result->left_out) = sizes->each[i].bytes;
		if (sizes->count <= 8 || i < 2 || i + 1 == sizes->count)
			TEXT_APPEND(names, "%s%s",
				    !i				? ""
				    : sizes->count > 8 && i > 1 ? " ... "
								: ", ",
				    size_text(sizes->each[i].bytes).s);
	}
	if (sizes->count)
		strings_add(&result->warnings, "left out %s: %s", names, why);
}

/* A test's last result says which sizes it did not run. */
static void name_left_out(const struct test *test, const struct size_list *sizes, size_t index)
{
	struct size_list unreached = { 0 }, unfit = { 0 };
	struct error why = { 0 };

	for (size_t i = 0; i < sizes->count; i++) {
		if (sizes->each[i].swept && !fits(test, &sizes->each[i], &why))
			unfit.each[unfit.count++] = sizes->each[i];
		else if (i > index)
			unreached.each[unreached.count++] = sizes->each[i];
	}
	if (unreached.count && !test->error.status)
		return;
	name_sizes(&unreached, &test->measurement->result, "the test ended before them");
	name_sizes(&unfit, &test->measurement->result, why.text);
}

static int prepare_size(struct test *test)
{
	const struct size_entry size = { test->measured.size, false };
	struct error ignored;

	return test->measurement->has_size && fits(test, &size, &ignored) ? test_prepare(test) : 0;
}

static void begin_result(struct test *test, const struct size_entry *size)
{
	struct result *result = &test->measurement->result;
	struct error err;

	account_begin(test, &test->measured, result);
	if (!fits(test, size, &err))
		result_fail(result, &err);
}

static void finish_result(struct test *test)
{
	struct measurement *own = test->measurement;

	if (own->is_running)
		account_finish(test, &test->measured, &own->result);
	if (test->error.status)
		result_fail(&own->result, &test->error);
	caveats_add(test, &own->result);
}

static void measure_size(struct step *step, const struct observer *observer,
			 const struct size_list *sizes, size_t index)
{
	const struct size_entry *size = &sizes->each[index];

	list_for_each(test, *step) {
		struct measurement *own = test->measurement;

		own->has_size = !own->is_over && takes_size(test, size);
		own->is_running = test->is_counted = false;
		if (own->has_size)
			test->measured =
				plan_run(test->spec, &test->limits, &test->layout, size->bytes);
	}
	step_begin(step, prepare_size);
	step_await(step, UINT64_MAX);
	list_for_each(test, *step)
		if (test->measurement->has_size)
			begin_result(test, size);
	if (step->counts_overlap)
		run_overlapping(step);
	else
		run_together(step, observer);
	list_for_each(test, *step) {
		if (!test->measurement->has_size)
			continue;
		finish_result(test);
		name_left_out(test, sizes, index);
		deliver(test);
	}
}

static void report_failed_starts(struct step *step, const struct size_list *sizes)
{
	const struct run only = { .size = sizes->each[0].bytes };

	list_for_each(test, *step) {
		if (!test->error.status || test->measurement->is_over)
			continue;
		test_take_setups(test);
		test_explain_failed_open(test);
		account_begin(test, sizes->count == 1 ? &only : NULL, &test->measurement->result);
		result_fail(&test->measurement->result, &test->error);
		deliver(test);
	}
}

/* Unless the data is to be verified, wrong atomics are only a warning. */
static void forgive_wrong_atomics(struct test *test)
{
	const char *known = json_text_at(test_reply(test, CLIENT, "open"), "atomic_fault");
	struct error *err = &test->error;

	if (!*known)
		known = json_text_at(test_reply(test, SERVER, "open"), "atomic_fault");
	error_describe(err, STATUS_CORRUPT, "atomics give wrong results here (%s): %s", err->text,
		       *known ? known : "the provider or the adapter is at fault");
	if (test->spec->verify)
		return;
	strings_add(&test->warnings, "%s", err->text);
	err->status = STATUS_OK;
}

static int open_if_closed(struct test *test)
{
	return test->is_paired ? 0 : test_open(test);
}

static void open_tests(struct step *step, const struct size_list *sizes)
{
	step_begin(step, test_open);
	step_await(step, UINT64_MAX);
	report_failed_starts(step, sizes);
	if (!op_is_atomic(step->each->spec->op))
		return;
	step_begin(step, test_check_one_atomic);
	step_await(step, UINT64_MAX);
	list_for_each(test, *step)
		if (test->error.status == STATUS_CORRUPT && !test->measurement->is_over)
			forgive_wrong_atomics(test);
	step_begin(step, open_if_closed);
	step_await(step, UINT64_MAX);
}

void step_measure(struct step *step, const struct observer *observer)
{
	struct size_list sizes;

	if (!step->count)
		return;
	struct measurement *all = allocate(step->count, sizeof(*all));

	for (size_t i = 0; i < step->count; i++) {
		all[i].observer = observer;
		step->each[i].measurement = &all[i];
	}
	plan_sizes(step->each->spec, &sizes);
	open_tests(step, &sizes);
	for (size_t i = 0; i < sizes.count; i++)
		measure_size(step, observer, &sizes, i);
	list_for_each(test, *step)
		test->measurement = NULL;
	free(all);
}
