/* When the timeline is full its rows merge in pairs, so all but the last hold as many periods. */
#include "result/timeline.h"

#include <string.h>

/* Higher is better. A period in which nothing arrived is the worst of all. */
static double merit(const struct part *period)
{
	double mean = period->figures.latency_us.mean;

	return mean > 0 ? 1 / mean : period->figures.total.messages_per_s;
}

static void keep_extremes(struct part *worst, struct part *best, const struct timeline_row *row)
{
	if (!is_known(worst->from_seconds) || merit(&row->worst) < merit(worst))
		*worst = row->worst;
	if (!is_known(best->from_seconds) || merit(&row->best) > merit(best))
		*best = row->best;
}

static double sum_of(double a, double b)
{
	return is_known(a) ? a + known_or(b, 0) : b;
}

static double mean_of(double a, double a_weight, double b, double b_weight)
{
	if (!is_known(a) || !is_known(b) || !(a_weight + b_weight > 0))
		return known_or(a, b);
	return (a * a_weight + b * b_weight) / (a_weight + b_weight);
}

/* The lengths stand in for `seconds` where those were not measured. */
static void merge_traffic(struct traffic *a, double a_length, const struct traffic *b,
			  double b_length)
{
	double a_s = known_or(a->seconds, a_length), b_s = known_or(b->seconds, b_length);

	a->bytes_per_s = mean_of(a->bytes_per_s, a_s, b->bytes_per_s, b_s);
	a->messages_per_s = mean_of(a->messages_per_s, a_s, b->messages_per_s, b_s);
	a->iterations = sum_of(a->iterations, b->iterations);
	a->lost = sum_of(a->lost, b->lost);
	if (is_known(a->seconds) || is_known(b->seconds))
		a->seconds = a_s + b_s;
}

static double round_trips(const struct timeline_row *row)
{
	const struct traffic *total = &row->whole.figures.total;

	return known_or(total->iterations, row->periods) - known_or(total->lost, 0);
}

/* Percentiles cannot be merged, so of the latency only the mean is kept. */
static void merge(struct timeline_row *row, const struct timeline_row *next)
{
	const struct figures a = row->whole.figures, *b = &next->whole.figures;
	double a_s = row->whole.to_seconds - row->whole.from_seconds;
	double b_s = next->whole.to_seconds - next->whole.from_seconds;

	row->mean_latency_us = mean_of(row->mean_latency_us, round_trips(row),
				       next->mean_latency_us, round_trips(next));

	struct figures *merged = record_init(&figures_record, &row->whole.figures);

	merged->total = a.total;
	merged->forward = a.forward;
	merged->reverse = a.reverse;
	merge_traffic(&merged->total, a_s, &b->total, b_s);
	merge_traffic(&merged->forward, a_s, &b->forward, b_s);
	merge_traffic(&merged->reverse, a_s, &b->reverse, b_s);
	row->whole.to_seconds = next->whole.to_seconds;
	row->periods += next->periods;
	keep_extremes(&row->worst, &row->best, next);
}

static void add_row(struct result *result, const struct timeline_row *row)
{
	struct timeline_row *rows = result->timeline.each;
	size_t count = result->timeline.count;

	if (count && rows[count - 1].periods < rows->periods) {
		merge(&rows[count - 1], row);
		return;
	}
	if (count == TIMELINE_ROWS_MAX) {
		for (size_t i = 0; i < count; i += 2) {
			merge(&rows[i], &rows[i + 1]);
			rows[i / 2] = rows[i];
		}
		result->timeline.count /= 2;
	}
	*LIST_ADD(result->timeline) = *row;
}

const struct part *timeline_add(struct result *result, const struct part *period)
{
	const struct timeline_row row = { *period, *period, *period, .periods = 1,
					  .mean_latency_us = period->figures.latency_us.mean };

	add_row(result, &row);
	keep_extremes(&result->worst_interval, &result->peak_interval, &row);
	result->interval_count = known_or(result->interval_count, 0) + 1;
	if (result->intervals.count == INTERVALS_MAX)
		memmove(result->intervals.each, result->intervals.each + 1,
			--result->intervals.count * sizeof(*period));
	return memcpy(LIST_ADD(result->intervals), &row.whole, sizeof(*period));
}
