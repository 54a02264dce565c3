/* One row for each result, then one for each of its devices and periods. RFC 4180. */
#include "report/formats.h"

#include <string.h>

#include "model/json.h"

/* Scripts rely on the order: new columns go at the end. */
static const struct {
	const char *title, *key;
	bool is_figure; /* a device's or a period's own, never its result's */
} columns[] = {
	{ "section", "section", false },
	{ "test", "test", false },
	{ "provider", "provider", false },
	{ "endpoint", "endpoint", false },
	{ "op", "op", false },
	{ "size", "size", false },
	{ "direction", "direction", false },
	{ "lanes", "lanes", false },
	{ "status", "status", false },
	{ "device", "domain", true },
	{ "from_seconds", "from_seconds", true },
	{ "iterations", "iterations", true },
	{ "seconds", "seconds", true },
	{ "bytes_per_s", "bytes_per_s", true },
	{ "messages_per_s", "messages_per_s", true },
	{ "forward_bytes_per_s", "forward.bytes_per_s", true },
	{ "reverse_bytes_per_s", "reverse.bytes_per_s", true },
	{ "link_share", "link_share", true },
	{ "lost", "lost", true },
	{ "min_us", "latency_us.min", true },
	{ "mean_us", "latency_us.mean", true },
	{ "stdev_us", "latency_us.stdev", true },
	{ "p50_us", "latency_us.p50", true },
	{ "p99_us", "latency_us.p99", true },
	{ "p99_9_us", "latency_us.p99_9", true },
	{ "max_us", "latency_us.max", true },
	{ "window", "settings.window", false },
	{ "client_host", "client.host", false },
	{ "client_domain", "client.domain", false },
	{ "client_cpu_percent", "client.cpu_percent", true },
	{ "server_host", "server.host", false },
	{ "server_domain", "server.domain", false },
	{ "server_cpu_percent", "server.cpu_percent", true },
	{ "reason", "reason", false },
	{ "warnings", "warnings", false },
	{ "repeats", "repeats.count", true },
	{ "spread", "repeats.spread", true },
	{ "source", "source", false },
};

static void write_text(FILE *file, const char *text)
{
	bool is_quoted = strpbrk(text, ",\";\r\n");
	const char *first = text + strspn(text, " ");

	if (is_quoted)
		fputc('"', file);
	if (*first && strchr("=+-@\t\r", *first))
		fputc('\'', file); /* a spreadsheet would run it as a formula */
	for (; *text; text++) {
		if (*text == '"')
			fputc('"', file);
		fputc(*text, file);
	}
	if (is_quoted)
		fputc('"', file);
}

static void write_cell(FILE *file, const json_t *value)
{
	char joined[4096] = "";
	const json_t *item;
	size_t i;

	json_array_foreach(value, i, item)
		if (json_is_string(item))
			TEXT_APPEND(joined, "%s%s", i ? " | " : "", json_string_value(item));
	if (json_is_integer(value))
		fprintf(file, "%lld", json_integer_value(value));
	else if (json_is_real(value))
		fprintf(file, "%.9g", json_real_value(value));
	else
		write_text(file, json_is_string(value) ? json_string_value(value) : joined);
}

static void write_row(FILE *file, const json_t *result, const json_t *figures)
{
	for (size_t i = 0; i < COUNT_OF(columns); i++) {
		write_cell(file, json_at(columns[i].is_figure ? figures : result, columns[i].key));
		fputc(i + 1 < COUNT_OF(columns) ? ',' : '\n', file);
	}
}

void csv_write(FILE *file, const json_t *document)
{
	const json_t *result, *part;
	size_t i, j;

	for (i = 0; i < COUNT_OF(columns); i++)
		fprintf(file, "%s%c", columns[i].title, i + 1 < COUNT_OF(columns) ? ',' : '\n');
	json_array_foreach(json_at(document, "results"), i, result) {
		write_row(file, result, result);
		json_array_foreach(json_at(result, "devices"), j, part)
			write_row(file, result, part);
		json_array_foreach(json_at(result, "intervals"), j, part)
			write_row(file, result, part);
	}
}
