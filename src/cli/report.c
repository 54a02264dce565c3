/* The report command. */
#include "report/report.h"

#include <string.h>

#include "cli/cli.h"
#include "result/saved.h"

static bool base_names_differ(const struct operands *files)
{
	struct set names = { 0 };

	for (size_t i = 0; i < files->count; i++)
		set_add(&names, basename(files->each[i]));

	bool differ = names.count == files->count;

	set_free(&names);
	return differ;
}

/* One file stays what it was, with its own command and time. Several go into the new document. */
static int read_files(struct document *document, const struct operands *files, struct error *err)
{
	bool by_base_name = base_names_differ(files);
	struct document saved;
	int rc = 0;

	if (files->count == 1) {
		document_clear(document);
		return saved_read(document, files->each[0], err);
	}
	for (size_t i = 0; !rc && i < files->count; i++) {
		const char *path = files->each[i];

		rc = saved_read(&saved, path, err);
		if (!rc)
			document_overlay(document, &saved, by_base_name ? basename(path) : path);
		document_clear(&saved);
	}
	return rc;
}

static void judge_afresh(struct baseline *baseline, struct document *document)
{
	struct results results = document->results;

	document->results = (struct results){ 0 };
	document->origin.verdict = VERDICT_INCOMPLETE;
	if (document->baseline.compared == 0) /* the reason is the old baseline's */
		string_set(&document->origin.reason, NULL);
	list_for_each(result, results) {
		baseline_judge(baseline, result);
		document_add(document, result);
	}
	results_free(&results);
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
	if (read_files(&report.document, &files, &err)) {
		report_abandon(&report);
		return error_report(&err);
	}
	if (options.baseline)
		judge_afresh(&report.baseline, &report.document);
	report_defer(&report);
	return report_close(&report);
}
