/* Providers side by side. */
#include "report/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "base/units.h"
#include "model/ranking.h"
#include "model/result.h"

static const struct {
	const char *title;
	double scale;
} units[RANKED_FIGURES] = { { "p50 us", 1 }, { "Mmsg/s", 1e-6 }, { "Gbit/s", 8e-9 } };

struct text comparison_standing(const json_t *cell)
{
	const char *standing = json_text_at(cell, "standing");
	double ratio = json_number_at(cell, "ratio");

	if (!strcmp(standing, "best"))
		return text_format("best");
	return text_format(ratio < 0.095 ? "%#.2gx%s"
			   : ratio < 10	 ? "%.2fx%s"
					 : "%.0fx%s",
			   ratio, strcmp(standing, "tie") ? "" : " tie");
}

static void print_heading(FILE *file, const json_t *document)
{
	const json_t *comparison = json_at(document, "comparison"), *result;
	size_t i;

	json_array_foreach(json_at(document, "results"), i, result) {
		if (!json_at(result, "repeats"))
			continue;
		fprintf(file,
			"Providers for %s, from %s (libfabric %s) to %s (libfabric %s)\n"
			"Medians of %" PRIu64
			" interleaved rounds. The spread is their range, and a "
			"tie is within it.\n\n",
			json_text_at(result, "op"), json_text_at(result, "client.host"),
			json_text_at(result, "client.libfabric"),
			json_text_at(result, "server.host"),
			json_text_at(result, "server.libfabric"),
			json_count_at(result, "repeats.count"));
		break;
	}
	fprintf(file, "%-20s", "");
	for (i = 0; i < RANKED_FIGURES; i++)
		fprintf(file, " %27s",
			text_format("%s at %s", ranked_figures[i].title,
				    size_text(ranking_size(comparison, &ranked_figures[i])).s)
				.s);
	fprintf(file, "\n%-20s", "provider");
	for (i = 0; i < RANKED_FIGURES; i++)
		fprintf(file, " %10s %6s %9s", units[i].title, "spread", "to best");
	fputs("  device\n", file);
}

static void print_row(FILE *file, const json_t *row, uint64_t usual_size)
{
	uint64_t size = json_count_at(row, "bandwidth.size");

	fprintf(file, "%-20s", result_path_name(row).s);
	if (!json_at(row, "latency")) {
		fprintf(file, " not measured: %s\n", json_text_at(row, "reason"));
		return;
	}
	for (size_t i = 0; i < RANKED_FIGURES; i++) {
		const json_t *cell = json_at(row, ranked_figures[i].name);

		if (cell)
			fprintf(file, " %10s %5.0f%% %9s",
				decimal_text(json_number_at(cell, "median") * units[i].scale).s,
				100 * json_number_at(cell, "spread"), comparison_standing(cell).s);
		else
			fprintf(file, " %27s", "");
	}
	fprintf(file, "  %s", json_text_at(row, "domain"));
	if (size && size != usual_size)
		fprintf(file, " (bandwidth at %s)", size_text(size).s);
	fprintf(file, "%s%s\n", json_at(row, "reason") ? "; " : "", json_text_at(row, "reason"));
}

/* A warning that several providers share is given once, with their names. */
static void print_warnings(FILE *file, const json_t *document)
{
	json_t *said = json_object(), *paths, *result, *warning;
	const char *text;
	size_t i, j;

	json_array_foreach(json_at(document, "results"), i, result) {
		json_array_foreach(json_at(result, "warnings"), j, warning) {
			char list[1024];

			text = json_string_value(warning);
			TEXT_COPY(list, json_string_value(json_object_get(said, text)));
			text_list_add(list, sizeof(list), result_path_name(result).s);
			json_put_text(said, text, list);
		}
	}
	if (json_object_size(said))
		fputc('\n', file);
	json_object_foreach(said, text, paths)
		fprintf(file, "warning (%s): %s\n", json_string_value(paths), text);
	json_decref(said);
}

void comparison_print(FILE *file, const json_t *document)
{
	const json_t *comparison = json_at(document, "comparison"), *each;
	uint64_t usual_size = ranking_size(comparison, &ranked_figures[RANKED_FIGURES - 1]);
	size_t i;

	if (json_at(json_array_get(comparison, 0), "latency"))
		print_heading(file, document);
	json_array_foreach(comparison, i, each)
		print_row(file, each, usual_size);
	print_warnings(file, document);
	json_array_foreach(json_at(document, "results"), i, each)
		if (result_is_whole(each) && result_exit_status(each))
			fprintf(file, "failed: %s: %s\n", result_path_title(each).s,
				json_text_at(each, "reason"));
}
