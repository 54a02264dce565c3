/* A line chart as inline SVG, on logarithmic axes. */
#pragma once

#include <stdio.h>

#include "result/summary.h"

enum { CHART_COLOURS = 12, CHART_STYLES = 4, CHART_LINES = 48, CHART_POINTS = 256 };

enum chart_axis {
	AXIS_SIZE,	 /* x is bytes */
	AXIS_PERCENTILE, /* x is a percentage below 100 */
};

struct chart_point {
	double x, y;
	bool is_missed;
};

struct chart_line {
	struct title label;
	int colour, style; /* below CHART_COLOURS and CHART_STYLES */
	bool is_limit;	   /* drawn as a level at each point, with its label beside it */
	size_t count;
	struct chart_point points[CHART_POINTS];
};

struct chart {
	const char *title;
	enum chart_axis axis;
	enum unit unit;
	bool is_cut; /* there was more than it can show */
	size_t count;
	struct chart_line lines[CHART_LINES];
};

/* The line that is like this, which is added if need be. NULL if the chart is full. */
struct chart_line *chart_line(struct chart *chart, const char *label, int colour, int style,
			      bool is_limit);

/* Keeps the points in order. What a logarithmic axis has no place for is left out. */
void chart_add(struct chart *chart, struct chart_line *line, struct chart_point point);

/* A <figure> with its legend, or nothing if there are no points. */
void chart_write(FILE *file, const struct chart *chart);
