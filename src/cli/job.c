#include "cli/job.h"

#include <inttypes.h>

#include "judge/limits.h"

struct watcher {
	struct job *job;
	const struct section *section; /* for results that are reported as they come */
	struct rounds *rounds;	       /* for those that are held back */
	const char *label;
	struct error fault;
};

/* A section of a file shows its checks alone. */
static int show_interval(void *report, const struct result *result, const struct part *period,
			 struct error *err)
{
	return *result->section ? 0 : report_interval(report, result, period, err);
}

int job_open(struct job *job, const struct invocation *invocation, const struct options *options,
	     struct error *err)
{
	sigset_t held = cli_admit_signals(); /* a baseline may be long, or a pipe */
	int rc = report_open(&job->report, options, invocation->argv, err);

	cli_hold_signals(&held);
	if (rc)
		return -1;
	job->sink = (struct sink){ report_result, show_interval, &job->report };
	string_set(&job->report.document.target, options->contact.host);
	if (!session_init(&job->session, &options->contact, invocation->signals, err)) {
		job->session.coordinator.on_period = report_period;
		job->session.coordinator.on_event = report_event;
		job->session.coordinator.event_context = &job->report;
		return 0;
	}
	session_close(&job->session, err->status, NULL);
	report_abandon(&job->report);
	return -1;
}

static int on_result(void *context, size_t index, struct result *result, struct error *err)
{
	const struct watcher *watcher = context;

	(void)index;
	limits_judge(&watcher->section->limits, result);
	return watcher->job->sink.result(watcher->job->sink.context, result, err);
}

static int on_interval(void *context, const struct result *result, const struct part *period,
		       struct error *err)
{
	const struct watcher *watcher = context;
	const struct sink *sink = &watcher->job->sink;

	return sink->interval(sink->context, result, period, err);
}

static void on_progress(void *context, const struct result *result, double done)
{
	const struct watcher *watcher = context;

	report_progress_of(&watcher->job->report, watcher->label, result, done);
}

static int on_round_result(void *context, size_t index, struct result *result, struct error *err)
{
	struct watcher *watcher = context;
	bool only_unfit = result_has_settings(result) && result->status == RESULT_UNSUPPORTED;

	(void)index, (void)err;
	rounds_add(watcher->rounds, result);
	if (!result_is_whole(result) && !only_unfit)
		error_describe(&watcher->fault, STATUS_ERROR, "%s", result->reason);
	return 0;
}

int job_run_round(struct job *job, const struct spec *spec, struct rounds *rounds,
		  const char *label, struct error *err)
{
	struct watcher watcher = { job, .rounds = rounds, .label = label };
	const struct observer observer = { on_round_result, NULL,
					   report_follows_progress(&job->report) ? on_progress
										 : NULL,
					   .context = &watcher };

	session_measure(&job->session, spec, observer);
	*err = session_cause(&job->session)->status ? *session_cause(&job->session) : watcher.fault;
	return err->status ? -1 : 0;
}

static void run_repeatedly(struct watcher *watcher)
{
	const struct section *section = watcher->section;
	struct rounds rounds = { 0 };
	struct error why_fewer = { 0 }, ignored;
	struct result merged;

	for (uint64_t round = 1; round <= section->repeat; round++) {
		struct text label = text_format("%srun %" PRIu64 " of %" PRIu64 ", ",
						watcher->label, round, section->repeat);

		if (job_run_round(watcher->job, &section->spec, &rounds, label.s, &why_fewer))
			break;
	}
	list_for_each(runs, rounds) {
		repeats_merge(&merged, runs, section->repeat, &why_fewer);
		list_for_each(period, merged.intervals)
			on_interval(watcher, &merged, period, &ignored);
		on_result(watcher, 0, &merged,
			  &ignored); /* the report remembers a failure to print */
		result_clear(&merged);
	}
	rounds_free(&rounds);
}

void job_run_section(struct job *job, const struct section *section)
{
	struct text label = text_safe(
		section->name ? text_format("[%s] ", text_shortened(section->name, 30).s).s : "");
	struct watcher watcher = { job, section, .label = label.s };
	const struct observer observer = { on_result, on_interval,
					   report_follows_progress(&job->report) ? on_progress
										 : NULL,
					   .context = &watcher };

	if (section->repeat > 1)
		run_repeatedly(&watcher);
	else
		session_measure(&job->session, &section->spec, observer);
}

int job_close(struct job *job)
{
	coordinator_list_events(&job->session.coordinator, &job->report.document.events);
	report_conclude(&job->report);

	int status = status_worse(document_exit_status(&job->report.document),
				  session_cause(&job->session)->status);

	session_close(&job->session, status, report_reason(&job->report));
	return status_worse(status, report_close(&job->report));
}
