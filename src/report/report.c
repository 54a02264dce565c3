#include "report/report.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/result.h"
#include "report/formats.h"

format_writer *format_writer_of(enum format format)
{
	static format_writer *const writers[] = {
		[FORMAT_TABLE] = table_write,
		[FORMAT_JSON] = json_write,
		[FORMAT_CSV] = csv_write,
	};

	return writers[format];
}

int report_open(struct report *report, const struct options *options, char *const *argv,
		struct error *err)
{
	for (size_t i = 0; i < options->outputs.count; i++)
		if (file_check(options->outputs.each[i].path, err))
			return -1;
	*report = (struct report){
		.document = document_new(argv),
		.format = options->format,
		.outputs = &options->outputs,
		.streams = options->format == FORMAT_TABLE,
		.table = { .file = stdout },
		.shows_progress = isatty(STDERR_FILENO),
		.told = json_object(),
	};
	return 0;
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

void report_progress(void *report, const json_t *result, double done)
{
	struct text line = text_format("measuring %s", size_text(json_count_at(result, "size")).s);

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
	document_add(report->document, result);
	if (report->streams) {
		table_add(&report->table, result);
		rc = flush_table(report, err);
	}
	/* A table carries its warnings, so they are repeated only where it is not seen. */
	json_array_foreach(json_at(result, "warnings"), i, warning)
		if (!report->streams || !has_one_reader())
			tell_once(report, "warning: ", json_string_value(warning));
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

const char *report_reason(const struct report *report)
{
	int worst = document_exit_status(report->document);
	const json_t *result;
	size_t i;

	json_array_foreach(json_at(report->document, "results"), i, result)
		if (result_exit_status(result) == worst)
			return json_text_at(result, "reason");
	return "";
}

int report_close(struct report *report)
{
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
	table_end(&report->table);
	if (report->format != FORMAT_TABLE)
		format_writer_of(report->format)(stdout, report->document);
	if (report->has_lost_output || flush_table(report, &err))
		status = status_worse(status, STATUS_ERROR);
	json_decref(report->document);
	json_decref(report->told);
	return status;
}
