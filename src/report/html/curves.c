/* Which results become which lines of which chart. */
#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "base/set.h"
#include "report/chart.h"
#include "report/markup.h"
#include "spec/limits.h"

enum { FEW_PATHS = 2 };

/* A figure that can be drawn against size. The first of a test is always drawn. */
struct plotted {
	enum metric_id metric;
	enum limit_kind limit;
	double percent; /* where it lies among the percentiles, or 0 */
};

static const struct plotted latencies[CHART_STYLES] = {
	{ METRIC_P50, LIMIT_P50, 50 },
	{ METRIC_P99, LIMIT_P99, 99 },
	{ METRIC_P99_9, LIMIT_P99_9, 99.9 },
	{ METRIC_MEAN, LIMIT_MEAN, 0 },
};
static const struct plotted bandwidth = { METRIC_BANDWIDTH, LIMIT_BANDWIDTH, 0 };
static const struct plotted message_rate = { METRIC_RATE, LIMIT_RATE, 0 };

/* The results of one test over one path, as places in the document. */
struct curve {
	const char *title;
	int colour;
	struct counts results;
};

struct plotter {
	FILE *file;
	const struct document *document;
	struct chart *chart;
	struct set titles; /* a path has one colour in all the charts */
	size_t count;
	struct curve curves[CHART_COLOURS];
	bool is_cut;
};

static void drop_curves(struct plotter *plotter)
{
	for (; plotter->count; plotter->count--)
		free(plotter->curves[plotter->count - 1].results.each);
	plotter->is_cut = false;
}

/* NULL if there is no colour left for it. */
static struct curve *curve_for(struct plotter *plotter, const char *title)
{
	for (size_t i = 0; i < plotter->count; i++)
		if (!strcmp(plotter->curves[i].title, title))
			return &plotter->curves[i];
	if (plotter->count == CHART_COLOURS)
		return NULL;
	const struct set_entry *entry = set_add(&plotter->titles, title);

	plotter->curves[plotter->count] =
		(struct curve){ entry->text, .colour = (int)(entry->index % CHART_COLOURS) };
	return &plotter->curves[plotter->count++];
}

static const struct result *result_at(const struct plotter *plotter, uint64_t place)
{
	return &plotter->document->results.each[place];
}

static void gather(struct plotter *plotter, enum test_kind test)
{
	drop_curves(plotter);
	for (size_t i = 0; i < plotter->document->results.count; i++) {
		const struct result *result = result_at(plotter, i);

		if (!result_is_whole(result) || result->test != test || result->size == NOT_SET)
			continue;
		struct curve *curve = curve_for(plotter, result_path_title(result).s);

		if (curve)
			*LIST_ADD(curve->results) = i;
		plotter->is_cut |= !curve;
	}
}

static void begin(struct plotter *plotter, const char *title, enum chart_axis axis, enum unit unit)
{
	struct chart *chart = plotter->chart;

	chart->title = title;
	chart->axis = axis;
	chart->unit = unit;
	chart->is_cut = plotter->is_cut;
	chart->count = 0;
}

static bool is_about(const struct check *check, const struct plotted *figure,
		     const struct result *result)
{
	if (!is_known(check->baseline))
		return !strcmp(check->name, limit_names[figure->limit]);
	return !*check->where && result_headline(result) == &metrics[figure->metric];
}

static bool has_limit(const struct result *result, const struct plotted *figure)
{
	list_for_each(check, result->checks)
		if (is_about(check, figure, result))
			return true;
	return false;
}

/* A curve is the sum over the devices, and in the chart's unit, so its limit must be too. */
static double level_of(const struct check *check, const struct result *result, bool is_summed)
{
	if (check->unit == UNIT_SHARE)
		return check->limit * result->figures.total.bytes_per_s /
		       result->figures.link_share;
	return is_summed ? check->limit * (double)result->devices.count : check->limit;
}

/* Gives whether one was missed. */
static bool add_limits(struct chart *chart, int colour, double x, const struct result *result,
		       const struct plotted *figure)
{
	bool is_missed = false;

	list_for_each(check, result->checks) {
		if (!is_about(check, figure, result))
			continue;
		bool is_summed = *check->where && chart->unit != UNIT_US;
		struct text label = is_known(check->baseline)
					    ? text_format("baseline's limit")
					    : text_format("%s %s%s", check->name,
							  unit_text(check->unit, check->limit).s,
							  is_summed ? " a device" : "");

		chart_add(chart, chart_line(chart, label.s, colour, 0, true),
			  (struct chart_point){ x, level_of(check, result, is_summed), false });
		is_missed |= check->verdict == CHECK_FAIL;
	}
	return is_missed;
}

static void add_figure(struct plotter *plotter, const struct plotted *figure, int style,
		       bool only_if_limited)
{
	const struct metric *metric = &metrics[figure->metric];
	struct chart *chart = plotter->chart;

	for (const struct curve *curve = plotter->curves; curve < plotter->curves + plotter->count;
	     curve++) {
		struct title label = { "" };

		TEXT_APPEND(label.s, metric->unit == UNIT_US ? "%s, %s" : "%s", curve->title,
			    metric->name);
		list_for_each(place, curve->results) {
			const struct result *result = result_at(plotter, *place);
			struct chart_point point = { (double)result->size,
						     metric_value(metric, result, NULL), false };

			if (only_if_limited && !has_limit(result, figure))
				continue;
			point.is_missed = add_limits(chart, curve->colour, point.x, result, figure);
			chart_add(chart, chart_line(chart, label.s, curve->colour, style, false),
				  point);
		}
	}
}

/* Providers at too few sizes make no curve, and their table shows them better. */
static void finish_against_size(const struct plotter *plotter)
{
	bool has_slope = !plotter->document->comparison.each;

	for (size_t i = 0; i < plotter->chart->count; i++)
		has_slope |= plotter->chart->lines[i].count >=
			     (plotter->chart->unit == UNIT_BYTES_PER_S ? 2 : 3);
	if (has_slope)
		chart_write(plotter->file, plotter->chart);
}

static void add_percentiles(struct chart *chart, const struct result *result, int colour)
{
	struct title label = result_path_title(result);
	bool is_missed[CHART_STYLES] = { false };

	TEXT_APPEND(label.s, ", %s", size_text(result->size).s);
	for (size_t i = 0; i < CHART_STYLES; i++)
		if (latencies[i].percent > 0)
			is_missed[i] = add_limits(chart, colour, latencies[i].percent, result,
						  &latencies[i]);
	list_for_each(percentile, result->percentiles) {
		struct chart_point point = { percentile->percent, percentile->latency_us, false };

		for (size_t i = 0; i < CHART_STYLES; i++)
			point.is_missed |= is_missed[i] && latencies[i].percent == point.x;
		/* With fewer samples beyond it, it only repeats the maximum. */
		if (result->figures.total.iterations * (100 - point.x) >= 100)
			chart_add(chart, chart_line(chart, label.s, colour, 0, false), point);
	}
}

/* One path shows its sizes, up to a colour each. Several show the smallest size of each. */
static void add_distribution(struct plotter *plotter, const struct curve *curve)
{
	size_t stride = (curve->results.count + CHART_COLOURS - 1) / CHART_COLOURS;
	const struct result *smallest = result_at(plotter, curve->results.each[0]);

	for (size_t i = 0; i < curve->results.count; i++) {
		const struct result *result = result_at(plotter, curve->results.each[i]);

		if (plotter->count == 1 && i % stride == 0)
			add_percentiles(plotter->chart, result, (int)(i / stride));
		if (result->size < smallest->size)
			smallest = result;
	}
	if (plotter->count > 1)
		add_percentiles(plotter->chart, smallest, curve->colour);
}

/* Unasked, p99 is drawn only where it neither crowds the chart nor seems to miss p50's limit. */
static bool has_room_for_p99(const struct plotter *plotter)
{
	const struct chart *chart = plotter->chart;

	for (size_t i = 0; i < chart->count; i++)
		if (chart->lines[i].is_limit)
			return false;
	return plotter->count <= FEW_PATHS;
}

static void write_charts(struct plotter *plotter)
{
	gather(plotter, TEST_LAT);
	begin(plotter, "Latency against size", AXIS_SIZE, UNIT_US);
	for (int i = 0; i < CHART_STYLES; i++)
		add_figure(plotter, &latencies[i], i, i > (i == 1 && has_room_for_p99(plotter)));
	finish_against_size(plotter);
	begin(plotter, "Latency by percentile", AXIS_PERCENTILE, UNIT_US);
	for (size_t i = 0; i < plotter->count; i++)
		add_distribution(plotter, &plotter->curves[i]);
	chart_write(plotter->file, plotter->chart);

	gather(plotter, TEST_BW);
	begin(plotter, "Bandwidth against size", AXIS_SIZE, UNIT_BYTES_PER_S);
	add_figure(plotter, &bandwidth, 0, false);
	finish_against_size(plotter);
	begin(plotter, "Message rate against size", AXIS_SIZE, UNIT_MESSAGES_PER_S);
	add_figure(plotter, &message_rate, 0, false);
	finish_against_size(plotter);
}

void html_charts(FILE *file, const struct document *document)
{
	struct plotter plotter = { file, document, .chart = allocate(1, sizeof(struct chart)) };

	if (summary_score(document).whole) {
		markup(file, "<section id=charts><h2>Curves</h2>\n<div class=charts>\n");
		write_charts(&plotter);
		markup(file, "</div></section>\n");
	}
	drop_curves(&plotter);
	set_free(&plotter.titles);
	free(plotter.chart);
}
