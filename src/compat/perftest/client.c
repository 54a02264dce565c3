/* The client: it runs the spec, holds each row to the limits, and keeps the server's table fed. */
#include "compat/perftest.h"

#include "model/checks.h"
#include "session/measure.h"
#include "session/trial.h"

/* The checks are for --result-file. The reason is in the table's units. */
static void judge(const struct perftest *run, json_t *result)
{
	const struct flags *flags = &run->flags;
	const struct {
		enum flag flag;
		const char *twin, *key, *what, *unit_name;
		enum unit unit;
		double scale;
	} limits[] = {
		{ FLAG_LIMIT_BW, "min-bandwidth", "bytes_per_s", "bandwidth",
		  flag_given(flags, FLAG_GBITS) ? "Gb/sec" : "MB/sec", UNIT_BYTES_PER_S,
		  perftest_bandwidth_unit(flags) },
		{ FLAG_LIMIT_RATE, "min-rate", "messages_per_s", "message rate", "Mpps",
		  UNIT_MESSAGES_PER_S, 1e6 },
	};
	struct error missed = { .status = STATUS_MISSED };

	for (size_t i = 0; i < COUNT_OF(limits); i++) {
		const struct flag_value *limit = &flags->each[limits[i].flag];
		const struct check check = { .name = limits[i].twin,
					     .unit = limits[i].unit,
					     .bound = BOUND_MIN,
					     .limit = limit->number * limits[i].scale,
					     .measured = json_number_at(result, limits[i].key) };

		if (limit->text && json_number_at(checks_add(result, &check), "margin") < 0)
			TEXT_APPEND(missed.text, "%sthe %s at %s is %g %s, below %s %s",
				    *missed.text ? "; " : "", limits[i].what,
				    size_text(json_count_at(result, "size")).s,
				    check.measured / limits[i].scale, limits[i].unit_name,
				    flag_name(limits[i].flag).s, limit->text);
	}
	if (*missed.text)
		result_fail(result, &missed);
}

/* The hints that never reach the provider, and what the table has no column for. */
static void add_warnings(const struct perftest *run, json_t *result)
{
	const struct flags *flags = &run->flags;
	const struct spec *spec = &run->options.spec;
	const char *unheeded = "so that setting changes nothing";

	if (flag_count(flags, FLAG_POST_LIST) > 1 && !spec->batch)
		result_warn(result, "-l: atomics are posted singly, %s", unheeded);
	if (flag_count(flags, FLAG_CQ_MOD) > 1 && !spec->signal_every)
		result_warn(result, "-Q: every read and atomic has a completion, %s", unheeded);
	if (flag_count(flags, FLAG_RECV_POST_LIST) > 1)
		result_warn(result, "--recv_post_list: receives are posted singly, %s", unheeded);
	if (json_count_at(result, "lost"))
		result_warn(result,
			    "%s of %s datagrams of %s were lost, and are not in the figures",
			    count_text(json_count_at(result, "lost")).s,
			    count_text(json_count_at(result, "iterations")).s,
			    size_text(json_count_at(result, "size")).s);
	if (spec->keeps_samples && json_count_at(result, "iterations") > SAMPLES_MAX)
		result_warn(result, "the list holds only the first %s times",
			    count_text(SAMPLES_MAX).s);
}

static int take_result(void *context, json_t *result, struct error *err)
{
	struct perftest *run = context;

	if (!result_exit_status(result))
		judge(run, result);
	add_warnings(run, result);
	return sheet_result(run, result, err);
}

static int take_period(void *run, const json_t *result, const json_t *period, struct error *err)
{
	return sheet_period(run, result, period, err);
}

/* The heading should not wait for the first row, at either end. */
static void take_progress(void *context, const json_t *result, double done)
{
	struct perftest *run = context;

	(void)done;
	if (run->info)
		return;
	session_ask(&run->session, AT_SERVER,
		    json_pack("{ss so}", "type", "interval", "begun", json_deep_copy(result)));
	sheet_begin(run, result);
}

/* Tests that run side by side count on each other's load to last for all of -D. */
static int run_closing_margin(struct perftest *run, struct error *err)
{
	const json_t *last = json_array_get(run->results, json_array_size(run->results) - 1);
	const struct layout layout = { .window = json_count_at(last, "settings.window") };
	const struct path_limits limits = { 0 };
	struct trial trial = { &run->session, &run->options.spec,
			       .largest_worked = json_count_at(last, "size") };
	struct pass pass = plan_pass(trial.spec, &limits, &layout, trial.largest_worked);

	pass.duration_ns = perftest_margin_ns(&run->flags);
	if (!pass.duration_ns || result_exit_status(last) > STATUS_MISSED ||
	    session_is_over(&run->session))
		return 0;
	TEXT_COPY(trial.provider, json_text_at(last, "provider"));
	trial_start(&trial, &pass);
	if (trial_await(&trial, UINT64_MAX, err) > 0 && !trial_finish(&trial, &pass, err))
		return 0;
	session_recover(&run->session);
	return -1;
}

int perftest_client(struct perftest *run, struct error *err)
{
	const struct observer observer = { take_result, take_period, take_progress, run };
	struct session *session = &run->session;

	session->introduction = json_pack("{so}", "perftest", flags_to_terms(&run->flags));

	int rc = session_connect(session, err);

	json_decref(session->introduction);
	session->introduction = NULL;
	if (rc && session->channel.is_garbled && perftest_is_stock(session->channel.header))
		perftest_describe_stock(session->peer.s, err);
	if (rc)
		return -1;
	session_measure(session, &run->options.spec, &observer);
	return run_closing_margin(run, err);
}
