/* Providers side by side. */
#include "report/verdict.h"

#include <stdlib.h>

#include "base/set.h"
#include "judge/ranking.h"

struct text comparison_standing(const struct standing *standing)
{
	double ratio = standing->ratio;

	if (standing->standing == PLACE_BEST)
		return text_format("best");
	return text_format(ratio < 0.095 ? "%#.2gx%s"
			   : ratio < 10	 ? "%.2fx%s"
					 : "%.0fx%s",
			   ratio, standing->standing == PLACE_TIE ? " tie" : "");
}

static void print_heading(FILE *file, const struct document *document)
{
	list_for_each(result, document->results) {
		const struct setup *client = &result->ends[CLIENT], *server = &result->ends[SERVER];

		if (!result_has_repeats(result))
			continue;
		fprintf(file,
			"Providers for %s, from %s (libfabric %s) to %s (libfabric %s)\n"
			"Medians of %.0f interleaved rounds. The spread is their range, and a tie "
			"is "
			"within it.\n\n",
			op_names[result->op], client->host, client->libfabric, server->host,
			server->libfabric, result->repeats.count);
		break;
	}
	fprintf(file, "%-20s", "");
	for (size_t i = 0; i < RANKED_METRICS; i++)
		fprintf(file, " %27s",
			text_format("%s at %s", ranked_metrics[i].title,
				    size_text(ranking_size(document, i)).s)
				.s);
	fprintf(file, "\n%-20s", "provider");
	for (size_t i = 0; i < RANKED_METRICS; i++)
		fprintf(file, " %10s %6s %9s", ranked_metrics[i].column, "spread", "to best");
	fputs("  device\n", file);
}

static void print_row(FILE *file, const struct ranked_path *path, uint64_t usual_size)
{
	uint64_t size = path->standings[RANKED_METRICS - 1].size;

	fprintf(file, "%-20s", ranked_path_name(path).s);
	if (!ranked_path_was_measured(path)) {
		fprintf(file, " not measured: %s\n", path->reason);
		return;
	}
	for (size_t i = 0; i < RANKED_METRICS; i++) {
		const struct standing *standing = &path->standings[i];

		if (is_known(standing->median))
			fprintf(file, " %10s %5.0f%% %9s",
				decimal_text(standing->median * ranked_metrics[i].scale).s,
				100 * standing->spread, comparison_standing(standing).s);
		else
			fprintf(file, " %27s", "");
	}
	fprintf(file, "  %s", path->domain);
	if (size != NOT_SET && size != usual_size)
		fprintf(file, " (bandwidth at %s)", size_text(size).s);
	fprintf(file, "%s%s\n", *path->reason ? "; " : "", path->reason);
}

/* A warning that several providers share is given once, with their names. */
static void print_warnings(FILE *file, const struct document *document)
{
	LIST(struct title) paths = { 0 };
	struct set warnings = { 0 };

	list_for_each(result, document->results) {
		list_for_each(warning, result->warnings) {
			size_t index = set_add(&warnings, *warning)->index;
			struct title *names =
				index < paths.count ? &paths.each[index] : LIST_ADD(paths);

			text_list_add(names->s, sizeof(names->s), result_path_name(result).s);
		}
	}
	if (warnings.count)
		fputc('\n', file);
	set_for_each(warning, warnings)
		fprintf(file, "warning (%s): %s\n", paths.each[warning->index].s, warning->text);
	set_free(&warnings);
	free(paths.each);
}

void comparison_print(FILE *file, const struct document *document)
{
	uint64_t usual_size = ranking_size(document, RANKED_METRICS - 1);

	if (document->comparison.count && ranked_path_was_measured(document->comparison.each))
		print_heading(file, document);
	list_for_each(path, document->comparison)
		print_row(file, path, usual_size);
	print_warnings(file, document);
	list_for_each(result, document->results)
		if (result_is_whole(result) && result_exit_status(result))
			fprintf(file, "failed: %s: %s\n", result_path_title(result).s,
				result->reason);
}
