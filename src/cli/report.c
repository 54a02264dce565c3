/* The report command. */
#include "report/report.h"

#include <string.h>

#include "cli/cli.h"
#include "judge/saved_run.h"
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

/* A cluster's figures are those of its pairs, and not of its results. */
static int judge_afresh(struct report *report, struct options *options, struct error *err)
{
	struct document *document = &report->document, baseline;
	double tolerance;

	if (!document_is_cluster(document)) {
		if (baseline_open(&report->baseline, options, err))
			return -1;
		if (document->baseline.compared == 0) /* the reason is the old baseline's */
			string_set(&document->origin.reason, NULL);
		list_for_each(result, document->results)
			baseline_judge(&report->baseline, result);
		document_judge_again(document);
		return 0;
	}

	int rc = saved_read_cluster(&baseline, "--baseline", options->baseline, err)
			 ?: baseline_tolerance(options, &tolerance, err);

	if (!rc)
		saved_run_judge(document, &baseline, options->baseline, tolerance);
	document_clear(&baseline);
	return rc;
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

	struct options unjudged = options; /* the kind of baseline depends on the files */

	unjudged.baseline = NULL;
	unjudged.tolerance.unit = options.baseline ? UNIT_NONE : options.tolerance.unit;
	if (report_open(&report, &unjudged, invocation->argv, &err))
		return error_report(&err);
	if (read_files(&report.document, &files, &err) ||
	    (options.baseline && judge_afresh(&report, &options, &err))) {
		report_abandon(&report);
		return error_report(&err);
	}
	report_defer(&report);
	return report_close(&report);
}
