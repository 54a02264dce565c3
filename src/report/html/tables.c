/* The page's tables of checks, of providers and of figures. */
#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "judge/ranking.h"
#include "report/check_rows.h"
#include "report/markup.h"
#include "report/verdict.h"

/* A path is named in a row of its own, above the first of its results. */
static void name_path(FILE *file, const struct result *result, struct title *last, int columns)
{
	struct title path = result_path_title(result);

	if (strcmp(path.s, last->s) != 0)
		markup(file, "<tr class=path><th colspan=%d>%s</th></tr>\n", columns, path.s);
	*last = path;
}

static void write_check(FILE *file, const struct check_row *row)
{
	const char *verdict = check_verdict_names[row->verdict];

	markup(file,
	       "<tr class=%s><td>%s</td><td class=n>%s</td><td class=n><b>%s</b></td>"
	       "<td class=n>%s %s</td><td class=n>%s</td><td>",
	       verdict, row->title.s, row->size.s, row->measured.s, row->sign, row->limit.s,
	       row->margin.s);
	html_badge(file, verdict, row->verdict == CHECK_UNMEASURED ? "not measured" : verdict);
	markup(file, " <span class=dim>%s</span></td></tr>\n", row->remark.s);
}

/* The results from `first` on that are sizes of its test. A cluster's pair stands alone. */
static struct results sizes_from(const struct results *all, struct result *first)
{
	struct title path = result_path_title(first);
	struct result *next = first + 1;

	while (next < all->each + all->count && !next->nodes.count && next->test == first->test &&
	       !strcmp(result_path_title(next).s, path.s))
		next++;
	return (struct results){ first, (size_t)(next - first) };
}

void html_checks(FILE *file, const struct document *document)
{
	static const char *const titles[] = { "Check",	 ">Size",   ">Measured", ">Limit",
					      ">Margin", "Verdict", NULL };
	struct title last = { "" };

	for (size_t i = 0; i < document->results.count;) {
		struct results sizes = sizes_from(&document->results, &document->results.each[i]);
		struct check_rows rows = { 0 };

		list_for_each(result, sizes)
			check_rows_add_figures(&rows, result);
		check_rows_add_ports(&rows, sizes);
		if (check_rows_tell_of_verifying(document))
			check_rows_add_verified(&rows, sizes);
		if (rows.count && !*last.s) {
			markup(file, "<section id=checks><h2>Checks</h2>\n");
			html_open_table(file, titles);
		}
		list_for_each(row, rows) {
			name_path(file, sizes.each, &last, COUNT_OF(titles) - 1);
			write_check(file, row);
		}
		free(rows.each);
		i += sizes.count;
	}
	if (!*last.s)
		return;
	html_close_table(file);
	markup(file, "</section>\n");
}

/* A longer bar is always better. */
static void write_standing(FILE *file, const struct standing *standing, enum unit unit,
			   uint64_t usual_size)
{
	double ratio = standing->ratio;

	if (!is_known(standing->median)) {
		markup(file, "<td></td>");
		return;
	}
	markup(file, "<td class=\"standing%s\"><div><b>%s</b> <span class=dim>spread %.0f%%",
	       standing->standing == PLACE_BEHIND ? "" : " leads",
	       unit_text(unit, standing->median).s, 100 * standing->spread);
	if (standing->size != usual_size)
		markup(file, ", at %s", size_text(standing->size).s);
	markup(file,
	       "</span></div><p><span><i style=\"width:%.1f%%\"></i></span><em>%s</em></p></td>",
	       100 * (ratio > 1 ? 1 / ratio : ratio), comparison_standing(standing).s);
}

void html_comparison(FILE *file, const struct document *document)
{
	const char *titles[RANKED_METRICS + 2] = { "Provider" };
	struct text texts[RANKED_METRICS];
	uint64_t sizes[RANKED_METRICS];

	if (!document->comparison.each)
		return;
	for (size_t i = 0; i < RANKED_METRICS; i++) {
		sizes[i] = ranking_size(document, i);
		texts[i] = text_format("%s at %s", ranked_metrics[i].title, size_text(sizes[i]).s);
		titles[i + 1] = texts[i].s;
	}
	markup(file, "<section id=comparison><h2>Providers <small>medians of interleaved rounds; a "
		     "tie is within their spread</small></h2>\n");
	html_open_table(file, titles);
	list_for_each(path, document->comparison) {
		markup(file, "<tr><th>%s <span class=dim>%s</span></th>", ranked_path_name(path).s,
		       path->domain);
		for (size_t i = 0; i < RANKED_METRICS && ranked_path_was_measured(path); i++)
			write_standing(file, &path->standings[i],
				       metrics[ranked_metrics[i].metric].unit, sizes[i]);
		if (!ranked_path_was_measured(path))
			markup(file, "<td colspan=%d class=dim>not measured: %s</td>",
			       RANKED_METRICS, path->reason);
		markup(file, "</tr>\n");
	}
	html_close_table(file);
	markup(file, "</section>\n");
}

static struct text figure_text(const struct metric *metric, double value)
{
	if (is_known(value) && metric->unit == UNIT_SHARE)
		return text_format("%.1f%%", 100 * value);
	if (is_known(value) && metric->unit == UNIT_COUNT)
		return count_text(nearest_count(value));
	return unit_text(metric->unit, value);
}

/* `shown` has a bit for each metric. `device` is NULL for the whole result. */
static void write_figures(FILE *file, uint64_t shown, const struct result *result,
			  const struct part *device)
{
	markup(file, "<tr><td class=n>%s</td>",
	       device ? device->domain : result_size_text(result).s);
	metric_for_each(metric)
		if (shown >> (metric - metrics) & 1)
			markup(file, "<td class=n>%s</td>",
			       figure_text(metric, metric_value(metric, result, device)).s);
	markup(file, "<td>");
	if (!device && result->status != RESULT_OK)
		html_badge(file, result->status == RESULT_FAILED ? "fail" : "unmeasured",
			   result_status_names[result->status]);
	markup(file, "</td></tr>\n");
	if (!device && !result_is_whole(result))
		markup(file, "<tr><td colspan=%d class=dim>%s</td></tr>\n",
		       __builtin_popcountll(shown) + 2, result->reason);
}

/* It has a column for each metric that is above 0 in some result. Gives their bits. */
static uint64_t open_figures(FILE *file, const struct results *results, enum test_kind test)
{
	struct strings titles = { 0 };
	uint64_t shown = 0;

	strings_add(&titles, ">Size");
	metric_for_each(metric) {
		list_for_each(result, *results)
			if (metric->page[test] && result->test == test &&
			    metric_value(metric, result, NULL) > 0)
				shown |= UINT64_C(1) << (metric - metrics);
		if (shown >> (metric - metrics) & 1)
			strings_add(&titles, ">%s", metric->page[test]);
	}
	*LIST_ADD(titles) = no_string;
	*LIST_ADD(titles) = NULL;
	markup(file, "<section id=%s><h2>%s</h2>\n", test_names[test], test_title(test));
	html_open_table(file, titles.each);
	strings_free(&titles);
	return shown;
}

static void write_test(FILE *file, const struct results *results, enum test_kind test)
{
	struct title last = { "" };
	uint64_t shown = 0;

	list_for_each(result, *results) {
		if (result->test != test)
			continue;
		if (!*last.s)
			shown = open_figures(file, results, test);
		name_path(file, result, &last, __builtin_popcountll(shown) + 2);
		write_figures(file, shown, result, NULL);
		list_for_each(device, result->devices)
			write_figures(file, shown, result, device);
	}
	if (!*last.s)
		return;
	html_close_table(file);
	markup(file, "</section>\n");
}

void html_figures(FILE *file, const struct document *document)
{
	for (enum test_kind test = TEST_LAT; test < TEST_KINDS; test++)
		write_test(file, &document->results, test);
}
