/*
 * Each bad figure is given the chance that noise alone makes a figure as bad, from the scatter of
 * the good ones. Then the figures of the whole fleet, and those of each node, go through Page's
 * CUSUM test against faults that spoil anything from nearly every figure to one in thousands.
 */
#include "judge/noise.h"

#include <float.h>
#include <stdlib.h>

#define FALSE_ALARMS 1e-3 /* for a whole run, of any size and length */
#define LEAST_CHANCE 1e-5
#define MOST_LIMIT_CHANCE 0.01 /* figures that miss a limit more often than this are no noise */
#define PROLONGED_SHARE 0.5
#define STALLED_SHARE 0.15
#define STALLED_S 0.9

/* The scale of the noise, as a share of the figure. */
#define SCALE_PER_QUARTER 6.5 /* times the width of the densest quarter of the good figures */
#define LEAST_BANDWIDTH_SCALE 0.005
#define LEAST_LATENCY_SCALE 0.03

/*
 * Where a fault may be about as rare as noise, the worst of many noisy figures would add up to an
 * alarm. So the test against such faults takes the noise to be this many times wider.
 */
#define CAUTION 2.5
#define RARE 0.1

enum { LEAST_RUN = 3 };

/* The shares of all figures that a fault may spoil. */
static const double fault_rates[] = { 0.9, 0.3, 0.05, 0.005, 0.0005 };

/* One bad figure in a sequence of figures. */
struct entry {
	size_t open; /* its place in the list of open observations */
	uint64_t ordinal;
	const struct reading *reading;
};

struct sequence {
	struct entry *each;
	size_t count;
};

struct counts noise_list_open(const struct judge *judge)
{
	struct counts open = { 0 };

	list_for_each(observation, judge->log.observations)
		if (observation_is_open(observation) &&
		    (observation < judge->log.observations.each + judge->log.carried ||
		     !judge->log.tests.each[observation->test].is_cut_short))
			*LIST_ADD(open) = (uint64_t)(observation - judge->log.observations.each);
	return open;
}

/* The densest quarter is of one kind of path, and no fault widens it. */
static double scale_of(const struct judge *judge, const struct test_log *test)
{
	double *shares = allocate(test->observations.count, sizeof(*shares)), width = ABSENT;
	size_t count = 0;

	log_for_each(observation, &judge->log, test)
		if (observation_is_figure(observation) && !observation_is_bad(observation))
			shares[count++] = observation->reading.share;
	median_of(shares, count); /* which sorts them */
	for (size_t i = 0, quarter = count / 4 + 1; i + quarter < count; i++)
		width = fmin(width, shares[i + quarter] - shares[i]);
	free(shares);
	return SCALE_PER_QUARTER * width;
}

/* Where contention slowed the flows beside it, only the rest of its loss is to be explained. */
static double own_share(const struct judge *judge, const struct observation *observation)
{
	struct observations experiment = log_experiment(&judge->log, observation);
	double least = 1;

	list_for_each(other, experiment)
		if (cause_of(judge, other) && !finding_is_fault(cause_of(judge, other)))
			least = fmin(least, other->reading.share);
	return observation->reading.share / (least > observation->reading.share ? least : 1);
}

/* This is Cantelli's inequality, which holds for noise of any shape. */
static float chance_of(const struct judge *judge, const struct observation *observation,
		       double scale)
{
	if (observation_has_failed(observation))
		return (float)LEAST_CHANCE;

	const struct test_log *test = &judge->log.tests.each[observation->test];
	const struct reading *reading = &observation->reading;
	double share =
		reading->marks & MARK_DRIFT && !(reading->marks & MARK_OUTLIER)
			? metric_share(test->metric, observation->value, observation->baseline)
			: own_share(judge, observation);
	double loss = fmax(1 / share - 1, 0);

	scale = fmax(scale, test->metric->bound == BOUND_MAX ? LEAST_LATENCY_SCALE
							     : LEAST_BANDWIDTH_SCALE);

	double chance = scale * scale / (scale * scale + loss * loss);

	return (float)CLAMP(chance, LEAST_CHANCE,
			    reading->marks & MARK_LIMIT ? MOST_LIMIT_CHANCE : 1);
}

static void weigh(struct judge *judge, const struct counts *open)
{
	struct log *log = &judge->log;
	double *scales = allocate(log->tests.count, sizeof(*scales));

	list_for_each(place, *open) {
		struct observation *observation = &log->observations.each[*place];
		const struct test_log *test = &log->tests.each[observation->test];

		if (*place < log->carried)
			continue;
		if (scales[observation->test] <= 0)
			scales[observation->test] = fmax(scale_of(judge, test), DBL_MIN);
		observation->reading.chance =
			chance_of(judge, observation, scales[observation->test]);
		observation->reading.cautious_chance =
			chance_of(judge, observation, CAUTION * scales[observation->test]);
	}
	free(scales);
}

static void scan(const struct sequence *bad, double rate, double threshold, bool *is_excess)
{
	size_t first = 0, flagged = 0;
	double score = 0;

	for (size_t i = 0; i < bad->count; i++) {
		if (i)
			score += (double)(bad->each[i].ordinal - bad->each[i - 1].ordinal - 1) *
				 log1p(-rate);
		if (score <= 0) {
			score = 0;
			first = i;
		}
		score += log(rate / (rate < RARE ? bad->each[i].reading->cautious_chance
						 : bad->each[i].reading->chance));
		if (score < threshold || i - first + 1 < LEAST_RUN)
			continue;
		for (flagged = MAX(flagged, first); flagged <= i; flagged++)
			is_excess[bad->each[flagged].open] = true;
		score = threshold; /* so that the noise after a fault does not count with it */
	}
}

/*
 * No device reports a stall that began before a run's first message arrived. It makes a short run
 * last longer than was asked, and takes nearly all of a run of a second.
 */
static bool has_lost_a_second(const struct observation *observation)
{
	double share = observation->reading.share;

	return share < (observation->was_prolonged ? PROLONGED_SHARE : STALLED_SHARE) &&
	       observation->seconds * (1 - share) >= STALLED_S;
}

bool *noise_find_excess(struct judge *judge, const struct counts *open)
{
	const struct log *all = &judge->log;
	struct sequence *sequences = allocate(all->nodes + 1, sizeof(*sequences));
	double threshold = log((double)all->figures / FALSE_ALARMS);
	bool *is_excess = allocate(open->count, sizeof(bool));

	weigh(judge, open);
	for (size_t i = 0; i < open->count; i++) {
		const struct observation *bad = &all->observations.each[open->each[i]];

		is_excess[i] = bad->reading.exceeds_noise || observation_has_failed(bad) ||
			       has_lost_a_second(bad);
		*LIST_ADD(sequences[all->nodes]) = (struct entry){ i, bad->ordinal, &bad->reading };
		for (enum side side = SENDER; side < SIDES; side++)
			*LIST_ADD(sequences[flow_end(bad->flow, side)]) =
				(struct entry){ i, bad->ordinal_at[side], &bad->reading };
	}
	for (struct sequence *each = sequences; each <= sequences + all->nodes; each++) {
		for (size_t i = 0; i < COUNT_OF(fault_rates); i++)
			scan(each, fault_rates[i], threshold, is_excess);
		free(each->each);
	}
	free(sequences);
	return is_excess;
}
