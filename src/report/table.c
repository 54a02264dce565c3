#include "report/table.h"

#include <string.h>

#include "base/units.h"
#include "model/result.h"
#include "report/fleet.h"
#include "report/verdict.h"

enum need { ALWAYS, IF_BOTH_WAYS, IF_DATAGRAMS, IF_LINK_RATE, IF_REPEATED };
enum style { COUNT, DECIMAL, LOSS, SHARE };

static const struct column {
	const char *test, *title, *key;
	int width;
	enum style style;
	double scale;
	enum need need;
} columns[] = {
	{ "lat", "iterations", "iterations", 12, COUNT, 1, ALWAYS },
	{ "lat", "min us", "latency_us.min", 8, DECIMAL, 1, ALWAYS },
	{ "lat", "mean us", "latency_us.mean", 8, DECIMAL, 1, ALWAYS },
	{ "lat", "stdev us", "latency_us.stdev", 9, DECIMAL, 1, ALWAYS },
	{ "lat", "p50 us", "latency_us.p50", 8, DECIMAL, 1, ALWAYS },
	{ "lat", "p99 us", "latency_us.p99", 8, DECIMAL, 1, ALWAYS },
	{ "lat", "p99.9 us", "latency_us.p99_9", 9, DECIMAL, 1, ALWAYS },
	{ "lat", "max us", "latency_us.max", 8, DECIMAL, 1, ALWAYS },
	{ "lat", "lost", "lost", 16, LOSS, 1, IF_DATAGRAMS },
	{ "lat", "p50 spread", "repeats.spread", 11, SHARE, 100, IF_REPEATED },
	{ "bw", "messages", "iterations", 13, COUNT, 1, ALWAYS },
	{ "bw", "Gbit/s", "bytes_per_s", 10, DECIMAL, 8e-9, ALWAYS },
	{ "bw", "MB/s", "bytes_per_s", 10, DECIMAL, 1e-6, ALWAYS },
	{ "bw", "msg/s", "messages_per_s", 12, COUNT, 1, ALWAYS },
	{ "bw", "spread", "repeats.spread", 7, SHARE, 100, IF_REPEATED },
	{ "bw", "out Gbit/s", "forward.bytes_per_s", 11, DECIMAL, 8e-9, IF_BOTH_WAYS },
	{ "bw", "in Gbit/s", "reverse.bytes_per_s", 11, DECIMAL, 8e-9, IF_BOTH_WAYS },
	{ "bw", "of link", "link_share", 8, SHARE, 100, IF_LINK_RATE },
	{ "bw", "lost", "lost", 18, LOSS, 1, IF_DATAGRAMS },
	{ "bw", "window", "settings.window", 7, COUNT, 1, ALWAYS },
	{ "bw", "CPU %", "client.cpu_percent", 6, COUNT, 1, ALWAYS },
	{ "bw", "peer %", "server.cpu_percent", 7, COUNT, 1, ALWAYS },
};

static bool is_needed(const struct column *column, const json_t *result)
{
	const json_t *device = json_array_get(json_at(result, "client.devices"), 0);

	if (strcmp(column->test, json_text_at(result, "test")) != 0)
		return false;
	if (column->need == IF_BOTH_WAYS)
		return !strcmp(json_text_at(result, "direction"), "both");
	if (column->need == IF_REPEATED)
		return json_at(result, "repeats");
	if (column->need == IF_DATAGRAMS)
		return !strcmp(json_text_at(result, "endpoint"), "dgram");
	return column->need == ALWAYS || json_at(device, "link_bytes_per_s");
}

static struct text cell(const struct column *column, const json_t *row)
{
	double value = json_number_at(row, column->key) * column->scale;

	if (!json_at(row, column->key))
		return text_format("%s", "");
	if (column->style == DECIMAL)
		return decimal_text(value);
	if (column->style == SHARE)
		return text_format("%.1f%%", value);
	struct text count = count_text((uint64_t)CLAMP(value + 0.5, 0, 0x1p63));

	if (column->style == LOSS && value > 0)
		return text_format("%s (%.3g%%)", count.s,
				   100 * value / MAX(json_number_at(row, "iterations"), value));
	return value > 0 && value < 10 && value != (double)(int)value &&
			       !strcmp(column->key, "messages_per_s")
		       ? decimal_text(value)
		       : count;
}

static int label_width(const json_t *result)
{
	bool has_parts = json_at(result, "settings.interval_seconds") ||
			 json_array_size(json_at(result, "client.devices")) > 1;

	return has_parts ? 16 : 8;
}

/* The titles if `row` is NULL. */
static void print_row(const struct table *table, const json_t *result, const char *label,
		      const json_t *row, const char *remark)
{
	char line[1024] = "";

	TEXT_APPEND(line, "%*s", label_width(result), label);
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		if (table->columns >> i & 1)
			TEXT_APPEND(line, " %*s", columns[i].width,
				    row ? cell(&columns[i], row).s : columns[i].title);
	TEXT_APPEND(line, "  %s", remark);
	for (size_t end = strlen(line); end && line[end - 1] == ' ';)
		line[--end] = '\0';
	fprintf(table->file, "%s\n", line);
}

static void print_warnings(struct table *table)
{
	const char *warning;
	json_t *unused;

	if (json_object_size(table->warnings) && *table->heading)
		fputc('\n', table->file);
	json_object_foreach(table->warnings, warning, unused)
		fprintf(table->file, "warning: %s\n", warning);
	json_decref(table->warnings);
	table->warnings = NULL;
}

static void print_checks(struct table *table)
{
	const json_t *result;
	size_t i;

	json_array_foreach(table->judged, i, result) {
		if (!i) {
			fputc('\n', table->file);
			verdict_print_titles(table->file);
		}
		verdict_print_rows(table->file, result);
	}
	json_decref(table->judged);
	table->judged = NULL;
}

void table_end(struct table *table)
{
	print_checks(table);
	print_warnings(table);
}

static void introduce(struct table *table, const json_t *result)
{
	char heading[HEADING_MAX];

	heading_format(result, heading, sizeof(heading));
	if (!strcmp(heading, table->heading))
		return;
	table_end(table);
	fprintf(table->file, "%s%s\n", *table->heading ? "\n" : "", heading);
	TEXT_COPY(table->heading, heading);
	table->columns = 0;
	for (size_t i = 0; i < COUNT_OF(columns); i++)
		table->columns |= (unsigned)is_needed(&columns[i], result) << i;
	print_row(table, result, "size", NULL, "");
}

static struct text period_text(const json_t *row)
{
	return text_format("%.2f-%.2f s", json_number_at(row, "from_seconds"),
			   json_number_at(row, "to_seconds"));
}

void table_add_interval(struct table *table, const json_t *result, const json_t *row)
{
	introduce(table, result);
	print_row(table, result, period_text(row).s, row, "");
}

static void print_parts(const struct table *table, const json_t *result)
{
	const json_t *peak = json_at(result, "peak_interval"), *device;
	const json_t *worst = json_at(result, "worst_interval");
	size_t i;

	json_array_foreach(json_at(result, "devices"), i, device)
		print_row(table, result, json_text_at(device, "domain"), device, "");
	if (peak && worst) {
		print_row(table, result, "best period", peak, period_text(peak).s);
		print_row(table, result, "worst period", worst,
			  json_at(result, "repeats") ? "rate: median of the runs"
						     : period_text(worst).s);
	}
}

/* A section of an acceptance file shows its checks alone, and the ends only if they changed. */
static void add_to_section(struct table *table, const json_t *result)
{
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
		verdict_print_titles(table->file);
	}
	verdict_print_rows(table->file, result);
	if (!result_is_whole(result))
		fprintf(table->file, "%8s  %s: %s\n", "", json_text_at(result, "status"),
			json_text_at(result, "reason"));
}

/* One that never started has only its reason. */
static bool has_row(const json_t *result)
{
	return json_at(result, "settings") || json_at(result, "iterations");
}

static void hold_checks(struct table *table, const json_t *result)
{
	if (!table->judged)
		table->judged = json_array();
	json_array_append_new(table->judged, json_copy((json_t *)result));
}

void table_add(struct table *table, const json_t *result)
{
	const char *status = json_text_at(result, "status");
	const json_t *warning;
	size_t i;

	if (json_at(result, "section")) {
		add_to_section(table, result);
	} else if (has_row(result)) {
		introduce(table, result);
		print_row(table, result, size_text(json_count_at(result, "size")).s, result,
			  strcmp(status, "ok") ? status : "");
		print_parts(table, result);
		if (json_at(result, "checks"))
			hold_checks(table, result);
	}
	json_array_foreach(json_at(result, "warnings"), i, warning) {
		if (!table->warnings)
			table->warnings = json_object();
		json_object_set_new(table->warnings, json_string_value(warning), json_null());
	}
}

static void write_results(FILE *file, const json_t *document)
{
	const json_t *results = json_at(document, "results"), *result, *row;
	struct table table = { .file = file };
	size_t i, j;

	json_array_foreach(results, i, result) {
		json_array_foreach(json_at(result, "intervals"), j, row)
			if (!json_at(result, "section"))
				table_add_interval(&table, result, row);
		table_add(&table, result);
	}
	table_end(&table);
	json_array_foreach(results, i, result)
		if (!json_at(result, "section") && json_at(result, "reason") &&
		    !json_at(result, "whole"))
			fprintf(file, "%s: %s\n", json_text_at(result, "status"),
				json_text_at(result, "reason"));
}

void table_write(FILE *file, const json_t *document)
{
	if (json_at(document, "cluster")) {
		fleet_print(file, document);
		return;
	}
	(json_at(document, "comparison") ? comparison_print : write_results)(file, document);
	verdict_print(file, document);
}
