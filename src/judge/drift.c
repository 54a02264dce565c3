#include "judge/drift.h"

#include "result/summary.h"
#include "result/timeline.h"

#define LEAST_CHANGE 0.05

enum { ROWS_MIN = 8, NOISE_FACTOR = 3 };

static double figure_of(const struct result *test, const struct timeline_row *row)
{
	return test->test == TEST_LAT ? row->mean_latency_us
				      : metric_value(result_headline(test), test, &row->whole);
}

/* Medians, so that an outage is no drift. */
void drift_judge(struct drift *drift, const struct result *test, const struct result *periods)
{
	size_t count = periods->timeline.count, quarter = count / 4;
	double figures[TIMELINE_ROWS_MAX], steps[TIMELINE_ROWS_MAX];

	string_set(&drift->test, result_title(test).s);
	drift->unit = result_headline(test)->unit;
	if (count < ROWS_MIN)
		return;
	for (size_t i = 0; i < count; i++) {
		figures[i] = figure_of(test, &periods->timeline.each[i]);
		steps[i] = i ? fabs(figures[i] - figures[i - 1]) : ABSENT;
	}
	drift->first = median_of(figures, quarter);
	drift->last = median_of(figures + count - quarter, quarter);
	drift->drifted = answer_of(
		fabs(drift->last - drift->first) >
		fmax(LEAST_CHANGE * drift->first, NOISE_FACTOR * median_of(steps, count)));
}
