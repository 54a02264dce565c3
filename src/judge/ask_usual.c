/*
 * Is the median the figure of a healthy pair? It is not if most nodes are slow, or if most pairs
 * contend. Then the best figures are the healthy ones, provided that they are no fluke.
 */
#include <stdlib.h>

#include "judge/inquiry.h"
#include "judge/outliers.h"

#define PLATEAU_SHARE 0.97 /* of the best figure, which those beside it have at a link's rate */
#define GAP_DEVIATIONS 8

/* Noise does not raise a rate, so there the two figures of one good pair are enough. */
enum { BEST = 3, BOTH_WAYS = 2, TRIES = 2 };

static int best_first(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	return (a->reading.share < b->reading.share) - (a->reading.share > b->reading.share);
}

/* A node in several flows may be slower in each by its nature, so then the retests do not count. */
static struct observations list_figures(const struct inquiry *inquiry)
{
	struct observations figures = { 0 };
	bool is_tied = false;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		is_tied |= observation->is_tied && observation->width == 1;
		if (observation_is_figure(observation) && observation->width == 1 &&
		    (observation->is_tied || !is_tied))
			*LIST_ADD(figures) = *observation;
	}
	if (figures.count)
		qsort(figures.each, figures.count, sizeof(*figures.each), best_first);
	return figures;
}

/* Whether most figures are outliers beside the best, even with their waits for a CPU made good. */
static bool most_lag_behind(const struct inquiry *inquiry, double level)
{
	size_t lagging = 0, count = 0;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		double kept = fmax(1 - observation->cpu_wait, 0);

		count += observation_is_figure(observation);
		lagging += observation_is_figure(observation) &&
			   outliers_is_outlier(inquiry->judge, inquiry->test, observation->value,
					       inquiry->test->metric->bound == BOUND_MAX
						       ? level / kept
						       : level * kept);
	}
	return 4 * lagging > count;
}

static bool stands_clear(const struct observations *figures)
{
	const struct observation *sorted = figures->each;
	double deviation = 2 * (sorted[figures->count * 5 / 10].reading.share -
				sorted[figures->count * 7 / 10].reading.share);

	return sorted[BEST - 1].reading.share >= PLATEAU_SHARE * sorted->reading.share &&
	       sorted[BEST - 1].reading.share - 1 > GAP_DEVIATIONS * deviation;
}

/* Near pairs have a lower latency, so there the best nodes must be as quick with each other. */
static bool is_borne_out(struct inquiry *inquiry, const struct observations *figures)
{
	struct flow flow = figures->each->flow;

	if (inquiry->test->metric->bound == BOUND_MAX) {
		const struct flow other = figures->each[BEST - 1].flow;

		flow.to = other.from == flow.from || other.from == flow.to ? other.to : other.from;
		if (flow.to == figures->each->flow.to)
			return false;
	} else if (stands_clear(figures)) {
		return true;
	}
	for (int i = 0; i < TRIES; i++) {
		const struct observation *again =
			inquiry_may_run(inquiry, flow) ? inquiry_run_alone(inquiry, flow) : NULL;

		if (!again || again->value <= 0 ||
		    !outliers_is_outlier(inquiry->judge, inquiry->test, inquiry->test->usual,
					 again->value))
			return false;
	}
	return true;
}

/* How much a pattern contends depends on who meets whom, which changes from cycle to cycle. */
static bool may_have_contended(const struct inquiry *inquiry)
{
	list_for_each(finding, inquiry->judge->findings)
		if (!finding_is_fault(finding) &&
		    rails_overlap(&finding->rails, &inquiry->test->rails))
			return true;
	return inquiry->test->is_pattern && inquiry->judge->log.nodes > 3;
}

/* The earlier cycles of a burn-in were held to a median that now proves to have been bad. */
static void blame_earlier_cycles(struct inquiry *inquiry, const struct observation *proof,
				 double now)
{
	const struct test_log *test = inquiry->test;
	struct finding *finding = finding_add(
		inquiry->judge, (struct finding){ COMPONENT_FABRIC, SYMPTOM_SLOW, SHOWS_SOMETIMES,
						  .rails = test->rails });

	finding_add_proof(finding, proof);
	string_set(&finding->detail, NULL);
	string_append(&finding->detail, "the whole fleet gave %s in the first cycles, and %s later",
		      unit_text(test->metric->unit, test->usual).s,
		      unit_text(test->metric->unit, now).s);
}

/* Flows that share a node say nothing of what one flow carries, so that is measured first. */
static void measure_single_flows(struct inquiry *inquiry)
{
	struct flows flows = { 0 };
	bool is_in_doubt = inquiry_has_doubts(inquiry);

	list_for_each(node, inquiry->order) {
		struct flow flow = { *node, inquiry_neighbour(inquiry, *node, 1) };

		flow.to = flow.to == NOBODY ? *inquiry->order.each : flow.to;
		if (is_in_doubt && inquiry_may_run(inquiry, flow))
			*LIST_ADD(flows) = flow;
	}
	inquiry_run_each(inquiry, flows);
	inquiry_mark_all(inquiry);
}

bool ask_about_usual(struct inquiry *inquiry)
{
	struct test_log *test = inquiry->test;

	if (test->is_pattern && test->usual <= 0)
		measure_single_flows(inquiry);
	if (test->keeps_usual || test->by_distance[DISTANCE_UNKNOWN] > 0)
		return false;

	struct observations figures = list_figures(inquiry);
	size_t best = test->metric->bound == BOUND_MAX ? BEST : BOTH_WAYS;
	double level = figures.count >= BEST ? figures.each[best - 1].value : 0;
	double median = test->earlier_figures ? outliers_median(inquiry->judge, test, 0) : 0;

	if (figures.count >= BEST &&
	    outliers_is_outlier(inquiry->judge, test, test->usual, level) &&
	    most_lag_behind(inquiry, level) && is_borne_out(inquiry, &figures))
		median = fmax(outliers_median(inquiry->judge, test, level), 0);
	else if (!outliers_is_outlier(inquiry->judge, test, test->usual, median))
		median = 0;
	else if (test->earlier_figures >= BEST && figures.count && !may_have_contended(inquiry))
		blame_earlier_cycles(inquiry, figures.each, median);
	free(figures.each);
	if (median <= 0 || metric_share(test->metric, median, test->usual) <= 1)
		return false;
	test->usual = median;
	inquiry->has_contention = false; /* there are more slow figures to explain now */
	inquiry->searches = 0;
	log_for_each(observation, &inquiry->judge->log, test)
		observation->reading.replays = 0;
	inquiry_mark_all(inquiry);
	return true;
}
