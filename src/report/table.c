#include "report/table.h"

#include <stdlib.h>
#include <string.h>

#include "report/check_rows.h"
#include "report/fleet.h"
#include "report/verdict.h"

static bool is_shown(const struct metric *metric, const struct result *result)
{
	if (!metric->column[result->test].title)
		return false;
	switch (metric->shown) {
	case SHOWN_BOTH_WAYS:
		return result->direction == DIRECTION_BOTH;
	case SHOWN_REPEATED:
		return result_has_repeats(result);
	case SHOWN_FOR_DATAGRAMS:
		return result->endpoint == ENDPOINT_DGRAM;
	case SHOWN_WITH_LINK:
		return is_known(setup_device(&result->ends[CLIENT], 0).link_bytes_per_s);
	default:
		return true;
	}
}

static struct text cell(const struct metric *metric, const struct result *result,
			const struct part *part)
{
	double value = metric_value(metric, result, part);
	double scale = metric->column[result->test].scale;
	struct text count = count_text(nearest_count(value));

	if (!is_known(value))
		return text_format("%s", "");
	if (metric->unit == UNIT_BYTES_PER_S)
		return decimal_text(value * (scale > 0 ? scale : 8e-9));
	if (metric->unit == UNIT_SHARE)
		return text_format("%.1f%%", 100 * value);
	if (metric == &metrics[METRIC_LOST] && value > 0)
		return text_format(
			"%s (%.3g%%)", count.s,
			100 * value /
				fmax(metric_value(&metrics[METRIC_ITERATIONS], result, part),
				     value));
	bool has_fraction =
		metric->unit == UNIT_MESSAGES_PER_S && value < 10 && value != floor(value);

	return metric->unit == UNIT_US || has_fraction ? decimal_text(value) : count;
}

static int label_width(const struct result *result)
{
	bool has_parts = is_known(result->settings.interval_seconds) ||
			 result->ends[CLIENT].devices.count > 1;

	return has_parts ? 16 : 8;
}

/* `part` is NULL for the whole result. The titles have no `label`. */
static void print_row(const struct table *table, const struct result *result, const char *label,
		      const struct part *part, const char *remark)
{
	char line[1024] = "";

	TEXT_APPEND(line, "%*s", label_width(result), label ? label : "size");
	metric_for_each(metric)
		if (table->columns >> (metric - metrics) & 1)
			TEXT_APPEND(line, " %*s", metric->column[result->test].width,
				    label ? cell(metric, result, part).s
					  : metric->column[result->test].title);
	TEXT_APPEND(line, "  %s", remark);
	for (size_t end = strlen(line); end && line[end - 1] == ' ';)
		line[--end] = '\0';
	fprintf(table->file, "%s\n", line);
}

static void print_warnings(struct table *table)
{
	if (table->warnings.count && *table->heading)
		fputc('\n', table->file);
	set_for_each(warning, table->warnings)
		fprintf(table->file, "warning: %s\n", warning->text);
	set_free(&table->warnings);
}

static void print_check(FILE *file, const struct check_row *row, const char *verdict)
{
	fprintf(file, "%8s  %-31s %16s %16s %8s  %s%s%s\n", row->size.s, row->title.s,
		row->measured.s, row->limit.s, row->margin.s, verdict, *row->remark.s ? "  " : "",
		row->remark.s);
}

static void print_check_titles(FILE *file)
{
	static const struct check_row titles = {
		{ "size" }, { "check" }, { "measured" }, { "limit" }, .margin = { "margin" }
	};

	print_check(file, &titles, "verdict");
}

/* It frees them. */
static void print_check_rows(FILE *file, struct check_rows rows)
{
	static const char *const words[] = { "pass", "FAIL", "NOT MEASURED" };

	list_for_each(row, rows)
		print_check(file, row, row->is_unjudged ? "measured" : words[row->verdict]);
	free(rows.each);
}

/* A section has shown the checks of its figures as they came. */
static void print_checks(struct table *table)
{
	bool is_section = table->judged.count && *table->judged.each->section;
	struct check_rows rows = { 0 };

	for (size_t i = 0; !is_section && i < table->judged.count; i++) {
		const struct result *result = &table->judged.each[i];

		check_rows_add_figures(&rows, result);
		if (result->checks.each && !result->checks.count) /* the baseline lacks it */
			check_rows_add_unjudged(&rows, result);
	}
	check_rows_add_ports(&rows, table->judged);
	if (!table->hides_verifying)
		check_rows_add_verified(&rows, table->judged);
	if (rows.count && !is_section) {
		fputc('\n', table->file);
		print_check_titles(table->file);
	}
	print_check_rows(table->file, rows);
	results_free(&table->judged);
}

void table_end(struct table *table)
{
	print_checks(table);
	print_warnings(table);
}

static void introduce(struct table *table, const struct result *result)
{
	char heading[HEADING_MAX];

	heading_format(result, heading, sizeof(heading));
	if (!strcmp(heading, table->heading))
		return;
	table_end(table);
	fprintf(table->file, "%s%s\n", *table->heading ? "\n" : "", heading);
	TEXT_COPY(table->heading, heading);
	table->columns = 0;
	metric_for_each(metric)
		table->columns |= (uint64_t)is_shown(metric, result) << (metric - metrics);
	print_row(table, result, NULL, NULL, "");
}

static struct text period_text(const struct part *period)
{
	return text_format("%.2f-%.2f s", period->from_seconds, period->to_seconds);
}

void table_add_interval(struct table *table, const struct result *result, const struct part *period)
{
	introduce(table, result);
	print_row(table, result, period_text(period).s, period, "");
}

static void print_parts(const struct table *table, const struct result *result)
{
	const struct part *peak = &result->peak_interval, *worst = &result->worst_interval;

	list_for_each(device, result->devices)
		print_row(table, result, device->domain, device, "");
	if (!is_known(peak->from_seconds) || !is_known(worst->from_seconds))
		return;
	print_row(table, result, "best period", peak, period_text(peak).s);
	print_row(table, result, "worst period", worst,
		  result_has_repeats(result) ? "rate: median of the runs" : period_text(worst).s);
}

/* A section of an acceptance file shows its checks alone, and the ends only if they changed. */
static void add_to_section(struct table *table, const struct result *result)
{
	struct check_rows rows = { 0 };
	char heading[HEADING_MAX];

	heading_format(result, heading, sizeof(heading));
	if (strcmp(heading, table->heading) != 0) {
		int first = (int)strcspn(heading, "\n");
		const char *ends = heading + first;

		table_end(table);
		fprintf(table->file, "%s%.*s%s", *table->heading ? "\n" : "", first, heading,
			strcmp(ends, table->ends) ? ends : "\n");
		TEXT_COPY(table->heading, heading);
		TEXT_COPY(table->ends, ends);
		print_check_titles(table->file);
	}
	check_rows_add_figures(&rows, result);
	if (!rows.count)
		check_rows_add_unjudged(&rows, result);
	print_check_rows(table->file, rows);
	if (!result_is_whole(result))
		fprintf(table->file, "%8s  %s: %s\n", "", result_status_names[result->status],
			result->reason);
}

/* One that never started has only its reason. */
static bool has_row(const struct result *result)
{
	return result_has_settings(result) || is_known(result->figures.total.iterations);
}

void table_add(struct table *table, const struct result *result)
{
	if (*result->section) {
		add_to_section(table, result);
	} else if (has_row(result)) {
		introduce(table, result);
		print_row(table, result, result_size_text(result).s, NULL,
			  result->status == RESULT_OK ? "" : result_status_names[result->status]);
		print_parts(table, result);
	}
	if (*result->section || has_row(result))
		results_add(&table->judged, result);
	list_for_each(warning, result->warnings)
		set_add(&table->warnings, *warning);
}

static void write_results(FILE *file, const struct document *document)
{
	struct table table = { .file = file,
			       .hides_verifying = !check_rows_tell_of_verifying(document) };

	list_for_each(result, document->results) {
		list_for_each(period, result->intervals)
			if (!*result->section)
				table_add_interval(&table, result, period);
		table_add(&table, result);
	}
	table_end(&table);
	list_for_each(result, document->results)
		if (!*result->section && *result->reason && !result->whole)
			fprintf(file, "%s: %s\n", result_status_names[result->status],
				result->reason);
}

void table_write(FILE *file, const struct document *document)
{
	if (document_is_cluster(document)) {
		fleet_print(file, document);
		return;
	}
	(document->comparison.each ? comparison_print : write_results)(file, document);
	verdict_print(file, document);
}
