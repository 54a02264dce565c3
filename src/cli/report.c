/* The report command. */
#include "report/report.h"

#include <string.h>

#include "cli/cli.h"
#include "model/result.h"
#include "model/saved.h"

static bool base_names_differ(const struct operands *files)
{
	json_t *names = json_object();

	for (size_t i = 0; i < files->count; i++)
		json_object_set_new_nocheck(names, basename(files->each[i]), json_null());

	bool differ = json_object_size(names) == files->count;

	json_decref(names);
	return differ;
}

/* One file stays what it was, with its own command and time. Several go into the new document. */
static int read_files(struct report *report, const struct operands *files, struct error *err)
{
	bool by_base_name = base_names_differ(files);

	for (size_t i = 0; i < files->count; i++) {
		const char *path = files->each[i];
		json_t *saved = saved_read(path, err);

		if (!saved)
			return -1;
		if (files->count > 1) {
			saved_overlay(report->document, saved,
				      by_base_name ? basename(path) : path);
		} else {
			json_object_clear(report->document);
			json_object_update(report->document, saved);
		}
		json_decref(saved);
	}
	return 0;
}

static void judge_afresh(struct report *report)
{
	json_t *results = json_incref(json_at(report->document, "results")), *result;
	size_t i;

	json_object_set_new(report->document, "results", json_array());
	json_put_text(report->document, "verdict", "incomplete");
	if (json_at(report->document, "baseline") &&
	    !json_count_at(report->document, "baseline.compared"))
		json_object_del(report->document, "reason"); /* which the old baseline gave it */
	json_array_foreach(results, i, result) {
		baseline_judge(&report->baseline, result);
		document_add(report->document, result);
	}
	json_decref(results);
}

int run_report(const struct invocation *invocation)
{
	struct options options;
	struct operands files;
	struct report report;
	struct error err;

	options_init(&options, TEST_LAT);
	if (cli_parse(invocation, &options, &files, OPERANDS_MAX, &err))
		return error_report(&err);
	if (!files.count) {
		complain("report needs a result file, such as one saved with -o run.json");
		return STATUS_USAGE;
	}
	cli_admit_signals();
	if (report_open(&report, &options, invocation->argv, &err))
		return error_report(&err);
	if (read_files(&report, &files, &err)) {
		report_abandon(&report);
		return error_report(&err);
	}
	if (options.baseline)
		judge_afresh(&report);
	report_defer(&report);
	return report_close(&report);
}
