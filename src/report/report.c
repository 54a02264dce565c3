#include "report/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/result.h"
#include "report/fleet.h"
#include "report/verdict.h"

format_writer *format_writer_of(enum format format)
{
	static format_writer *const writers[] = {
		[FORMAT_TABLE] = table_write, [FORMAT_JSON] = json_write,
		[FORMAT_CSV] = csv_write,     [FORMAT_JUNIT] = junit_write,
		[FORMAT_HTML] = html_write,   [FORMAT_PROMETHEUS] = prometheus_write,
	};

	return writers[format];
}

int report_open(struct report *report, const struct options *options, char *const *argv,
		struct error *err)
{
	struct baseline baseline;

	for (size_t i = 0; i < options->outputs.count; i++)
		if (file_check(options->outputs.each[i].path, err))
			return -1;
	if (baseline_open(&baseline, options, err))
		return -1;
	*report = (struct report){
		.document = document_new(argv),
		.format = options->format,
		.outputs = &options->outputs,
		.streams = options->format == FORMAT_TABLE,
		.table = { .file = stdout },
		.baseline = baseline,
		.shows_progress = isatty(STDERR_FILENO),
		.told = json_object(),
	};
	return 0;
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
		fprintf(stderr, "\r%.79s\033[K", line);
	report->progress_is_showing = *line;
}

void report_progress_of(struct report *report, const char *lead, const json_t *result, double done)
{
	struct text line =
		text_format("%smeasuring %s", lead, size_text(json_count_at(result, "size")).s);

	if (done >= 0)
		TEXT_APPEND(line.s, ": %.0f%%", 100 * done);
	else
		TEXT_APPEND(line.s, " until interrupted");
	report_status(report, line.s);
}

static bool has_one_reader(void)
{
	struct stat out, errors;

	return !fstat(STDOUT_FILENO, &out) && !fstat(STDERR_FILENO, &errors) &&
	       out.st_dev == errors.st_dev && out.st_ino == errors.st_ino;
}

/* What the table carries is repeated on standard error only where the table is not seen. */
static bool table_is_seen(const struct report *report)
{
	return (report->streams || (report->is_deferred && report->format == FORMAT_TABLE)) &&
	       has_one_reader();
}

static void tell_once(struct report *report, const char *lead, const char *text)
{
	if (!text || json_object_get(report->told, text))
		return;
	json_object_set_new(report->told, text, json_null());
	complain("%s%s", lead, text);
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

int report_result(void *context, json_t *result, struct error *err)
{
	struct report *report = context;
	const json_t *warning;
	int rc = 0;
	size_t i;

	report_status(report, "");
	baseline_judge(&report->baseline, result);
	document_add(report->document, result);
	if (report->streams) {
		table_add(&report->table, result);
		rc = flush_table(report, err);
	}
	json_array_foreach(json_at(result, "warnings"), i, warning)
		if (!table_is_seen(report))
			tell_once(report, "warning: ", json_string_value(warning));
	if (!table_is_seen(report) ||
	    !(result_is_whole(result) || json_at(result, "section") || report->is_deferred))
		tell_once(report, "", json_string_value(json_at(result, "reason")));
	return rc;
}

int report_interval(void *context, const json_t *result, const json_t *row, struct error *err)
{
	struct report *report = context;

	if (!report->streams)
		return 0;
	report_status(report, "");
	table_add_interval(&report->table, result, row);
	return flush_table(report, err);
}

void report_conclude(struct report *report)
{
	if (report->is_concluded)
		return;
	report->is_concluded = true;
	baseline_conclude(&report->baseline, report->document);
	summary_put_notes(report->document);
}

const char *report_reason(const struct report *report)
{
	int worst = document_exit_status(report->document);
	const json_t *result;
	size_t i;

	json_array_foreach(json_at(report->document, "results"), i, result)
		if (result_exit_status(result) == worst)
			return json_text_at(result, "reason");
	return json_text_at(report->document, "reason");
}

static void tell_each(struct report *report, const char *lead, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		tell_once(report, lead, json_string_value(json_array_get(texts, i)));
}

/* A launcher gives both streams pipes of their own, and then shows them together. */
static void tell_of_cluster(struct report *report)
{
	json_t *faults = fleet_faults(report->document), *suspect;
	size_t i;

	if (!table_is_seen(report))
		tell_each(report, "warning: ", json_at(report->document, "cluster.warnings"));
	if (report->format != FORMAT_TABLE) {
		tell_each(report, "", faults);
		json_array_foreach(json_at(report->document, "suspects"), i, suspect)
			complain("suspect %s: %s", fleet_suspect_title(suspect).s,
				 json_text_at(suspect, "reason"));
	}
	json_decref(faults);
}

static void finish_output(struct report *report)
{
	table_end(&report->table);
	if (report->streams)
		verdict_print(stdout, report->document);
	else if (report->format != FORMAT_TABLE || report->is_deferred)
		format_writer_of(report->format)(stdout, report->document);
	if (json_at(report->document, "cluster")) {
		tell_of_cluster(report);
	} else if (!table_is_seen(report) && summary_is_judged(report->document)) {
		tell_each(report, "note: ", json_at(report->document, "notes"));
		tell_once(report, "", json_string_value(json_at(report->document, "reason")));
	}
}

void report_abandon(struct report *report)
{
	baseline_close(&report->baseline);
	json_decref(report->document);
	json_decref(report->told);
}

int report_close(struct report *report)
{
	report_conclude(report);

	int status = document_exit_status(report->document);
	struct error err;

	report_status(report, "");
	for (size_t i = 0; i < report->outputs->count; i++) {
		const struct output_file *output = &report->outputs->each[i];

		if (file_save(output->path, format_writer_of(output->format), report->document,
			      &err)) {
			complain("%s", err.text);
			status = status_worse(status, STATUS_ERROR);
		}
	}
	finish_output(report);
	if (report->has_lost_output || flush_table(report, &err))
		status = status_worse(status, STATUS_ERROR);
	report_abandon(report);
	return status;
}
