#include "cli/job.h"

#include <inttypes.h>
#include <string.h>

#include "model/repeats.h"
#include "model/result.h"

struct watcher {
	struct job *job;
	const struct section *section; /* for results that are reported as they come */
	json_t *rounds;		       /* for those that are held back */
	const char *label;
	struct error fault;
};

int job_open(struct job *job, const struct invocation *invocation, const struct options *options,
	     struct error *err)
{
	sigset_t held = cli_admit_signals(); /* a baseline may be long, or a pipe */
	int rc = report_open(&job->report, options, invocation->argv, err);

	cli_hold_signals(&held);
	if (rc)
		return -1;
	json_put_text(job->report.document, "target", options->contact.host);
	if (!session_init(&job->session, &options->contact, invocation->signals, err))
		return 0;
	session_close(&job->session, err->status, NULL);
	report_abandon(&job->report);
	return -1;
}

static int on_result(void *context, json_t *result, struct error *err)
{
	const struct watcher *watcher = context;

	json_put_text(result, "section", watcher->section->name);
	limits_judge(&watcher->section->limits, result);
	return report_result(&watcher->job->report, result, err);
}

static int on_interval(void *context, const json_t *result, const json_t *row, struct error *err)
{
	const struct watcher *watcher = context;

	return watcher->section->name ? 0
				      : report_interval(&watcher->job->report, result, row, err);
}

static void on_progress(void *context, const json_t *result, double done)
{
	const struct watcher *watcher = context;

	report_progress_of(&watcher->job->report, watcher->label, result, done);
}

static int on_round_result(void *context, json_t *result, struct error *err)
{
	struct watcher *watcher = context;
	bool only_unfit = json_at(result, "settings") &&
			  !strcmp(json_text_at(result, "status"), "unsupported");

	(void)err;
	repeats_add(watcher->rounds, result);
	if (!result_is_whole(result) && !only_unfit)
		error_describe(&watcher->fault, STATUS_ERROR, "%s", json_text_at(result, "reason"));
	return 0;
}

int job_run_round(struct job *job, const struct spec *spec, json_t *rounds, const char *label,
		  struct error *err)
{
	struct watcher watcher = { job, .rounds = rounds, .label = label };
	const struct observer observer = { on_round_result, NULL,
					   job->report.shows_progress ? on_progress : NULL,
					   &watcher };

	session_measure(&job->session, spec, &observer);
	*err = session_is_over(&job->session) ? job->session.cause : watcher.fault;
	return err->status ? -1 : 0;
}

static void run_repeatedly(struct watcher *watcher)
{
	const struct section *section = watcher->section;
	json_t *rounds = json_object(), *runs, *row;
	struct error why_fewer = { 0 }, ignored;
	const char *key;
	size_t i;

	for (uint64_t round = 1; round <= section->repeat; round++) {
		struct text label = text_format("%srun %" PRIu64 " of %" PRIu64 ", ",
						watcher->label, round, section->repeat);

		if (job_run_round(watcher->job, &section->spec, rounds, label.s, &why_fewer))
			break;
	}
	json_object_foreach(rounds, key, runs) {
		json_t *result = repeats_merge(runs, section->repeat, &why_fewer);

		json_array_foreach(json_at(result, "intervals"), i, row)
			on_interval(watcher, result, row, &ignored);
		on_result(watcher, result, &ignored); /* the report remembers a failure to print */
		json_decref(result);
	}
	json_decref(rounds);
}

void job_run_section(struct job *job, const struct section *section)
{
	struct text label =
		text_safe(section->name ? text_format("[%.30s] ", section->name).s : "");
	struct watcher watcher = { job, section, .label = label.s };
	const struct observer observer = { on_result, on_interval,
					   job->report.shows_progress ? on_progress : NULL,
					   &watcher };

	if (section->repeat > 1)
		run_repeatedly(&watcher);
	else
		session_measure(&job->session, &section->spec, &observer);
}

int job_close(struct job *job)
{
	report_conclude(&job->report);

	int status =
		status_worse(document_exit_status(job->report.document), job->session.cause.status);

	session_close(&job->session, status, report_reason(&job->report));
	return status_worse(status, report_close(&job->report));
}
