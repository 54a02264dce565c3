/* The page's tables of checks, of providers and of figures. */
#include "report/html.h"

#include <string.h>

#include "model/ranking.h"
#include "model/result.h"
#include "report/markup.h"
#include "report/verdict.h"

static struct text size_of(const json_t *result)
{
	return json_at(result, "size") ? size_text(json_count_at(result, "size"))
				       : text_format("%s", "");
}

/* A path is named in a row of its own, above the first of its results. */
static void name_path(FILE *file, const json_t *result, struct title *last, int columns)
{
	struct title path = result_path_title(result);

	if (strcmp(path.s, last->s) != 0)
		markup(file, "<tr class=path><th colspan=%d>%s</th></tr>\n", columns, path.s);
	*last = path;
}

static void write_check(FILE *file, const json_t *result, const json_t *check)
{
	const char *verdict = json_text_at(check, "verdict"), *bound = json_text_at(check, "bound");

	markup(file,
	       "<tr class=%s><td>%s</td><td class=n>%s</td><td class=n><b>%s</b></td>"
	       "<td class=n>%s%s</td><td class=n>%s</td><td>",
	       verdict, verdict_check_name(check).s, size_of(result).s,
	       check_text(check, "measured").s,
	       !strcmp(bound, "min")   ? "\u2265 "
	       : !strcmp(bound, "max") ? "\u2264 "
				       : "= ",
	       check_text(check, "limit").s, verdict_margin(check).s);
	html_badge(file, verdict, json_at(check, "measured") ? verdict : "not measured");
	markup(file, " <span class=dim>%s</span></td></tr>\n", verdict_remark(result, check).s);
}

void html_checks(FILE *file, const json_t *document)
{
	static const char *const titles[] = { "Check",	 ">Size",   ">Measured", ">Limit",
					      ">Margin", "Verdict", NULL };
	struct score score = summary_score(document);
	const json_t *result, *check;
	struct title last = { "" };
	size_t i, j;

	if (!(score.passed + score.missed + score.unjudged))
		return;
	markup(file, "<section id=checks><h2>Checks</h2>\n");
	html_open_table(file, titles);
	json_array_foreach(json_at(document, "results"), i, result) {
		json_array_foreach(json_at(result, "checks"), j, check) {
			name_path(file, result, &last, COUNT_OF(titles) - 1);
			write_check(file, result, check);
		}
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

/* A longer bar is always better. */
static void write_standing(FILE *file, const json_t *cell, const struct ranked_figure *figure,
			   uint64_t usual_size)
{
	double ratio = json_number_at(cell, "ratio");
	bool leads = strcmp(json_text_at(cell, "standing"), "behind") != 0;

	if (!cell) {
		markup(file, "<td></td>");
		return;
	}
	markup(file, "<td class=\"standing%s\"><div><b>%s</b> <span class=dim>spread %.0f%%",
	       leads ? " leads" : "", unit_text(figure->unit, json_number_at(cell, "median")).s,
	       100 * json_number_at(cell, "spread"));
	if (json_count_at(cell, "size") != usual_size)
		markup(file, ", at %s", size_of(cell).s);
	markup(file,
	       "</span></div><p><span><i style=\"width:%.1f%%\"></i></span><em>%s</em></p></td>",
	       100 * (ratio > 1 ? 1 / ratio : ratio), comparison_standing(cell).s);
}

void html_comparison(FILE *file, const json_t *document)
{
	const json_t *comparison = json_at(document, "comparison"), *row;
	const char *titles[RANKED_FIGURES + 2] = { "Provider" };
	struct text texts[RANKED_FIGURES];
	uint64_t sizes[RANKED_FIGURES];
	size_t i;

	if (!comparison)
		return;
	for (i = 0; i < RANKED_FIGURES; i++) {
		sizes[i] = ranking_size(comparison, &ranked_figures[i]);
		texts[i] = text_format("%s at %s", ranked_figures[i].title, size_text(sizes[i]).s);
		titles[i + 1] = texts[i].s;
	}
	markup(file, "<section id=comparison><h2>Providers <small>medians of interleaved rounds; a "
		     "tie is within their spread</small></h2>\n");
	html_open_table(file, titles);
	json_array_foreach(comparison, i, row) {
		markup(file, "<tr><th>%s <span class=dim>%s</span></th>", result_path_name(row).s,
		       json_text_at(row, "domain"));
		for (size_t j = 0; j < RANKED_FIGURES && json_at(row, "latency"); j++)
			write_standing(file, json_at(row, ranked_figures[j].name),
				       &ranked_figures[j], sizes[j]);
		if (!json_at(row, "latency"))
			markup(file, "<td colspan=%d class=dim>not measured: %s</td>",
			       RANKED_FIGURES, json_text_at(row, "reason"));
		markup(file, "</tr>\n");
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

enum { FIGURES_MAX = 10 };

static const struct sheet {
	const char *test, *title;
	struct figure {
		const char *title, *key;
		enum unit unit;
	} figures[FIGURES_MAX + 1];
} sheets[] = {
	{ "lat",
	  "Latency",
	  { { ">Round trips", "iterations", UNIT_COUNT },
	    { ">Min", "latency_us.min", UNIT_US },
	    { ">Mean", "latency_us.mean", UNIT_US },
	    { ">p50", "latency_us.p50", UNIT_US },
	    { ">p99", "latency_us.p99", UNIT_US },
	    { ">p99.9", "latency_us.p99_9", UNIT_US },
	    { ">Max", "latency_us.max", UNIT_US },
	    { ">Lost", "lost", UNIT_COUNT },
	    { ">p50 spread", "repeats.spread", UNIT_SHARE } } },
	{ "bw",
	  "Bandwidth",
	  { { ">Messages", "iterations", UNIT_COUNT },
	    { ">Bandwidth", "bytes_per_s", UNIT_BYTES_PER_S },
	    { ">Out", "forward.bytes_per_s", UNIT_BYTES_PER_S },
	    { ">In", "reverse.bytes_per_s", UNIT_BYTES_PER_S },
	    { ">Of link", "link_share", UNIT_SHARE },
	    { ">Worst period", "worst_interval.bytes_per_s", UNIT_BYTES_PER_S },
	    { ">Message rate", "messages_per_s", UNIT_MESSAGES_PER_S },
	    { ">Window", "settings.window", UNIT_COUNT },
	    { ">Lost", "lost", UNIT_COUNT },
	    { ">Spread", "repeats.spread", UNIT_SHARE } } },
};

static struct text figure_text(const json_t *row, const struct figure *figure)
{
	double value = json_number_at(row, figure->key);

	if (!json_at(row, figure->key))
		return text_format("%s", "");
	if (figure->unit == UNIT_SHARE)
		return text_format("%.1f%%", 100 * value);
	return figure->unit == UNIT_COUNT ? count_text(json_count_at(row, figure->key))
					  : unit_text(figure->unit, value);
}

/* `shown` has a bit for each of the sheet's figures. */
static void write_figures(FILE *file, const struct sheet *sheet, unsigned shown, const char *label,
			  const json_t *row)
{
	const char *status = json_text_at(row, "status");

	markup(file, "<tr><td class=n>%s</td>", label);
	for (size_t i = 0; sheet->figures[i].key; i++)
		if (shown >> i & 1)
			markup(file, "<td class=n>%s</td>", figure_text(row, &sheet->figures[i]).s);
	markup(file, "<td>");
	if (*status && strcmp(status, "ok") != 0)
		html_badge(file, strcmp(status, "failed") ? "unmeasured" : "fail", status);
	markup(file, "</td></tr>\n");
	if (*status && !result_is_whole(row))
		markup(file, "<tr><td colspan=%d class=dim>%s</td></tr>\n",
		       __builtin_popcount(shown) + 2, json_text_at(row, "reason"));
}

static void write_sheet(FILE *file, const struct sheet *sheet, const json_t *results)
{
	const char *titles[FIGURES_MAX + 3] = { ">Size" };
	const json_t *result, *device;
	struct title last = { "" };
	unsigned shown = 0;
	int columns = 1;
	size_t i, j;

	for (j = 0; sheet->figures[j].key; j++) {
		json_array_foreach(results, i, result)
			shown |= (unsigned)(json_number_at(result, sheet->figures[j].key) > 0) << j;
		if (shown >> j & 1)
			titles[columns++] = sheet->figures[j].title;
	}
	titles[columns++] = "";
	markup(file, "<section id=%s><h2>%s</h2>\n", sheet->test, sheet->title);
	html_open_table(file, titles);
	json_array_foreach(results, i, result) {
		name_path(file, result, &last, columns);
		write_figures(file, sheet, shown, size_of(result).s, result);
		json_array_foreach(json_at(result, "devices"), j, device)
			write_figures(file, sheet, shown, json_text_at(device, "domain"), device);
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

void html_figures(FILE *file, const json_t *document)
{
	for (const struct sheet *sheet = sheets; sheet < sheets + COUNT_OF(sheets); sheet++) {
		json_t *results = json_array(), *result;
		size_t i;

		json_array_foreach(json_at(document, "results"), i, result)
			if (!strcmp(json_text_at(result, "test"), sheet->test))
				json_array_append(results, result);
		if (json_array_size(results))
			write_sheet(file, sheet, results);
		json_decref(results);
	}
}
