#include "judge/outliers.h"

#include <stdlib.h>

#include "judge/checks.h"
#include "judge/cpu_wait.h"

enum { FIGURES_MIN = 3, ANY_DISTANCE = DISTANCES };

#define SIGMAS_PER_DEVIATION 1.48 /* of a normal distribution, for its median deviation */

static double outlier_limit(const struct case_stats *stats, double usual,
			    const struct standards *standards)
{
	return usual * (stats->metric->bound == BOUND_MAX ? standards->most_latency
							  : standards->least_bandwidth);
}

static bool is_outlier(const struct case_stats *stats, double value, double usual,
		       const struct standards *standards)
{
	return !bound_is_met(stats->metric->bound, outlier_limit(stats, usual, standards), value);
}

/*
 * A fault can slow most pairs: one between two switches does, or one node of three. If the median
 * is itself an outlier beside the best quarter, only the figures that are not such outliers count.
 */
static double fleet_median(const struct case_stats *stats, double *values, size_t count,
			   const struct standards *standards)
{
	double median = median_of(values, count);
	size_t kept = 0;

	if (count < FIGURES_MIN) /* no quarter to speak of */
		return known_or(median, 0);
	double quartile =
		values[stats->metric->bound == BOUND_MAX ? count / 4 : count - 1 - count / 4];

	if (!is_outlier(stats, median, quartile, standards))
		return median;
	for (size_t i = 0; i < count; i++)
		if (!is_outlier(stats, values[i], quartile, standards))
			values[kept++] = values[i];
	return median_of(values, kept);
}

/* From the figures that are better than the median, which no fault spreads. Overwrites them. */
static double fleet_scatter(const struct case_stats *stats, double *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		values[i] = if_positive(metric_share(stats->metric, values[i], stats->median) - 1);
	return SIGMAS_PER_DEVIATION * known_or(median_of(values, count), 0);
}

static unsigned distance_of(const struct pair_matrix *matrix, const struct pair *pair)
{
	return placement_distance(matrix->placement, pair->a, pair->b);
}

static size_t gather(const struct pair_matrix *matrix, size_t case_index, unsigned distance,
		     double *values)
{
	size_t count = 0;

	for (size_t i = 0; i < matrix->count; i++)
		for (enum way way = FORTH; way < WAYS; way++)
			if (!matrix->pairs[i].is_local &&
			    (distance == ANY_DISTANCE ||
			     distance == distance_of(matrix, &matrix->pairs[i])) &&
			    matrix_figure(matrix, i, case_index, way)->value > 0)
				values[count++] = matrix_figure(matrix, i, case_index, way)->value;
	return count;
}

/* A distance with too few figures takes the next greater one's median. An unknown one, the highest.
 */
static void find_distance_medians(struct pair_matrix *matrix, size_t case_index, double *values,
				  const struct standards *standards)
{
	struct case_stats *stats = &matrix->cases[case_index];
	double median = 0, highest = 0;

	for (unsigned distance = DISTANCES - 1; distance > DISTANCE_UNKNOWN; distance--) {
		size_t count = gather(matrix, case_index, distance, values);

		if (count >= FIGURES_MIN || median <= 0)
			median = fleet_median(stats, values, count, standards);
		stats->by_distance[distance] = count ? median : 0;
		highest = fmax(highest, median);
	}
	stats->by_distance[DISTANCE_UNKNOWN] = highest;
}

/* Latency grows at most in proportion to the switches on the path. */
static bool distance_explains(const struct case_stats *stats, unsigned distance,
			      const struct standards *standards)
{
	for (unsigned nearer = DISTANCE_UNKNOWN + 1; nearer < distance; nearer++)
		if (stats->by_distance[nearer] > 0 &&
		    is_outlier(stats, stats->by_distance[distance] / distance,
			       stats->by_distance[nearer] / nearer, standards))
			return false;
	return true;
}

/* A retest may be the first pair of its distance. */
static double usual_at(const struct case_stats *stats, unsigned distance,
		       const struct standards *standards)
{
	while (distance < DISTANCES && stats->by_distance[distance] <= 0)
		distance++;
	distance = distance < DISTANCES ? distance : DISTANCE_UNKNOWN;
	return stats->by_distance[distance] > 0 && distance_explains(stats, distance, standards)
		       ? stats->by_distance[distance]
		       : stats->median;
}

void judge_fleet(struct pair_matrix *matrix, const struct standards *standards)
{
	double *values = allocate(matrix->count * WAYS, sizeof(*values));

	for (size_t i = 0; i < matrix->case_count; i++) {
		struct case_stats *stats = &matrix->cases[i];

		if (stats->median > 0)
			continue;
		stats->median = fleet_median(stats, values, gather(matrix, i, ANY_DISTANCE, values),
					     standards);
		stats->scatter =
			fleet_scatter(stats, values, gather(matrix, i, ANY_DISTANCE, values));
		if (matrix->placement->leaves && stats->metric->bound == BOUND_MAX)
			find_distance_medians(matrix, i, values, standards);
	}
	free(values);
	for (uint32_t i = 0; i < matrix->count; i++)
		judge_pair(matrix, i, standards);
}

void judge_mark_figure(const struct case_stats *stats, struct figure *figure,
		       const struct standards *standards)
{
	const struct metric *metric = stats->metric;
	const struct {
		uint8_t mark;
		double limit;
	} bounds[] = {
		{ MARK_DRIFT, limit_within(metric, figure->baseline, standards->tolerance) },
		{ MARK_OUTLIER, outlier_limit(stats, figure->usual, standards) },
	};
	double share = 1;

	for (size_t i = 0; i < COUNT_OF(bounds); i++) {
		if (bounds[i].limit <= 0 ||
		    bound_is_met(metric->bound, bounds[i].limit, figure->value))
			continue;
		figure->marks |= bounds[i].mark;
		share = fmin(share, metric_share(metric, figure->value, bounds[i].limit));
	}
	if (figure->marks && cpu_wait_explains(figure->cpu_wait, share))
		figure->marks |= MARK_STARVED;
}

static void judge_figure(struct pair *pair, const struct case_stats *stats, enum way way,
			 struct figure *figure, const struct standards *standards)
{
	uint8_t flaw = stats->is_directed ? 1 << way : FLAW_UNDIRECTED;

	figure->marks &= pair->is_local ? 0 : MARK_LIMIT;
	if (figure->value <= 0 || pair->is_local)
		return;
	judge_mark_figure(stats, figure, standards);
	pair->is_unjudged |= figure->is_unjudged;
	pair->starved |= figure->marks & MARK_STARVED ? figure->waiters : 0;
	if (figure_is_bad(figure) ? !marks_are_bad(figure->first_bad.marks)
				  : figure->marks && !figure->first_bad.marks)
		figure->first_bad =
			(struct first_bad){ figure->value, figure->marks, pair->retests > 0 };
	if (!figure_is_bad(figure) || (pair->is_contended && !pair->retests))
		return;
	if (figure->usual > 0)
		pair->share = MIN(pair->share,
				  (float)metric_share(stats->metric, figure->value, figure->usual));
	pair->flaws |= flaw;
	pair->own_flaws |= figure->marks & MARK_OUTLIER ? flaw : 0;
}

void judge_pair(struct pair_matrix *matrix, uint32_t index, const struct standards *standards)
{
	struct pair *pair = &matrix->pairs[index];
	bool is_broken = pair->state == PAIR_BROKEN || pair->is_corrupt;

	pair->flaws = pair->own_flaws = is_broken ? FLAW_BROKEN : 0;
	pair->share = is_broken ? 0.0F : 1.0F;
	pair->starved = 0;
	pair->is_unjudged = false;
	for (size_t i = 0; i < matrix->case_count * WAYS; i++) {
		const struct case_stats *stats = &matrix->cases[i / WAYS];
		struct figure *figure = matrix_figure(matrix, index, i / WAYS, i % WAYS);

		figure->usual = (float)usual_at(stats, distance_of(matrix, pair), standards);
		judge_figure(pair, stats, i % WAYS, figure, standards);
	}
	if (pair->flaws && !pair->was_bad)
		pair->first_bad_at_s = pair->measured_at_s;
	pair->was_bad |= pair->flaws != 0;
	pair->was_broken |= is_broken;
}

void judge_add_checks(struct result *result, const struct case_stats *stats,
		      const struct figure *figure, const struct standards *standards)
{
	const struct metric *metric = stats->metric;
	struct check drift = check_of("baseline", metric,
				      limit_within(metric, figure->baseline, standards->tolerance),
				      figure->value);

	drift.baseline = figure->baseline;
	if (figure->marks & MARK_OUTLIER)
		checks_add(result, check_of(metric->bound == BOUND_MAX ? "outlier-latency"
								       : "outlier-bandwidth",
					    metric, outlier_limit(stats, figure->usual, standards),
					    figure->value));
	if (figure->marks & MARK_DRIFT)
		checks_add(result, drift);
	checks_settle(result);
}

static bool is_in_doubt(const struct pair_matrix *matrix, uint32_t doubt, size_t case_index)
{
	return doubt != NO_PAIR && (matrix_figure(matrix, doubt, case_index, FORTH)->marks ||
				    matrix_figure(matrix, doubt, case_index, BACK)->marks);
}

void judge_take(struct pair_matrix *matrix, uint32_t index, size_t case_index, enum way way,
		const struct figure *figure, uint32_t doubt)
{
	struct figure *entry = matrix_figure(matrix, index, case_index, way);
	const struct figure old = *entry;
	bool is_suspected =
		entry->marks || (doubt != index && is_in_doubt(matrix, doubt, case_index));

	if (entry->value <= 0 || is_suspected ||
	    (!figure->marks &&
	     metric_share(matrix->cases[case_index].metric, figure->value, entry->value) > 1))
		*entry = *figure;
	entry->baseline = old.baseline;
	entry->first_bad = old.first_bad;
}
