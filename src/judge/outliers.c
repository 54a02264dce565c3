#include "judge/outliers.h"

#include <stdlib.h>

#include "judge/checks.h"

static double outlier_limit(const struct probe *probe, double usual,
			    const struct standards *standards)
{
	return usual * (probe->metric->bound == BOUND_MAX ? standards->most_latency
							  : standards->least_bandwidth);
}

static bool is_outlier(const struct probe *probe, double value, double usual,
		       const struct standards *standards)
{
	return !bound_is_met(probe->metric->bound, outlier_limit(probe, usual, standards), value);
}

/*
 * A fault can slow most pairs: one between two switches does, or one node of three. If the median
 * is itself an outlier beside the best quarter, only the figures that are not such outliers count.
 */
static double fleet_median(const struct probe *probe, double *values, size_t count,
			   const struct standards *standards)
{
	double median = median_of(values, count);
	size_t kept = 0;

	if (count < 3) /* no quarter to speak of */
		return known_or(median, 0);
	double quartile =
		values[probe->metric->bound == BOUND_MAX ? count / 4 : count - 1 - count / 4];

	if (!is_outlier(probe, median, quartile, standards))
		return median;
	for (size_t i = 0; i < count; i++)
		if (!is_outlier(probe, values[i], quartile, standards))
			values[kept++] = values[i];
	return median_of(values, kept);
}

static size_t gather(const struct logbook *logbook, size_t probe, double *values)
{
	size_t count = 0;

	for (size_t i = 0; i < logbook->count; i++)
		for (enum way way = FORTH; way < WAYS; way++)
			if (!logbook->pairs[i].is_local &&
			    logbook_figure(logbook, i, probe, way)->value > 0)
				values[count++] = logbook_figure(logbook, i, probe, way)->value;
	return count;
}

int judge_fleet(struct logbook *logbook, const struct standards *standards)
{
	double *values = calloc(logbook->count * WAYS + 1, sizeof(*values));

	if (!values)
		return -1;
	for (size_t i = 0; i < logbook->probe_count; i++) {
		struct probe *probe = &logbook->probes[i];

		if (probe->median <= 0)
			probe->median =
				fleet_median(probe, values, gather(logbook, i, values), standards);
	}
	free(values);
	for (uint32_t i = 0; i < logbook->count; i++)
		judge_pair(logbook, i, standards);
	return 0;
}

static void judge_figure(struct pair *pair, const struct probe *probe, enum way way,
			 struct figure *figure, const struct standards *standards)
{
	uint8_t flaw = probe->is_directed ? 1 << way : FLAW_UNDIRECTED;

	figure->marks &= pair->is_local ? 0 : MARK_LIMIT;
	if (figure->value <= 0 || pair->is_local)
		return;
	if (figure->baseline > 0 &&
	    !bound_is_met(probe->metric->bound,
			  limit_within(probe->metric, figure->baseline, standards->tolerance),
			  figure->value))
		figure->marks |= MARK_DRIFT;
	if (probe->median > 0 && is_outlier(probe, figure->value, probe->median, standards))
		figure->marks |= MARK_OUTLIER;
	if (probe->median > 0 && figure->marks)
		pair->share = MIN(pair->share,
				  (float)metric_share(probe->metric, figure->value, probe->median));
	pair->flaws |= figure->marks ? flaw : 0;
	pair->own_flaws |= figure->marks & MARK_OUTLIER ? flaw : 0;
}

void judge_pair(struct logbook *logbook, uint32_t index, const struct standards *standards)
{
	struct pair *pair = &logbook->pairs[index];
	bool is_broken = pair->state == PAIR_BROKEN || pair->is_corrupt;

	pair->flaws = pair->own_flaws = is_broken ? FLAW_BROKEN : 0;
	pair->share = is_broken ? 0.0F : 1.0F;
	for (size_t probe = 0; probe < logbook->probe_count; probe++)
		for (enum way way = FORTH; way < WAYS; way++)
			judge_figure(pair, &logbook->probes[probe], way,
				     logbook_figure(logbook, index, probe, way), standards);
	pair->was_bad |= pair->flaws != 0;
	pair->was_broken |= is_broken;
}

void judge_add_checks(struct result *result, const struct probe *probe, const struct figure *figure,
		      const struct standards *standards)
{
	const struct metric *metric = probe->metric;
	struct check drift = check_of("baseline", metric,
				      limit_within(metric, figure->baseline, standards->tolerance),
				      figure->value);

	drift.baseline = figure->baseline;
	if (figure->marks & MARK_OUTLIER)
		checks_add(result, check_of(metric->bound == BOUND_MAX ? "outlier-latency"
								       : "outlier-bandwidth",
					    metric, outlier_limit(probe, probe->median, standards),
					    figure->value));
	if (figure->marks & MARK_DRIFT)
		checks_add(result, drift);
	checks_settle(result);
}

static bool is_in_doubt(const struct logbook *logbook, uint32_t doubt, size_t probe)
{
	return doubt != NO_PAIR && (logbook_figure(logbook, doubt, probe, FORTH)->marks ||
				    logbook_figure(logbook, doubt, probe, BACK)->marks);
}

void judge_take(struct logbook *logbook, uint32_t index, size_t probe, enum way way,
		const struct figure *figure, uint32_t doubt)
{
	struct figure *entry = logbook_figure(logbook, index, probe, way);
	float baseline = entry->baseline;
	bool is_suspected = entry->marks || (doubt != index && is_in_doubt(logbook, doubt, probe));

	if (entry->value <= 0 || is_suspected ||
	    (!figure->marks &&
	     metric_share(logbook->probes[probe].metric, figure->value, entry->value) > 1))
		*entry = *figure;
	entry->baseline = baseline;
}
