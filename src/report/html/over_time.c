/*
 * A long run: each test's figure against time, and a map of the nodes on the same axis. Time is cut
 * into a fixed number of columns and the nodes into rows, so the page's size has a bound.
 */
#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "report/markup.h"
#include "result/summary.h"
#include "spec/limits.h"

enum { WIDTH = 1040, LEFT = 110, RIGHT = 1010, TOP = 16, BOTTOM = 166, AXIS_HEIGHT = 24 };
enum { COLUMNS = 300, CHARTS_MAX = 12, X_TICKS_MAX = 10, Y_TICKS_MAX = 5 };
enum { OWN_ROWS_MAX = 24, BLOCKS_MAX = 16, ROW_HEIGHT = 14, LABEL_CHARACTERS = 16 };

static double x_at(double seconds, double span_s)
{
	return LEFT + (RIGHT - LEFT) * CLAMP(seconds / span_s, 0, 1);
}

static struct text tick_text(double seconds, double step_s)
{
	if (step_s < 60)
		return text_format("%g s", seconds);
	return step_s < 3600 ? text_format("%g min", seconds / 60)
			     : text_format("%g h", seconds / 3600);
}

/* 1, 2 or 5 times a power of ten, and no less than `least`. */
static double round_step(double least)
{
	double decade = pow(10, floor(log10(least))), multiple = least / decade;

	return decade * (multiple <= 1 ? 1 : multiple <= 2 ? 2 : multiple <= 5 ? 5 : 10);
}

static void write_time_axis(FILE *file, double span_s, int bottom)
{
	double least = span_s / X_TICKS_MAX;
	double unit_s = least > 1200 ? 3600 : least > 20 ? 60 : 1;
	double step_s = unit_s * round_step(unit_s > 1 ? fmax(least / unit_s, 1) : least);

	for (int tick = 0; tick <= X_TICKS_MAX && tick * step_s <= span_s; tick++) {
		double x = x_at(tick * step_s, span_s);

		markup(file,
		       "<path class=axis d=\"M%.1f %dv4\"/><text x=%.1f y=%d class=mid>%s</text>\n",
		       x, bottom, x, bottom + 17, tick_text(tick * step_s, step_s).s);
	}
}

static void write_key(FILE *file, const char *style, const char *words)
{
	markup(file, "<li><svg><rect class=\"%s\" width=11 height=11 /></svg>%s</li>", style,
	       words);
}

/* The periods that begin in one column of a chart. */
struct column {
	double from_s, to_s, sum, weight, low, high;
	const struct event *event; /* the gravest that touches it */
};

struct plot {
	const struct result *result;
	enum unit unit;
	double span_s, top;
	struct column columns[COLUMNS];
};

static size_t column_at(const struct plot *plot, double seconds)
{
	return (size_t)fmin(fmax(seconds / plot->span_s * COLUMNS, 0), COLUMNS - 1);
}

static double y_at(const struct plot *plot, double value)
{
	return BOTTOM - (BOTTOM - TOP) * CLAMP(value / plot->top, 0, 1);
}

static double figure_of(const struct plot *plot, const struct part *period)
{
	return plot->unit == UNIT_US
		       ? period->figures.latency_us.mean
		       : metric_value(result_headline(plot->result), plot->result, period);
}

static void add_row(struct plot *plot, const struct timeline_row *row)
{
	struct column *column = &plot->columns[column_at(plot, row->whole.from_seconds)];
	double value = plot->unit == UNIT_US ? row->mean_latency_us : figure_of(plot, &row->whole);
	double weight = row->whole.to_seconds - row->whole.from_seconds;
	double worst = figure_of(plot, &row->worst), best = figure_of(plot, &row->best);

	if (!is_known(value) || !(weight > 0))
		return;
	if (column->weight <= 0)
		*column = (struct column){ row->whole.from_seconds, .low = value };
	column->to_s = row->whole.to_seconds;
	column->sum += value * weight;
	column->weight += weight;
	column->low = fmin(column->low, fmin(value, fmin(worst, best)));
	column->high = fmax(column->high, fmax(value, fmax(worst, best)));
	plot->top = fmax(plot->top, column->high);
}

/* A burn-in's periods are on the events' clock. Any other's count from the start of their test. */
static void add_events(struct plot *plot, const struct document *document)
{
	double start_s = document_is_burn_in(document) ? 0 : plot->result->started_seconds;

	list_for_each(event, document->events) {
		double from_s = event->from_seconds - start_s, to_s = event->to_seconds - start_s;

		if (!(to_s >= 0 && from_s <= plot->span_s))
			continue;
		for (size_t i = column_at(plot, from_s); i <= column_at(plot, to_s); i++)
			if (!plot->columns[i].event || event->kind < plot->columns[i].event->kind)
				plot->columns[i].event = event;
	}
}

/* Gives whether there was any. */
static bool write_events(FILE *file, const struct plot *plot)
{
	const double step = (double)(RIGHT - LEFT) / COLUMNS;
	bool any = false;

	for (size_t first = 0, end; first < COLUMNS; first = end) {
		const struct event *event = plot->columns[first].event;

		for (end = first + 1; end < COLUMNS && plot->columns[end].event == event;)
			end++;
		if (!event)
			continue;
		double x = LEFT + (double)first * step, width = (double)(end - first) * step;

		any = true;
		markup(file,
		       "<g class=%s><title>%s</title><path class=event d=\"M%.0f "
		       "%dh%.0fV%dH%.0fz\"/>"
		       "<path d=\"M%.0f %dh%.0fv6H%.0fz\"/></g>\n",
		       event->kind == EVENT_DOWN ? "down" : "slow", event_text(event).s, x, TOP,
		       width, BOTTOM, x, x, TOP - 8, width, x);
	}
	return any;
}

/* In steps, which break off where nothing was measured. */
static void write_curve(FILE *file, const struct plot *plot)
{
	const struct column *column, *end = plot->columns + COLUMNS;
	double last_x = -INFINITY;

	markup(file, "<g class=c0><path class=range d=\"");
	for (column = plot->columns; column < end; column++)
		if (column->weight > 0 && column->high > column->low)
			markup(file, "M%.1f %.1fH%.1fV%.1fH%.1fz",
			       x_at(column->from_s, plot->span_s), y_at(plot, column->low),
			       x_at(column->to_s, plot->span_s), y_at(plot, column->high),
			       x_at(column->from_s, plot->span_s));
	markup(file, "\"/>\n<path class=steps d=\"");
	for (column = plot->columns; column < end; column++) {
		if (column->weight <= 0)
			continue;
		double x = x_at(column->from_s, plot->span_s);

		markup(file, "%s%.1f %.1fH%.1f", x - last_x > 1 ? "M" : "L", x,
		       y_at(plot, column->sum / column->weight), x_at(column->to_s, plot->span_s));
		last_x = x_at(column->to_s, plot->span_s);
	}
	markup(file, "\"/></g>\n");
}

/* The limit on every period, or else on the figure, unless it would flatten the curve. */
static const struct check *limit_of(const struct plot *plot)
{
	static const enum limit_kind kinds[] = { LIMIT_SUSTAINED, LIMIT_BANDWIDTH, LIMIT_MEAN };

	for (size_t i = 0; i < COUNT_OF(kinds) && !plot->result->devices.count; i++)
		list_for_each(check, plot->result->checks)
			if (check->unit == plot->unit && check->limit <= 2 * plot->top &&
			    !strcmp(check->name, limit_names[kinds[i]]))
				return check;
	return NULL;
}

/* Also rounds the top up. Bandwidth is read in bits, so that is where its round numbers are. */
static void write_figure_axis(FILE *file, struct plot *plot)
{
	double factor = plot->unit == UNIT_BYTES_PER_S ? 8 : 1;
	double step = round_step(plot->top * factor / Y_TICKS_MAX) / factor;

	plot->top = step * ceil(plot->top / step);
	for (int tick = 0; tick <= Y_TICKS_MAX && tick * step < plot->top + step / 2; tick++)
		markup(file,
		       "<path class=grid d=\"M%d %.1fH%d\"/><text x=%d y=%.1f "
		       "class=end>%s</text>\n",
		       LEFT, y_at(plot, tick * step), RIGHT, LEFT - 7, y_at(plot, tick * step) + 4,
		       tick ? unit_text(plot->unit, tick * step).s : "0");
}

static void write_plot(FILE *file, struct plot *plot)
{
	const struct check *limit = limit_of(plot);

	plot->top = CLAMP(limit ? fmax(plot->top, limit->limit) : plot->top, 1e-3, 1e18);
	markup(file,
	       "<figure><figcaption>%s <small>%s, %s%s</small></figcaption>\n"
	       "<svg class=plot role=img viewBox=\"0 0 %d %d\">\n",
	       plot->unit == UNIT_US ? "Mean latency" : "Bandwidth",
	       result_path_title(plot->result).s, result_size_text(plot->result).s,
	       is_known(plot->result->pairs) ? "; the median pair" : "", WIDTH,
	       BOTTOM + AXIS_HEIGHT);
	write_figure_axis(file, plot);
	write_time_axis(file, plot->span_s, BOTTOM);

	bool has_events = write_events(file, plot);

	write_curve(file, plot);
	if (limit)
		markup(file,
		       "<g class=limit><polyline points=\"%d,%.1f %d,%.1f\"/>"
		       "<text x=%d y=%.1f class=end>%s</text></g>\n",
		       LEFT, y_at(plot, limit->limit), RIGHT, y_at(plot, limit->limit), RIGHT - 2,
		       fmin(y_at(plot, limit->limit) + 13, BOTTOM - 12), limit->name);
	markup(file, "<path class=axis d=\"M%d %dV%dH%d\"/></svg>\n<ul class=legend>", LEFT, TOP,
	       BOTTOM, RIGHT);
	write_key(file, "c0 range", "from the worst period to the best");
	if (has_events) {
		write_key(file, "down", "a link was down");
		write_key(file, "slow", "another event");
	}
	markup(file, "</ul></figure>\n");
}

static double span_of(const struct document *document, const struct result *result)
{
	if (document_is_burn_in(document))
		return document->burn_in.seconds;
	return result->timeline.each[result->timeline.count - 1].whole.to_seconds;
}

static bool has_chart(const struct document *document, const struct result *result)
{
	return result->timeline.count > 1 && span_of(document, result) > 0;
}

static void write_chart(FILE *file, const struct document *document, const struct result *result)
{
	struct plot plot = { result, result_headline(result)->unit,
			     .span_s = span_of(document, result) };

	list_for_each(row, result->timeline)
		add_row(&plot, row);
	add_events(&plot, document);
	write_plot(file, &plot);
}

/* One node of the map, or a block of them, which shows the worst that any was. */
struct row {
	const struct node_history **nodes;
	size_t count;
};

static enum health health_at(struct row row, size_t cell)
{
	enum health worst = HEALTH_UNKNOWN;

	for (size_t i = 0; i < row.count; i++) {
		const char *map = row.nodes[i]->map;
		const char *mark =
			cell < strnlen(map, MAP_CELLS_MAX) ? strchr(HEALTH_MARKS, map[cell]) : NULL;

		worst = mark ? MAX(worst, (enum health)strcspn(HEALTH_MARKS, mark)) : worst;
	}
	return worst;
}

static bool was_bad(const struct node_history *node)
{
	return node->down.count > 0 || node->slow.count > 0;
}

static struct text label_of(struct row row)
{
	struct text host = text_format("%s", row.nodes[0]->host);

	host.s[strcspn(host.s, ".")] = '\0';
	if (row.count > 1)
		return text_format("%s +%zu", text_shortened(host.s, LABEL_CHARACTERS - 5).s,
				   row.count - 1);
	return text_shortened(host.s, LABEL_CHARACTERS);
}

static void write_row(FILE *file, const struct burn_in *burn_in, struct row row, int y)
{
	static const char *const styles[] = { "unknown", "good", "slow", "down" };
	char story[TITLE_MAX] = "";

	if (row.count == 1)
		node_history_describe(*row.nodes, story, sizeof(story));
	markup(file, "<g><title>%s %s</title><text x=%d y=%d class=\"end%s\">%s</text>",
	       row.count == 1 ? row.nodes[0]->host : label_of(row).s, story, LEFT - 7,
	       y + ROW_HEIGHT - 4, *story ? " named" : "", label_of(row).s);
	for (size_t first = 0, end; first < MAP_CELLS_MAX; first = end) {
		enum health health = health_at(row, first);

		for (end = first + 1; end < MAP_CELLS_MAX && health_at(row, end) == health;)
			end++;

		double from = x_at((double)first * burn_in->cell_seconds, burn_in->seconds);
		double to = x_at((double)end * burn_in->cell_seconds, burn_in->seconds);

		if (to > from)
			markup(file, "<path class=%s d=\"M%.0f %dH%.0fv%dH%.0fz\"/>",
			       styles[health], from, y, to, ROW_HEIGHT - 1, from);
	}
	markup(file, "</g>\n");
}

static int in_order(const void *left, const void *right)
{
	const struct node_history *const *a = left, *const *b = right;

	return (*a > *b) - (*a < *b);
}

static int worst_first(const void *left, const void *right)
{
	const struct node_history *a = *(const struct node_history *const *)left;
	const struct node_history *b = *(const struct node_history *const *)right;
	double down = known_or(b->down.seconds, 0) - known_or(a->down.seconds, 0);
	double worse =
		down != 0 ? down : known_or(b->slow.seconds, 0) - known_or(a->slow.seconds, 0);

	return worse != 0 ? (worse > 0) - (worse < 0) : in_order(left, right);
}

/* In a large fleet the worst nodes come first. Gives how many have a row of their own. */
static size_t order_nodes(const struct node_history **nodes, size_t count)
{
	size_t own = 0;

	if (count <= OWN_ROWS_MAX + BLOCKS_MAX)
		return count;
	qsort(nodes, count, sizeof(const struct node_history *), worst_first);
	while (own < OWN_ROWS_MAX && was_bad(nodes[own]))
		own++;
	qsort(nodes + own, count - own, sizeof(const struct node_history *), in_order);
	return own;
}

static void write_map(FILE *file, const struct burn_in *burn_in)
{
	size_t count = burn_in->nodes.count;
	const struct node_history **nodes = allocate(count, sizeof(const struct node_history *));

	for (size_t i = 0; i < count; i++)
		nodes[i] = &burn_in->nodes.each[i];

	size_t own = order_nodes(nodes, count);
	size_t block = MAX(round_up(count - own, BLOCKS_MAX) / BLOCKS_MAX, 1);
	int y = 0, bottom = ROW_HEIGHT * (int)(own + round_up(count - own, block) / block);

	markup(file,
	       "<figure><figcaption>Nodes <small>%s</small></figcaption>\n"
	       "<svg class=\"plot map\" role=img viewBox=\"0 0 %d %d\">\n",
	       own < count ? "the worst first; a row for several shows the worst of them" : "",
	       WIDTH, bottom + AXIS_HEIGHT);
	for (size_t i = 0; i < count; i += i < own ? 1 : block, y += ROW_HEIGHT)
		write_row(file, burn_in,
			  (struct row){ nodes + i, i < own ? 1 : MIN(block, count - i) }, y);
	write_time_axis(file, burn_in->seconds, bottom);
	markup(file, "</svg>\n<ul class=legend>");
	write_key(file, "good", "good");
	write_key(file, "slow", "slow");
	write_key(file, "down", "down");
	write_key(file, "unknown", "not measured");
	markup(file, "</ul></figure>\n");
	free(nodes);
}

void html_over_time(FILE *file, const struct document *document)
{
	const struct burn_in *burn_in = &document->burn_in;
	bool has_map = burn_in->nodes.count && burn_in->seconds > 0 && burn_in->cell_seconds > 0;
	size_t charts = 0, drawn = 0;

	list_for_each(result, document->results)
		charts += has_chart(document, result);
	if (!charts && !has_map)
		return;
	markup(file, "<section id=time><h2>Over time <small>%s</small></h2>\n",
	       charts > CHARTS_MAX ? "more tests are in the JSON" : "");
	if (has_map)
		write_map(file, burn_in);
	for (int is_latency = 0; is_latency <= 1; is_latency++)
		list_for_each(result, document->results)
			if ((result->test == TEST_LAT) == is_latency &&
			    has_chart(document, result) && drawn++ < CHARTS_MAX)
				write_chart(file, document, result);
	markup(file, "</section>\n");
}
