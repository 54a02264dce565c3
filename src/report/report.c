#include "report/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "report/fleet.h"
#include "report/verdict.h"
#include "result/result.h"

int report_open(struct report *report, const struct options *options, char *const *argv,
		struct error *err)
{
	*report = (struct report){
		.format = options->format,
		.outputs = &options->outputs,
		.streams = options->format == FORMAT_TABLE,
		.table = { .file = stdout, .hides_verifying = options->burn_in_ns },
		.shows_progress = isatty(STDERR_FILENO),
	};
	for (size_t i = 0; i < options->outputs.count; i++)
		if (file_check(options->outputs.each[i].path, err))
			return -1;
	if (baseline_open(&report->baseline, options, err))
		return -1;
	document_init(&report->document, argv);
	live_open(&report->live, options, &report->document);
	return 0;
}

void report_set_acceptance(struct report *report, const struct acceptance *acceptance)
{
	struct file_copy *copy = &report->document.origin.acceptance;

	string_set(&copy->path, acceptance->path);
	strings_extend(&copy->lines, &acceptance->lines);
}

void report_defer(struct report *report)
{
	report->streams = false;
	report->is_deferred = true;
}

int report_flush(struct error *err)
{
	errno = 0;
	if (!fflush(stdout) && !ferror(stdout))
		return 0;
	return error_set(err, "cannot write to standard output%s%s", errno ? ": " : "",
			 errno ? strerror(errno) : "");
}

void report_status(struct report *report, const char *line)
{
	if (report->shows_progress && (*line || report->progress_is_showing))
		fprintf(stderr, "\r%s\033[K", text_shortened(line, 79).s);
	report->progress_is_showing = *line;
}

bool report_follows_progress(const struct report *report)
{
	return report->shows_progress || report->live.streams.count || report->live.has_gauges;
}

void report_progress_of(struct report *report, const char *lead, const struct result *result,
			double done)
{
	struct text line = text_format("%smeasuring %s", lead, size_text(result->size).s);

	if (done >= 0)
		TEXT_APPEND(line.s, ": %.0f%%", 100 * done);
	else
		TEXT_APPEND(line.s, " until interrupted");
	report_status(report, line.s);
	live_refresh(&report->live, result);
}

bool report_has_one_reader(void)
{
	struct stat out, errors;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &errors) &&
	       out.st_dev == errors.st_dev && out.st_ino == errors.st_ino;
}

/* What the table carries is repeated on standard error only where the table is not seen. */
static bool table_is_seen(const struct report *report)
{
	return (report->streams || (report->is_deferred && report->format == FORMAT_TABLE)) &&
	       report_has_one_reader();
}

static void tell_once(struct report *report, const char *lead, const char *text)
{
	if (*text && set_add(&report->told, text)->count == 1)
		complain("%s%s", lead, text);
}

static void tell_each(struct report *report, const char *lead, const struct strings *texts)
{
	list_for_each(text, *texts)
		tell_once(report, lead, *text);
}

/* Files can still take the results when standard output cannot, but nobody may be watching. */
static int flush_table(struct report *report, struct error *err)
{
	if (!report_flush(err))
		return 0;
	tell_once(report, "", err->text);
	report->streams = false;
	report->has_lost_output = true;
	return -1;
}

static int check_stream(struct report *report, struct error *err)
{
	return report->format == FORMAT_NDJSON ? flush_table(report, err) : 0;
}

/* Where there are checkpoints, only they have a document to make gauges of. */
static int refresh(struct report *report, const struct result *running, struct error *err)
{
	report->live.has_news = !report->has_checkpoints;
	live_refresh(&report->live, running);
	return check_stream(report, err);
}

int report_result(void *context, struct result *result, struct error *err)
{
	struct report *report = context;

	report_status(report, "");
	baseline_judge(&report->baseline, result);
	document_add(&report->document, result);

	int rc = refresh(report, NULL, err);

	if (report->streams) {
		table_add(&report->table, result);
		rc = flush_table(report, err);
	}
	if (!table_is_seen(report))
		tell_each(report, "warning: ", &result->warnings);
	if (!table_is_seen(report) ||
	    !(result_is_whole(result) || *result->section || report->is_deferred))
		tell_once(report, "", result->reason);
	return rc;
}

int report_interval(void *context, const struct result *result, const struct part *period,
		    struct error *err)
{
	struct report *report = context;

	if (!report->streams)
		return 0;
	report_status(report, "");
	table_add_interval(&report->table, result, period);
	return flush_table(report, err);
}

int report_period(void *context, const struct result *result, const struct part *period,
		  struct error *err)
{
	struct report *report = context;

	live_add(&report->live, result, period);
	return refresh(report, result, err);
}

int report_run(void *context, const struct result *result, struct error *err)
{
	struct report *report = context;

	live_add(&report->live, result, NULL);
	return check_stream(report, err);
}

void report_event(void *context, const struct event *event)
{
	live_add_event(&((struct report *)context)->live, event);
}

void report_conclude(struct report *report)
{
	if (report->is_concluded)
		return;
	report->is_concluded = true;
	baseline_conclude(&report->baseline, &report->document);
	summary_put_notes(&report->document);
}

const char *report_reason(const struct report *report)
{
	int worst = document_exit_status(&report->document);

	list_for_each(result, report->document.results)
		if (result_exit_status(result) == worst)
			return result->reason;
	return report->document.origin.reason;
}

/* A launcher gives both streams pipes of their own, and then shows them together. */
static void tell_of_cluster(struct report *report)
{
	const struct fleet *fleet = &report->document.fleet;
	struct strings faults = fleet_faults(&report->document);
	struct strings findings = fleet_finding_sentences(fleet);

	if (!table_is_seen(report))
		tell_each(report, "warning: ", &fleet->cluster.warnings);
	if (report->format != FORMAT_TABLE) {
		tell_each(report, "", &faults);
		list_for_each(finding, findings) /* complain would cut a long list of hosts */
			fprintf(stderr, "fabperf: %s\n", *finding);
	}
	strings_free(&faults);
	strings_free(&findings);
}

static void tell_events(struct report *report)
{
	struct strings events = events_describe(&report->document.events, EVENTS_SHOWN);

	tell_each(report, "event: ", &events);
	strings_free(&events);
}

static void finish_output(struct report *report)
{
	const struct document *document = &report->document;

	table_end(&report->table);
	if (report->streams)
		verdict_print(stdout, document);
	else if (report->format == FORMAT_TABLE ? report->is_deferred
						: report->format != FORMAT_NDJSON)
		format_writer_of(report->format)(stdout, document);
	if (report->format != FORMAT_TABLE)
		tell_events(report);
	if (document_is_cluster(document)) {
		tell_of_cluster(report);
	} else if (!table_is_seen(report) && summary_is_judged(document)) {
		tell_each(report, "note: ", &document->notes);
		tell_once(report, "", document->origin.reason);
	}
}

void report_abandon(struct report *report)
{
	baseline_close(&report->baseline);
	document_clear(&report->document);
	set_free(&report->told);
}

int report_close(struct report *report)
{
	report_conclude(report);

	int status = document_exit_status(&report->document);
	struct error err;

	report_status(report, "");
	for (size_t i = 0; i < report->outputs->count; i++) {
		const struct output_file *output = &report->outputs->each[i];

		if (output->format != FORMAT_NDJSON &&
		    file_save(output->path, output->format, &report->document, &err)) {
			complain("%s", err.text);
			status = status_worse(status, STATUS_ERROR);
		}
	}
	if (live_close(&report->live))
		status = status_worse(status, STATUS_ERROR);
	finish_output(report);
	if (report->has_lost_output || flush_table(report, &err))
		status = status_worse(status, STATUS_ERROR);
	report_abandon(report);
	return status;
}
