#include "judge/outliers.h"

#include <stdlib.h>

#include "judge/checks.h"
#include "judge/cpu_wait.h"

#define CEILING_SHARE 0.95
#define LEAST_FAIR_SHARE 0.35 /* of an even part of a link, however unevenly flows share it */

enum { FIGURES_MIN = 3, ANY_DISTANCE = DISTANCES, TOTALS };

static double outlier_limit(const struct judge *judge, const struct test_log *test, double usual)
{
	return usual * (test->metric->bound == BOUND_MAX ? judge->standards.most_latency
							 : judge->standards.least_bandwidth);
}

bool outliers_is_outlier(const struct judge *judge, const struct test_log *test, double value,
			 double usual)
{
	return usual > 0 &&
	       !bound_is_met(test->metric->bound, outlier_limit(judge, test, usual), value);
}

static unsigned distance_of(const struct test_log *test, const struct observation *observation)
{
	return placement_distance(test->placement, observation->flow.from, observation->flow.to);
}

struct figure_list {
	double *each;
	size_t count;
};

/* `kind` is a distance, ANY_DISTANCE, or TOTALS for those of the nodes that had several flows. */
static struct figure_list gather(const struct judge *judge, const struct test_log *test,
				 unsigned kind)
{
	struct figure_list figures = { 0 };

	log_for_each(observation, &judge->log, test) {
		if (!observation_is_figure(observation) || observation->purpose == PURPOSE_PROBE)
			continue;
		for (enum side side = SENDER; kind == TOTALS && side < SIDES; side++)
			if (observation->totals[side] > 0)
				*LIST_ADD(figures) = observation->totals[side];
		if (observation->width == 1 &&
		    (kind == ANY_DISTANCE || kind == distance_of(test, observation)))
			*LIST_ADD(figures) = observation->value;
	}
	return figures;
}

/* Of two in the middle it is the better, since their mean may lie between the good and the bad. */
static double better_median(const struct test_log *test, double *figures, size_t count)
{
	if (!count || !is_known(median_of(figures, count))) /* which sorts them */
		return 0;
	return figures[(count - (test->metric->bound == BOUND_MAX)) / 2];
}

/*
 * A fault can slow most pairs: one between two switches does, or one node of three. If the median
 * is itself an outlier beside `level`, or with none beside the best quarter, only the figures that
 * are not such outliers count. Frees the figures.
 */
static double fleet_median(const struct judge *judge, const struct test_log *test,
			   struct figure_list figures, double level)
{
	double median = better_median(test, figures.each, figures.count);
	size_t quarter = figures.count / 4, kept = 0;

	if (level <= 0 && figures.count >= FIGURES_MIN)
		level = figures.each[test->metric->bound == BOUND_MAX
					     ? quarter
					     : figures.count - 1 - quarter];
	if (outliers_is_outlier(judge, test, median, level)) {
		list_for_each(figure, figures)
			if (!outliers_is_outlier(judge, test, *figure, level))
				figures.each[kept++] = *figure;
		median = better_median(test, figures.each, kept);
	}
	free(figures.each);
	return median;
}

/*
 * Like paths, and nodes' totals, have a ceiling. Returns a little under the best few figures if
 * those agree, and else 0.
 */
static double find_ceiling(const struct test_log *test, struct figure_list figures)
{
	bool is_latency = test->metric->bound == BOUND_MAX;

	if (figures.count < FIGURES_MIN || !is_known(median_of(figures.each, figures.count)))
		return 0;

	double best = figures.each[is_latency ? 0 : figures.count - 1];
	double third = figures.each[is_latency ? FIGURES_MIN - 1 : figures.count - FIGURES_MIN];

	if (metric_share(test->metric, third, best) < CEILING_SHARE)
		return 0;
	return is_latency ? third / CEILING_SHARE : third * CEILING_SHARE;
}

static double median_under_ceiling(const struct judge *judge, const struct test_log *test,
				   struct figure_list figures)
{
	return fleet_median(judge, test, figures, find_ceiling(test, figures));
}

double outliers_median(const struct judge *judge, const struct test_log *test, double level)
{
	return fleet_median(judge, test, gather(judge, test, ANY_DISTANCE), level);
}

/*
 * A distance with too few figures takes the next greater one's median. An unknown one, the highest.
 */
static void find_distance_medians(const struct judge *judge, struct test_log *test)
{
	double median = 0, highest = 0, farther = 1;

	for (unsigned distance = DISTANCES - 1; distance > DISTANCE_UNKNOWN; distance--) {
		struct figure_list figures = gather(judge, test, distance);
		double own = median_under_ceiling(judge, test, figures);

		if (figures.count >= FIGURES_MIN || median <= 0 ||
		    outliers_is_outlier(judge, test, median / farther, own / distance))
			median = own;
		farther = figures.count ? distance : farther;
		test->by_distance[distance] = figures.count ? median : 0;
		highest = fmax(highest, median);
	}
	test->by_distance[DISTANCE_UNKNOWN] = highest;
}

/* Latency grows at most in proportion to the switches on the path. */
static double usual_at(const struct judge *judge, const struct test_log *test, unsigned distance)
{
	for (unsigned nearer = DISTANCE_UNKNOWN + 1; nearer < distance; nearer++) {
		double most = test->by_distance[nearer] / nearer * distance;

		if (outliers_is_outlier(judge, test, test->by_distance[distance], most))
			return fmin(test->usual, most);
	}
	return test->by_distance[distance];
}

/* A retest may be the first pair of its distance. */
static double usual_for(const struct judge *judge, const struct test_log *test,
			const struct observation *observation)
{
	if (observation->width > 1)
		return test->usual_total / observation->width;
	if (test->by_distance[DISTANCE_UNKNOWN] <= 0)
		return test->usual;

	unsigned distance = distance_of(test, observation);

	while (distance < DISTANCES && test->by_distance[distance] <= 0)
		distance++;
	return usual_at(judge, test, distance < DISTANCES ? distance : DISTANCE_UNKNOWN);
}

static double lowest_total(const struct observation *observation)
{
	return known_or(fmin(if_positive(observation->totals[SENDER]),
			     if_positive(observation->totals[RECEIVER])),
			observation->value);
}

/* This also sets the reading's `room`. */
static unsigned marks_of(const struct judge *judge, const struct test_log *test,
			 struct observation *observation)
{
	const struct metric *metric = test->metric;
	double total = lowest_total(observation), share = INFINITY;
	const struct {
		unsigned mark;
		double value, limit;
	} bounds[] = {
		{ MARK_DRIFT, observation->value,
		  limit_within(metric, observation->baseline, judge->standards.tolerance) },
		{ MARK_OUTLIER, observation->value,
		  outlier_limit(judge, test, observation->reading.usual) },
		/* One flow alone need not reach the total of several. */
		{ MARK_LIMIT, total,
		  observation->width > 1 || test->usual_total <= 0 ? test->least_total : 0 },
	};
	unsigned marks = observation->misses_limit ? MARK_LIMIT : 0;

	for (size_t i = 0; i < COUNT_OF(bounds); i++) {
		if (bounds[i].limit <= 0)
			continue;
		if (!bound_is_met(metric->bound, bounds[i].limit, bounds[i].value))
			marks |= bounds[i].mark;
		share = fmin(share, metric_share(metric, bounds[i].value, bounds[i].limit));
	}
	observation->reading.room =
		observation->is_unjudged ? 0 : (float)fmin(share - 1, observation->margin);
	if (marks && !observation->misses_despite_wait &&
	    cpu_wait_explains(observation->cpu_wait, fmin(share, 1)))
		return marks | MARK_STARVED;
	if (marks == MARK_OUTLIER && observation->width > 1 &&
	    observation->reading.share >= LEAST_FAIR_SHARE &&
	    !outliers_is_outlier(judge, test, total, test->usual_total))
		return marks | MARK_SHARED;
	return marks;
}

void outliers_mark(const struct judge *judge, struct observation *observation)
{
	const struct test_log *test = &judge->log.tests.each[observation->test];
	struct reading *reading = &observation->reading;

	reading->usual = (float)usual_for(judge, test, observation);
	if (observation->value <= 0)
		reading->share = 0;
	else if (reading->usual > 0)
		reading->share =
			(float)metric_share(test->metric, observation->value, reading->usual);
	if (observation_has_failed(observation) && observation->purpose != PURPOSE_SET_ASIDE)
		reading->marks = MARK_FAILED;
	else if (observation_is_figure(observation) && observation->purpose != PURPOSE_INHERIT)
		reading->marks = (uint8_t)marks_of(judge, test, observation);
}

void outliers_mark_test(struct judge *judge, struct test_log *test)
{
	if (test->usual_total <= 0 && test->is_pattern)
		test->usual_total = median_under_ceiling(judge, test, gather(judge, test, TOTALS));
	if (test->usual <= 0) {
		test->usual = outliers_median(judge, test, 0);
		if (test->placement->leaves && test->metric->bound == BOUND_MAX)
			find_distance_medians(judge, test);
	}
	log_for_each(observation, &judge->log, test)
		outliers_mark(judge, observation);
}

void outliers_add_checks(const struct judge *judge, const struct observation *observation,
			 struct result *result)
{
	const struct test_log *test = &judge->log.tests.each[observation->test];
	const struct metric *metric = test->metric;
	struct check drift =
		check_of("baseline", metric,
			 limit_within(metric, observation->baseline, judge->standards.tolerance),
			 observation->value);

	drift.baseline = observation->baseline;
	if (observation->reading.marks & MARK_OUTLIER)
		checks_add(result,
			   check_of(metric->bound == BOUND_MAX ? "outlier-latency"
							       : "outlier-bandwidth",
				    metric, outlier_limit(judge, test, observation->reading.usual),
				    observation->value));
	if (observation->reading.marks & MARK_DRIFT)
		checks_add(result, drift);
	checks_settle(result);
}
