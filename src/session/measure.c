#include "session/measure.h"

#include <stdlib.h>

#include "session/trial.h"

#define PROGRESS_PERIOD_NS (200 * NS_PER_MS)

struct sweep {
	struct trial trial;
	const struct observer *observer;
	struct size_list sizes;
	struct intervals *intervals; /* under --interval */
};

static void stop_session(struct session *session, const struct error *why)
{
	if (!session_is_over(session))
		session->cause = *why;
}

/* Takes over the result. */
static void deliver(const struct sweep *sweep, struct result *result)
{
	struct session *session = sweep->trial.session;
	struct error err;

	if (sweep->observer->result(sweep->observer->context, result, &err))
		stop_session(session, &err);
	session_ask(session, AT_SERVER,
		    json_pack("{ss so}", "type", "result", "result",
			      record_to_json(&result_record, result)));
	result_clear(result);
}

static int close_interval(struct sweep *sweep, struct result *result, struct error *err)
{
	const struct observer *observer = sweep->observer;
	const struct part *row = intervals_close(sweep->intervals, &sweep->trial, result);

	session_ask(sweep->trial.session, AT_SERVER,
		    json_pack("{ss sI so}", "type", "interval", "size", (json_int_t)result->size,
			      "row", record_to_json(&part_record, row)));
	if (!observer->interval || !observer->interval(observer->context, result, row, err))
		return 0;
	stop_session(sweep->trial.session, err);
	return -1;
}

static void show_progress(const struct sweep *sweep, const struct pass *pass,
			  const struct result *result, uint64_t elapsed_ns)
{
	const struct agent *agent = sweep->trial.session->agent;
	const struct tally *tally = agent->board->tallies;
	double done = -1;

	if (pass->duration_ns)
		done = (double)elapsed_ns / (double)pass->duration_ns;
	else if (pass->count)
		done = (double)MAX(tally->sent, tally->heard) / (double)pass->count;
	sweep->observer->progress(sweep->observer->context, result, MIN(done, 1));
}

/* Wait for the pass, waking only for periods and progress that somebody wants. */
static int watch(struct sweep *sweep, const struct pass *pass, struct result *result,
		 struct error *err)
{
	uint64_t start_ns = clock_now_ns(), period_ns = sweep->trial.spec->interval_ns;
	uint64_t period_at = period_ns ? start_ns + period_ns : UINT64_MAX;
	uint64_t progress_at = sweep->observer->progress ? start_ns : UINT64_MAX;
	int rc;

	if (sweep->intervals)
		*sweep->intervals = (struct intervals){ start_ns, .closed_at_ns = start_ns };
	while (!(rc = trial_await(&sweep->trial, MIN(period_at, progress_at), err))) {
		uint64_t now = clock_now_ns();

		if (now >= progress_at) {
			show_progress(sweep, pass, result, now - start_ns);
			progress_at = now + PROGRESS_PERIOD_NS;
		}
		if (!period_ns || now < period_at)
			continue;
		if (session_call(sweep->trial.session, AT_BOTH,
				 json_pack("{ss sb}", "type", "sample", "period", true), err))
			return -1;
		trial_take_samples(&sweep->trial);
		if (close_interval(sweep, result, err))
			return -1;
		period_at =
			start_ns + round_up(clock_now_ns() - start_ns + period_ns / 2, period_ns);
	}
	return rc < 0 ? -1 : 0;
}

static int check_arrivals(const struct trial *trial, const struct pass *pass, struct error *err)
{
	for (enum end end = CLIENT; end < ENDS; end++) {
		for (size_t rail = 0; rail < spec_rails(trial->spec); rail++) {
			struct reading reading = trial_reading(trial, end, rail);

			if (reading.confirmed || !spec_initiates(trial->spec, end == CLIENT))
				continue;
			if (pass->size <= trial->largest_worked)
				return error_set(
					err,
					"nothing arrived of %s messages exchanged with %s; "
					"check the link and any firewall",
					count_text(reading.sent).s, trial->session->peer.s);
			return error_set(err, "nothing arrived between here and %s: %s",
					 trial->session->peer.s, trial->session->stall);
		}
	}
	return 0;
}

static int run_measured(struct sweep *sweep, struct pass *pass, struct result *result,
			struct error *err)
{
	struct trial *trial = &sweep->trial;
	const struct intervals *intervals = sweep->intervals;

	trial_start(trial, pass);
	if (watch(sweep, pass, result, err) || trial_finish(trial, pass, err))
		return -1;

	/* A sliver at the end would say more about rounding than about the link. */
	if (intervals &&
	    (!result->intervals.count ||
	     clock_now_ns() - intervals->closed_at_ns >= trial->spec->interval_ns / 2) &&
	    close_interval(sweep, result, err))
		return -1;
	return check_arrivals(trial, pass, err);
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

/* A sweep stops at what the path can carry. Only a size that was named by itself must fit. */
static void drop_unfit_sizes(struct sweep *sweep, struct size_list *dropped, struct error *why)
{
	struct size_list *sizes = &sweep->sizes;
	size_t kept = 0;

	dropped->count = 0;
	for (size_t i = 0; i < sizes->count; i++) {
		struct size_entry size = sizes->each[i];

		if (size.swept && plan_check_size(&sweep->trial.limits, size.bytes, why))
			dropped->each[dropped->count++] = size;
		else
			sizes->each[kept++] = size;
	}
	sizes->count = kept;
}

/* `*broke` tells whether the lanes are of no further use. */
static void measure_size(struct sweep *sweep, uint64_t size, bool *broke, struct result *result)
{
	struct trial *trial = &sweep->trial;
	struct pass pass = plan_pass(trial->spec, &trial->limits, &trial->layout, size);
	struct error err;
	bool fits = !plan_check_size(&trial->limits, size, &err);
	bool is_ready = fits && !trial_prepare(trial, &pass, &err);

	account_begin(trial, &pass, result);

	bool is_whole = is_ready && !run_measured(sweep, &pass, result, &err);

	*broke = fits && !is_whole;
	if (*broke)
		session_recover(trial->session);
	trial_take_samples(trial);
	if (is_ready)
		account_finish(trial, &pass, result);
	if (!is_whole)
		result_fail(result, &err);
	caveats_add(trial, result);
}

static void measure_sizes(struct sweep *sweep)
{
	struct size_list dropped, rest = { 0 };
	struct error why;
	bool broke = false;

	drop_unfit_sizes(sweep, &dropped, &why);
	for (size_t i = 0; i < sweep->sizes.count && !broke; i++) {
		struct result made, *result = &made;

		measure_size(sweep, sweep->sizes.each[i].bytes, &broke, result);
		for (size_t later = i + 1; broke && later < sweep->sizes.count; later++)
			rest.each[rest.count++] = sweep->sizes.each[later];
		name_sizes(&rest, result, "the test ended before them");
		if (broke || i + 1 == sweep->sizes.count)
			name_sizes(&dropped, result, why.text);
		deliver(sweep, result);
	}
}

static void report_failed_start(struct sweep *sweep, const struct error *err)
{
	const struct pass only = { .size = sweep->sizes.each[0].bytes };
	struct result made, *result = &made;

	account_begin(&sweep->trial, sweep->sizes.count == 1 ? &only : NULL, result);
	session_recover(sweep->trial.session);
	result_fail(result, err);
	deliver(sweep, result);
}

void session_measure(struct session *session, const struct spec *spec,
		     const struct observer *observer)
{
	struct sweep sweep = {
		.observer = observer,
		.intervals = spec->interval_ns ? malloc(sizeof(struct intervals)) : NULL,
	};
	struct error err;
	int rc = spec->interval_ns && !sweep.intervals ? error_no_memory(&err) : 0;

	trial_init(&sweep.trial, session, spec);
	plan_sizes(spec, &sweep.sizes);
	if (rc || trial_open(&sweep.trial, &err))
		report_failed_start(&sweep, &err);
	else
		measure_sizes(&sweep);
	trial_close(&sweep.trial);
	free(sweep.intervals);
}

int session_survey(struct session *session, enum end end, const char *provider,
		   struct survey *survey, struct error *err)
{
	bool is_alone = end == CLIENT && !session->contact.host;

	record_init(&survey_record, survey);
	if (is_alone ? session_start_alone(session, NULL, err) : session_connect(session, err))
		return -1;
	TEXT_COPY(session->stall, "libfabric is stuck listing its providers; try fi_info");
	if (!session_call(session, 1U << end,
			  json_pack("{ss ss}", "type", "survey", "provider", provider), err))
		return record_from_json(&survey_record, survey,
					json_at(session_reply(session, end, "survey"), "survey"),
					err);
	session_recover(session);
	return -1;
}
