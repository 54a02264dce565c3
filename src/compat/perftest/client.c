/* The client: it runs the spec, holds each row to the limits, and keeps the server's table fed. */
#include "compat/perftest.h"

#include "judge/checks.h"
#include "run/session.h"

/* The checks are for --result-file. The reason is in the table's units. */
static void judge(const struct perftest *perftest, struct result *result)
{
	const struct flags *flags = &perftest->flags;
	const struct {
		enum flag flag;
		enum limit_kind twin;
		enum metric_id metric;
		const char *what, *unit_name;
		double scale;
	} limits[] = {
		{ FLAG_LIMIT_BW, LIMIT_BANDWIDTH, METRIC_BANDWIDTH, "bandwidth",
		  flag_given(flags, FLAG_GBITS) ? "Gb/sec" : "MiB/sec",
		  perftest_bandwidth_unit(flags) },
		{ FLAG_LIMIT_RATE, LIMIT_RATE, METRIC_RATE, "message rate", "Mpps", 1e6 },
	};
	struct error missed = { .status = STATUS_MISSED };

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		const struct flag_value *limit = &flags->each[limits[i].flag];
		const struct metric *metric = &metrics[limits[i].metric];
		const struct check check = check_of(limit_names[limits[i].twin], metric,
						    limit->number * limits[i].scale,
						    metric_value(metric, result, NULL));

		if (limit->text && checks_add(result, check)->verdict != CHECK_PASS)
			TEXT_APPEND(missed.text, "%sthe %s at %s is %g %s, below %s %s",
				    *missed.text ? "; " : "", limits[i].what,
				    size_text(result->size).s, check.measured / limits[i].scale,
				    limits[i].unit_name, flag_name(limits[i].flag).s, limit->text);
	}
	if (*missed.text)
		result_fail(result, &missed);
}

/* The hints that never reach the provider, and what the table has no column for. */
static void add_warnings(const struct perftest *perftest, struct result *result)
{
	const struct flags *flags = &perftest->flags;
	const struct spec *spec = &perftest->options.spec;
	const char *unheeded = "so that setting changes nothing";

	if (flag_count(flags, FLAG_POST_LIST) > 1 && !spec->batch)
		strings_add(&result->warnings, "-l: atomics are posted singly, %s", unheeded);
	if (flag_count(flags, FLAG_CQ_MOD) > 1 && !spec->signal_every)
		strings_add(&result->warnings, "-Q: every read and atomic has a completion, %s",
			    unheeded);
	if (flag_count(flags, FLAG_RECV_POST_LIST) > 1)
		strings_add(&result->warnings, "--recv_post_list: receives are posted singly, %s",
			    unheeded);
	if (nearest_count(result->figures.total.lost))
		strings_add(&result->warnings,
			    "%s of %s datagrams of %s were lost, and are not in the figures",
			    count_text(nearest_count(result->figures.total.lost)).s,
			    count_text(nearest_count(result->figures.total.iterations)).s,
			    size_text(result->size).s);
	if (spec->keeps_samples && nearest_count(result->figures.total.iterations) > SAMPLES_MAX)
		strings_add(&result->warnings, "the list holds only the first %s times",
			    count_text(SAMPLES_MAX).s);
}

static int take_result(void *context, size_t index, struct result *result, struct error *err)
{
	struct perftest *perftest = context;

	(void)index;
	if (!result_exit_status(result))
		judge(perftest, result);
	add_warnings(perftest, result);
	return perftest_output_result(perftest, result, err);
}

/* The heading should not wait for the first row, at either end. */
static void take_progress(void *context, const struct result *result, double done)
{
	struct perftest *perftest = context;

	(void)done;
	if (perftest->info)
		return;
	test_ask(perftest->session.step.each, AT_SERVER,
		 json_pack("{ss so}", "type", "interval", "begun",
			   record_to_json(&result_record, result)));
	perftest_output_begin(perftest, result);
}

/* Tests that run side by side count on each other's load to last for all of -D. */
static int run_closing_margin(struct perftest *perftest, struct error *err)
{
	struct test *test = perftest->session.step.each;
	struct run run = test->measured;

	run.duration_ns = perftest_margin_ns(&perftest->flags);
	run.warmup = (struct run_warmup){ 0 };
	if (!run.duration_ns || session_cause(&perftest->session)->status ||
	    result_exit_status(&perftest->results.each[perftest->results.count - 1]) >
		    STATUS_MISSED)
		return 0;
	test_run(test, run, false, test_done);
	step_await(test->step, UINT64_MAX);
	*err = test->error;
	return err->status ? -1 : 0;
}

int perftest_client(struct perftest *perftest, struct error *err)
{
	const struct observer observer = { take_result, perftest_output_period, take_progress,
					   .context = perftest };
	struct session *session = &perftest->session;

	session->coordinator.on_period = report_period;
	session->coordinator.on_event = report_event;
	session->coordinator.event_context = &perftest->report;
	session->introduction = json_pack("{so}", "perftest", flags_to_json(&perftest->flags));

	int rc = session_connect(session, err);

	json_decref(session->introduction);
	session->introduction = NULL;
	if (rc && perftest_is_stock(session->garbled))
		perftest_describe_stock(session_node(session, SERVER)->name.s, err);
	if (rc)
		return -1;
	session_measure(session, &perftest->options.spec, observer);
	return run_closing_margin(perftest, err);
}
