/* What an end shows and saves as the results come: the table, stock's JSON and fabperf's own. */
#include "compat/perftest.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report/formats.h"

#define DEFAULT_JSON_PATH "perftest_out.json"

int perftest_output_open(struct perftest *perftest, char *const *argv, struct error *err)
{
	const struct flags *flags = &perftest->flags;

	perftest->json_path = flags->each[FLAG_JSON_FILE].text;
	if (!perftest->json_path && flag_given(flags, FLAG_JSON))
		perftest->json_path = DEFAULT_JSON_PATH;
	if (flag_given(flags, FLAG_CYCLES))
		clock_init(&perftest->clock);
	if (flag_given(flags, FLAG_CYCLES) && !perftest->clock.cycles)
		return error_usage(err, "-C is refused: this host has no steady cycle counter");
	if ((perftest->json_path && file_check(perftest->json_path, err)) ||
	    report_open(&perftest->report, &perftest->options, argv, err))
		return -1;
	perftest->report.streams = false;
	perftest->rows = json_array();
	return 0;
}

static bool shows_table(const struct perftest *perftest)
{
	return perftest->info && !flag_given(&perftest->flags, FLAG_OUTPUT);
}

void perftest_output_begin(struct perftest *perftest, const struct result *result)
{
	if (perftest->info || !result_has_settings(result))
		return;
	perftest->info = perftest_info(perftest, result);
	if (shows_table(perftest)) {
		perftest_print_info(&perftest->flags, perftest->info);
		perftest_print_titles(&perftest->flags);
	}
	fflush(stdout);
}

int perftest_output_period(void *context, const struct result *result, const struct part *period,
			   struct error *err)
{
	struct perftest *perftest = context;

	if (!flag_given(&perftest->flags, FLAG_INFINITELY))
		return 0;
	json_t *row = perftest_row(perftest, result, period, DIRECTION_BOTH);

	perftest_output_begin(perftest, result);
	perftest_print_row(&perftest->flags, row);
	json_decref(row);
	perftest->periods++;
	return report_flush(err);
}

static void add_row(struct perftest *perftest, const struct result *result)
{
	json_t *row = perftest_row(perftest, result, NULL, DIRECTION_BOTH);

	if (perftest->options.spec.keeps_samples && perftest_is_client(perftest))
		perftest_print_samples(perftest, result);
	if (!perftest->periods)
		perftest_print_row(&perftest->flags, row);
	json_put_text(row, "status", result_status_names[result->status]);
	json_array_append_new(perftest->rows, row);
}

int perftest_output_result(struct perftest *perftest, struct result *result, struct error *err)
{
	perftest_output_begin(perftest, result);
	if (perftest_has_row(result))
		add_row(perftest, result);
	results_add(&perftest->results, result);
	return report_flush(err);
}

void perftest_output_fail(struct perftest *perftest, const struct error *why)
{
	const struct spec *spec = &perftest->options.spec;
	struct error ignored; /* closing finds it again */
	struct result result;

	result_init(&result, spec, spec->provider, spec->endpoint, NOT_SET);
	result_fail(&result, why);
	perftest_output_result(perftest, &result, &ignored);
	result_clear(&result);
}

/*
 * Scripts search the lines for a key, and must find it once. So in "all_results", whose keys alone
 * are indented this far, a key's first letter is an escape: the same to a parser, but not to grep.
 */
static char *stock_json_text(const json_t *json)
{
	static const char row_key[] = "\n      \"";
	char *plain = json_dumps(json, JSON_INDENT(2) | JSON_REAL_PRECISION(10));
	const char *rest = plain;

	if (!plain)
		out_of_memory();

	char *text = allocate(strlen(plain) + 1, 2), *end = text;

	for (const char *key; (key = strstr(rest, row_key)); rest = key + 1) {
		key += strlen(row_key);
		end += sprintf(end, "%.*s\\u%04x", (int)(key - rest), rest, *key);
	}
	sprintf(end, "%s\n", rest);
	free(plain);
	return text;
}

/* Stock's "results" is the last size. Under --output it has that figure by another name. */
static int save_stock_json(const struct perftest *perftest, struct error *err)
{
	static const char *const only_names[] = { "bw_avg", "msgRate_avg", "avg_lat" };
	const struct flags *flags = &perftest->flags;
	json_t *last =
		json_copy(json_array_get(perftest->rows, json_array_size(perftest->rows) - 1));
	json_t *json =
		json_pack("{so so sO}", "test_info",
			  perftest->info ? json_incref(perftest->info) : json_object(), "results",
			  last ? last : json_object(), "all_results", perftest->rows);

	if (last && flag_given(flags, FLAG_OUTPUT))
		json_object_set(last, only_names[flag_count(flags, FLAG_OUTPUT)],
				json_at(last, perftest_only_key(flags)));
	json_put_text(json, "verdict", verdict_names[perftest->report.document.origin.verdict]);
	json_put_text(json, "reason", report_reason(&perftest->report));

	char *text = stock_json_text(json);
	int rc = file_save_text(perftest->json_path, text, err);

	free(text);
	json_decref(json);
	return rc;
}

/* A script that captures both streams may take the last '-' in them for the closing rule. */
static void warn(struct perftest *perftest, const char *warning)
{
	const char *hyphen = !isatty(STDOUT_FILENO) && report_has_one_reader() ? "\u2010" : "-";
	char text[2048] = "";

	for (const char *c = warning; *c; c++)
		TEXT_APPEND(text, "%s", *c == '-' ? hyphen : (char[]){ *c, '\0' });
	if (set_add(&perftest->report.told, warning)->count == 1)
		complain("warning: %s", text);
}

static bool was_validated(const struct perftest *perftest)
{
	list_for_each(result, perftest->results)
		if (!result_is_whole(result) || result_exit_status(result) > STATUS_MISSED)
			return false;
	return perftest->options.spec.verify;
}

void perftest_output_end_table(struct perftest *perftest)
{
	uint64_t gid = json_count_at(perftest->info, "GID_index");
	struct error ignored; /* only a streamed table can fail there */

	if (shows_table(perftest))
		perftest_print_rule();
	if (flag_given(&perftest->flags, FLAG_BOTH) && json_array_size(perftest->rows)) {
		perftest_print_direction(perftest, true);
		perftest_print_direction(perftest, false);
	}
	if (shows_table(perftest) && perftest->results.count && was_validated(perftest))
		puts("VALIDATION: PASSED");
	fflush(stdout);
	if (flag_given(&perftest->flags, FLAG_GID) && json_at(perftest->info, "GID_index") &&
	    gid != flag_count(&perftest->flags, FLAG_GID))
		warn(perftest, text_format("-x chose the address, but libfabric uses its GID %u",
					   (unsigned)gid)
				       .s);
	list_for_each(result, perftest->results) {
		list_for_each(warning, result->warnings)
			warn(perftest, *warning);
		report_result(&perftest->report, result, &ignored);
	}
}

int perftest_output_close(struct perftest *perftest)
{
	int status = STATUS_OK;
	struct error err;

	if (perftest->json_path && save_stock_json(perftest, &err))
		status = error_report(&err);
	json_decref(perftest->info);
	results_free(&perftest->results);
	json_decref(perftest->rows);
	return status_worse(status, report_close(&perftest->report));
}
