/* What an end shows and saves as the results come: the table, stock's JSON and fabperf's own. */
#include "compat/perftest.h"

#include "report/formats.h"

#define DEFAULT_JSON_PATH "perftest_out.json"

int sheet_open(struct perftest *run, char *const *argv, struct error *err)
{
	const struct flags *flags = &run->flags;

	run->json_path = flags->each[FLAG_JSON_FILE].text;
	if (!run->json_path && flag_given(flags, FLAG_JSON))
		run->json_path = DEFAULT_JSON_PATH;
	if (flag_given(flags, FLAG_CYCLES))
		clock_init(&run->clock);
	if (flag_given(flags, FLAG_CYCLES) && !run->clock.cycles)
		return error_usage(err, "-C is refused: this host has no steady cycle counter");
	if ((run->json_path && file_check(run->json_path, err)) ||
	    report_open(&run->report, &run->options, argv, err))
		return -1;
	run->report.streams = false;
	run->rows = json_array();
	return 0;
}

static bool shows_table(const struct perftest *run)
{
	return run->info && !flag_given(&run->flags, FLAG_OUTPUT);
}

void sheet_begin(struct perftest *run, const struct result *result)
{
	if (run->info || !result_has_settings(result))
		return;
	run->info = perftest_info(run, result);
	if (shows_table(run)) {
		perftest_print_info(&run->flags, run->info);
		perftest_print_titles(&run->flags);
	}
	fflush(stdout);
}

int sheet_period(struct perftest *run, const struct result *result, const struct part *period,
		 struct error *err)
{
	if (!flag_given(&run->flags, FLAG_INFINITELY))
		return 0;
	json_t *row = perftest_row(run, result, period, DIRECTION_BOTH);

	sheet_begin(run, result);
	perftest_print_row(&run->flags, row);
	json_decref(row);
	run->periods++;
	return report_flush(err);
}

static void reword(const char **string)
{
	char text[1024];

	TEXT_COPY(text, *string);
	perftest_reword(text, sizeof(text));
	string_set(string, text);
}

static void add_row(struct perftest *run, const struct result *result)
{
	json_t *row = perftest_row(run, result, NULL, DIRECTION_BOTH);

	if (run->options.spec.keeps_samples && perftest_is_client(run))
		perftest_print_samples(run, result);
	if (!run->periods)
		perftest_print_row(&run->flags, row);
	json_put_text(row, "status", result_status_names[result->status]);
	json_array_append_new(run->rows, row);
}

int sheet_result(struct perftest *run, struct result *result, struct error *err)
{
	sheet_begin(run, result);
	reword(&result->reason);
	list_for_each(warning, result->warnings)
		reword(warning);
	if (perftest_has_row(result))
		add_row(run, result);
	results_add(&run->results, result);
	return report_flush(err);
}

void sheet_fail(struct perftest *run, const struct error *why)
{
	const struct spec *spec = &run->options.spec;
	struct error ignored; /* closing finds it again */
	struct result result;

	result_init(&result, spec, spec->provider, spec->endpoint, NOT_SET);
	result_fail(&result, why);
	sheet_result(run, &result, &ignored);
	result_clear(&result);
}

/* Stock's "results" is the last size. Under --output it has that figure by another name. */
static int save_stock_json(const struct perftest *run, struct error *err)
{
	static const char *const only_names[] = { "bw_avg", "msgRate_avg", "avg_lat" };
	const struct flags *flags = &run->flags;
	json_t *last = json_copy(json_array_get(run->rows, json_array_size(run->rows) - 1));
	json_t *json = json_pack("{so so sO}", "test_info",
				 run->info ? json_incref(run->info) : json_object(), "results",
				 last ? last : json_object(), "all_results", run->rows);

	if (last && flag_given(flags, FLAG_OUTPUT))
		json_object_set(last, only_names[flag_count(flags, FLAG_OUTPUT)],
				json_at(last, perftest_only_key(flags)));
	json_put_text(json, "verdict", verdict_names[run->report.document.origin.verdict]);
	json_put_text(json, "reason", report_reason(&run->report));

	int rc = file_save_json(run->json_path, json, err);

	json_decref(json);
	return rc;
}

void sheet_end_table(struct perftest *run)
{
	uint64_t gid = json_count_at(run->info, "GID_index");
	struct error ignored; /* only a streamed table can fail there */

	if (shows_table(run))
		perftest_print_rule();
	if (flag_given(&run->flags, FLAG_BOTH) && json_array_size(run->rows)) {
		perftest_print_direction(run, true);
		perftest_print_direction(run, false);
	}
	fflush(stdout);
	if (flag_given(&run->flags, FLAG_GID) && json_at(run->info, "GID_index") &&
	    gid != flag_count(&run->flags, FLAG_GID))
		complain("warning: -x chose the address, but libfabric uses its GID %u",
			 (unsigned)gid);
	list_for_each(result, run->results)
		report_result(&run->report, result, &ignored);
}

int sheet_close(struct perftest *run)
{
	int status = STATUS_OK;
	struct error err;

	if (run->json_path && save_stock_json(run, &err))
		status = error_report(&err);
	json_decref(run->info);
	results_free(&run->results);
	json_decref(run->rows);
	return status_worse(status, report_close(&run->report));
}
