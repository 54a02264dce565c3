/* Which results become which lines of which chart. */
#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "model/result.h"
#include "report/chart.h"
#include "report/markup.h"

enum { FEW_PATHS = 2 };

/* A figure that can be drawn against size. The first of a test is always drawn. */
struct plotted {
	const char *name, *key, *limit;
	double percent; /* where it lies among the percentiles, or 0 */
};

static const struct plotted latencies[CHART_STYLES] = {
	{ "p50", "latency_us.p50", "max-p50", 50 },
	{ "p99", "latency_us.p99", "max-p99", 99 },
	{ "p99.9", "latency_us.p99_9", "max-p99.9", 99.9 },
	{ "mean", "latency_us.mean", "max-mean", 0 },
};
static const struct plotted bandwidth = { NULL, "bytes_per_s", "min-bandwidth", 0 };
static const struct plotted message_rate = { NULL, "messages_per_s", "min-rate", 0 };

/* One test's results, by path. A path has one colour in all the charts. */
struct plotter {
	FILE *file;
	struct chart *chart;
	json_t *colours; /* by a path's title */
	json_t *paths;	 /* arrays of results, likewise */
	bool is_cut;
};

static int colour_of(const struct plotter *plotter, const char *path)
{
	return (int)(json_integer_value(json_object_get(plotter->colours, path)) % CHART_COLOURS);
}

static void gather(struct plotter *plotter, const json_t *document, const char *test)
{
	json_t *result;
	size_t i;

	json_object_clear(plotter->paths);
	plotter->is_cut = false;
	json_array_foreach(json_at(document, "results"), i, result) {
		if (!result_is_whole(result) || strcmp(json_text_at(result, "test"), test) != 0)
			continue;
		struct title path = result_path_title(result);

		if (!json_object_get(plotter->paths, path.s) &&
		    json_object_size(plotter->paths) == CHART_COLOURS) {
			plotter->is_cut = true;
			continue;
		}
		if (!json_object_get(plotter->colours, path.s))
			json_put_count(plotter->colours, path.s,
				       json_object_size(plotter->colours));
		json_append_at(plotter->paths, path.s, json_incref(result));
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

static bool is_about(const json_t *check, const struct plotted *figure, const json_t *result)
{
	const char *name = json_text_at(check, "name");

	if (strcmp(name, "baseline") != 0)
		return !strcmp(name, figure->limit);
	return !json_at(check, "where") && !strcmp(headline_of(result).key, figure->key);
}

static bool has_limit(const json_t *result, const struct plotted *figure)
{
	const json_t *check;
	size_t i;

	json_array_foreach(json_at(result, "checks"), i, check)
		if (is_about(check, figure, result))
			return true;
	return false;
}

/* A curve is the sum over the devices, and in the chart's unit, so its limit must be too. */
static double level_of(const json_t *check, const json_t *result, bool is_summed)
{
	double limit = json_number_at(check, "limit");

	if (!strcmp(json_text_at(check, "unit"), "share"))
		return limit * json_number_at(result, "bytes_per_s") /
		       json_number_at(result, "link_share");
	return is_summed ? limit * (double)json_array_size(json_at(result, "devices")) : limit;
}

/* Gives whether one was missed. */
static bool add_limits(struct chart *chart, int colour, double x, const json_t *result,
		       const struct plotted *figure)
{
	bool is_missed = false;
	const json_t *check;
	size_t i;

	json_array_foreach(json_at(result, "checks"), i, check) {
		if (!is_about(check, figure, result))
			continue;
		bool is_summed = json_at(check, "where") && chart->unit != UNIT_US;
		struct text label = json_at(check, "baseline")
					    ? text_format("baseline's limit")
					    : text_format("%s %s%s", figure->limit,
							  check_text(check, "limit").s,
							  is_summed ? " a device" : "");

		chart_add(chart, chart_line(chart, label.s, colour, 0, true),
			  (struct chart_point){ x, level_of(check, result, is_summed), false });
		is_missed |= !strcmp(json_text_at(check, "verdict"), "fail");
	}
	return is_missed;
}

static void add_figure(struct plotter *plotter, const struct plotted *figure, int style,
		       bool only_if_limited)
{
	json_t *results, *result;
	const char *path;
	size_t i;

	json_object_foreach(plotter->paths, path, results) {
		int colour = colour_of(plotter, path);
		struct title label = { "" };

		TEXT_APPEND(label.s, "%s%s%s", path, figure->name ? ", " : "",
			    figure->name ? figure->name : "");
		json_array_foreach(results, i, result) {
			struct chart_point point = { json_number_at(result, "size"),
						     json_number_at(result, figure->key), false };

			if (only_if_limited && !has_limit(result, figure))
				continue;
			point.is_missed =
				add_limits(plotter->chart, colour, point.x, result, figure);
			chart_add(plotter->chart,
				  chart_line(plotter->chart, label.s, colour, style, false), point);
		}
	}
}

/* Providers at too few sizes make no curve, and their table shows them better. */
static void finish_against_size(const struct plotter *plotter, const json_t *document)
{
	bool has_slope = !json_at(document, "comparison");

	for (size_t i = 0; i < plotter->chart->count; i++)
		has_slope |= plotter->chart->lines[i].count >=
			     (plotter->chart->unit == UNIT_BYTES_PER_S ? 2 : 3);
	if (has_slope)
		chart_write(plotter->file, plotter->chart);
}

static void add_ladder(struct chart *chart, const json_t *result, int colour)
{
	double samples = json_number_at(result, "iterations");
	struct title label = result_path_title(result);
	bool is_missed[CHART_STYLES] = { false };
	const json_t *rung;
	size_t i;

	TEXT_APPEND(label.s, ", %s", size_text(json_count_at(result, "size")).s);
	for (i = 0; i < CHART_STYLES; i++)
		if (latencies[i].percent > 0)
			is_missed[i] = add_limits(chart, colour, latencies[i].percent, result,
						  &latencies[i]);
	json_array_foreach(json_at(result, "percentiles"), i, rung) {
		struct chart_point point = { json_number_at(rung, "percent"),
					     json_number_at(rung, "latency_us"), false };

		for (size_t j = 0; j < CHART_STYLES; j++)
			point.is_missed |= is_missed[j] && latencies[j].percent == point.x;
		if (samples * (100 - point.x) >= 100) /* else it only repeats the maximum */
			chart_add(chart, chart_line(chart, label.s, colour, 0, false), point);
	}
}

/* One path shows its sizes, up to a colour each. Several show the smallest size of each. */
static void add_ladders(struct plotter *plotter)
{
	json_t *results, *result;
	const char *path;
	size_t i;

	json_object_foreach(plotter->paths, path, results) {
		size_t stride = (json_array_size(results) + CHART_COLOURS - 1) / CHART_COLOURS;
		const json_t *smallest = json_array_get(results, 0);
		bool is_alone = json_object_size(plotter->paths) == 1;

		json_array_foreach(results, i, result) {
			if (is_alone && i % stride == 0)
				add_ladder(plotter->chart, result, (int)(i / stride));
			if (json_count_at(result, "size") < json_count_at(smallest, "size"))
				smallest = result;
		}
		if (!is_alone)
			add_ladder(plotter->chart, smallest, colour_of(plotter, path));
	}
}

/* Unasked, p99 is drawn only where it neither crowds the chart nor seems to miss p50's limit. */
static bool has_room_for_p99(const struct plotter *plotter)
{
	const struct chart *chart = plotter->chart;

	for (size_t i = 0; i < chart->count; i++)
		if (chart->lines[i].is_limit)
			return false;
	return json_object_size(plotter->paths) <= FEW_PATHS;
}

static void write_charts(struct plotter *plotter, const json_t *document)
{
	gather(plotter, document, "lat");
	begin(plotter, "Latency against size", AXIS_SIZE, UNIT_US);
	for (int i = 0; i < CHART_STYLES; i++)
		add_figure(plotter, &latencies[i], i, i > (i == 1 && has_room_for_p99(plotter)));
	finish_against_size(plotter, document);
	begin(plotter, "Latency by percentile", AXIS_PERCENTILE, UNIT_US);
	add_ladders(plotter);
	chart_write(plotter->file, plotter->chart);

	gather(plotter, document, "bw");
	begin(plotter, "Bandwidth against size", AXIS_SIZE, UNIT_BYTES_PER_S);
	add_figure(plotter, &bandwidth, 0, false);
	finish_against_size(plotter, document);
	begin(plotter, "Message rate against size", AXIS_SIZE, UNIT_MESSAGES_PER_S);
	add_figure(plotter, &message_rate, 0, false);
	finish_against_size(plotter, document);
}

void html_charts(FILE *file, const json_t *document)
{
	struct plotter plotter = { file, malloc(sizeof(struct chart)), json_object(), json_object(),
				   false };

	if (plotter.chart && summary_score(document).whole) {
		markup(file, "<section id=charts><h2>Curves</h2>\n<div class=charts>\n");
		write_charts(&plotter, document);
		markup(file, "</div></section>\n");
	}
	free(plotter.chart);
	json_decref(plotter.colours);
	json_decref(plotter.paths);
}
