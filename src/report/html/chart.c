#include "report/chart.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "report/markup.h"

enum { WIDTH = 520, HEIGHT = 300, LEFT = 84, RIGHT = 498, TOP = 12, BOTTOM = 258 };
enum { MIDDLE = (LEFT + RIGHT) / 2 };
enum { X_TICKS_MAX = 7, Y_TICKS_MAX = 8, LEVEL_REACH = 16, LABEL_HEIGHT = 13 };

/* What the plot spans: doublings or nines along x, and decades up y. */
struct frame {
	const struct chart *chart;
	double x_low, x_high, y_low, y_high;
};

struct chart_line *chart_line(struct chart *chart, const char *label, int colour, int style,
			      bool is_limit)
{
	for (struct chart_line *line = chart->lines; line < chart->lines + chart->count; line++)
		if (line->colour == colour && line->is_limit == is_limit &&
		    !strcmp(line->label.s, label))
			return line;
	if (chart->count == CHART_LINES)
		return NULL;
	struct chart_line *line = &chart->lines[chart->count++];

	*line = (struct chart_line){ .colour = colour, .style = style, .is_limit = is_limit };
	TEXT_COPY(line->label.s, label);
	return line;
}

void chart_add(struct chart *chart, struct chart_line *line, struct chart_point point)
{
	bool has_place = chart->axis == AXIS_SIZE ? point.x >= 1 : point.x >= 0 && point.x < 100;

	if (!has_place || !(point.y > 1e-9 && point.y < 1e18))
		return;
	if (!line || line->count == CHART_POINTS) {
		chart->is_cut = true;
		return;
	}
	size_t at = line->count++;

	for (; at && line->points[at - 1].x > point.x; at--)
		line->points[at] = line->points[at - 1];
	line->points[at] = point;
}

static double x_steps(const struct chart *chart, double x)
{
	return chart->axis == AXIS_SIZE ? log2(x) : -log10(1 - x / 100);
}

/* Bandwidth is read in bits, so that is where its round numbers are. */
static double y_factor(const struct chart *chart)
{
	return chart->unit == UNIT_BYTES_PER_S ? 8 : 1;
}

static struct frame frame_of(const struct chart *chart)
{
	struct frame frame = { chart, INFINITY, -INFINITY, INFINITY, -INFINITY };

	for (size_t i = 0; i < chart->count; i++) {
		for (size_t j = 0; j < chart->lines[i].count; j++) {
			struct chart_point point = chart->lines[i].points[j];

			frame.x_low = MIN(frame.x_low, x_steps(chart, point.x));
			frame.x_high = MAX(frame.x_high, x_steps(chart, point.x));
			frame.y_low = MIN(frame.y_low, log10(point.y * y_factor(chart)));
			frame.y_high = MAX(frame.y_high, log10(point.y * y_factor(chart)));
		}
	}
	double y_span = frame.y_high - frame.y_low, x_span = frame.x_high - frame.x_low;
	double y_room = MAX(0.1 * y_span, (0.8 - y_span) / 2);
	double x_room = chart->axis == AXIS_SIZE ? MAX(0.04 * x_span, (3 - x_span) / 2) : 0.1;

	return (struct frame){ chart, frame.x_low - x_room, frame.x_high + x_room,
			       frame.y_low - y_room, frame.y_high + y_room };
}

static double x_of(const struct frame *frame, double x)
{
	return LEFT + (RIGHT - LEFT) * (x_steps(frame->chart, x) - frame->x_low) /
			      (frame->x_high - frame->x_low);
}

static double y_of(const struct frame *frame, double y)
{
	return BOTTOM - (BOTTOM - TOP) * (log10(y * y_factor(frame->chart)) - frame->y_low) /
				(frame->y_high - frame->y_low);
}

static struct text x_text(const struct chart *chart, double x)
{
	return chart->axis == AXIS_SIZE ? size_text((uint64_t)MIN(x, 0x1p63))
					: text_format("%.8g%%", x);
}

static void write_x_tick(FILE *file, const struct frame *frame, double x)
{
	double at = x_of(frame, x);

	markup(file, "<path class=grid d=\"M%.1f %dV%d\"/><text x=%.1f y=%d class=mid>%s</text>\n",
	       at, TOP, BOTTOM, at, BOTTOM + 17, x_text(frame->chart, x).s);
}

static void write_x_axis(FILE *file, const struct frame *frame)
{
	bool is_size = frame->chart->axis == AXIS_SIZE;
	int stride = (int)ceil((frame->x_high - frame->x_low) / X_TICKS_MAX);

	for (int step = (int)frame->x_high; step >= MAX(frame->x_low, 0); step -= stride)
		write_x_tick(file, frame,
			     is_size ? exp2(step)
			     : step  ? 100 - pow(10, 2 - step)
				     : 50);
	markup(file, "<text x=%d y=%d class=mid>%s</text>\n", MIDDLE, HEIGHT - 5,
	       is_size ? "message size" : "percentile");
}

static struct text y_text(enum unit unit, double y)
{
	if (unit == UNIT_MESSAGES_PER_S && y >= 1e3)
		return text_format(y >= 1e6 ? "%g M/s" : "%g k/s", y / (y >= 1e6 ? 1e6 : 1e3));
	return unit == UNIT_US && y >= 1e3 ? time_text((uint64_t)MIN(y * 1e3, 0x1p63))
					   : unit_text(unit, y);
}

static void write_y_axis(FILE *file, const struct frame *frame)
{
	static const double multiples[] = { 1, 2, 5 };
	double span = frame->y_high - frame->y_low;
	size_t in_decade = 3 * span <= Y_TICKS_MAX ? COUNT_OF(multiples) : 1;
	int stride = (int)ceil(span / Y_TICKS_MAX);

	for (int decade = (int)floor(frame->y_low); decade <= frame->y_high; decade += stride) {
		for (size_t i = 0; i < in_decade; i++) {
			double y = multiples[i] * pow(10, decade) / y_factor(frame->chart);
			double at = y_of(frame, y);

			if (at >= TOP && at <= BOTTOM)
				markup(file,
				       "<path class=grid d=\"M%d %.1fH%d\"/>"
				       "<text x=%d y=%.1f class=end>%s</text>\n",
				       LEFT, at, RIGHT, LEFT - 7, at + 4,
				       y_text(frame->chart->unit, y).s);
		}
	}
}

/* A shape for each style, so that the lines can be told apart in black and white too. */
static void write_marker(FILE *file, int style, double x, double y)
{
	static const char *const shapes[CHART_STYLES] = { "m-3 0a3 3 0 1 0 6 0a3 3 0 1 0-6 0",
							  "m0-4l3.8 7h-7.6z", "m-3-3h6v6h-6z",
							  "m0-4l4 4l-4 4l-4-4z" };

	markup(file, "<path class=dot d=\"M%.1f %.1f%s\"/>", x, y, shapes[style]);
}

static void write_curve(FILE *file, const struct frame *frame, const struct chart_line *line)
{
	const struct chart_point *point, *end = line->points + line->count;

	markup(file, "<g class=\"curve c%d s%d\"><polyline points=\"", line->colour, line->style);
	for (point = line->points; point < end; point++)
		markup(file, "%.1f,%.1f ", x_of(frame, point->x), y_of(frame, point->y));
	markup(file, "\"/>\n");
	for (point = line->points; point < end; point++) {
		double x = x_of(frame, point->x), y = y_of(frame, point->y);

		markup(file, "<g><title>%s at %s: %s</title>", line->label.s,
		       x_text(frame->chart, point->x).s, unit_text(frame->chart->unit, point->y).s);
		if (frame->chart->axis == AXIS_SIZE)
			write_marker(file, line->style, x, y);
		if (point->is_missed)
			markup(file, "<circle class=missed cx=%.1f cy=%.1f r=8 />", x, y);
		markup(file, "</g>\n");
	}
	markup(file, "</g>\n");
}

static void write_limit(FILE *file, const struct frame *frame, const struct chart_line *line)
{
	const struct chart_point *first = line->points, *last = first + line->count - 1;
	double from = MAX(x_of(frame, first->x) - LEVEL_REACH, LEFT);
	double to = MIN(x_of(frame, last->x) + LEVEL_REACH, RIGHT);
	bool is_left = from < MIDDLE, is_ceiling = frame->chart->unit == UNIT_US;

	markup(file, "<g class=\"limit c%d\"><polyline points=\"%.1f,%.1f ", line->colour, from,
	       y_of(frame, first->y));
	for (const struct chart_point *point = first; point <= last; point++)
		markup(file, "%.1f,%.1f ", x_of(frame, point->x), y_of(frame, point->y));

	/* The label is on the side that fails, where no figure should be. */
	markup(file, "%.1f,%.1f\"/><text x=%.1f y=%.1f class=%s>%s</text></g>\n", to,
	       y_of(frame, last->y), is_left ? from + 2 : to - 2,
	       y_of(frame, is_left ? first->y : last->y) + (is_ceiling ? -5 : LABEL_HEIGHT),
	       is_left ? "start" : "end", line->label.s);
}

static void write_legend(FILE *file, const struct chart *chart)
{
	markup(file, "<ul class=legend>\n");
	for (const struct chart_line *line = chart->lines; line < chart->lines + chart->count;
	     line++) {
		if (line->is_limit || !line->count)
			continue;
		markup(file,
		       "<li><svg viewBox=\"0 0 26 10\" class=\"c%d s%d\" aria-hidden=true>"
		       "<polyline points=\"0,5 26,5\"/>",
		       line->colour, line->style);
		if (chart->axis == AXIS_SIZE)
			write_marker(file, line->style, 13, 5);
		markup(file, "</svg>%s</li>\n", line->label.s);
	}
	if (chart->is_cut)
		markup(file, "<li>The rest is in the tables.</li>\n");
	markup(file, "</ul>\n");
}

void chart_write(FILE *file, const struct chart *chart)
{
	size_t points = 0;

	for (size_t i = 0; i < chart->count; i++)
		points += chart->lines[i].count;
	if (!points)
		return;
	const struct frame frame = frame_of(chart);

	markup(file,
	       "<figure><figcaption>%s</figcaption>\n"
	       "<svg class=plot viewBox=\"0 0 %d %d\" role=img aria-label=\"%s\">\n",
	       chart->title, WIDTH, HEIGHT, chart->title);
	write_x_axis(file, &frame);
	write_y_axis(file, &frame);
	markup(file, "<path class=axis d=\"M%d %dV%dH%d\"/>\n", LEFT, TOP, BOTTOM, RIGHT);
	for (size_t i = 0; i < chart->count; i++)
		if (chart->lines[i].count)
			(chart->lines[i].is_limit ? write_limit : write_curve)(file, &frame,
									       &chart->lines[i]);
	markup(file, "</svg>\n");
	write_legend(file, chart);
	markup(file, "</figure>\n");
}
