/*
 * Each bad figure is given the chance that noise alone makes a figure as bad, from the scatter of
 * the good ones. Then the figures of the whole fleet, and those of each node, go through Page's
 * CUSUM test against faults that spoil anything from nearly every figure to one in thousands.
 * Figures that one hiccup can spoil together count as one: those of a flow's rails at once, and
 * the screens of one step.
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
#define BRIEF_SCALE 4 /* times those, for a screen */

#define MOST_HICCUPS 0.05   /* the share of the screens that may be bad by chance */
#define REPEATED_SHARE 0.95 /* of each other, that a screen and a long test of one fault have */
#define PAUSED_LATENCY_SHARE 0.25 /* of its speed, which a pause leaves a median latency */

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
	const struct observation *bad;
	bool may_be_pause; /* which can spoil the other screens of its step too */
};

/* The noise in one test's long figures, or in its screens. */
struct noise {
	double scale, least_chance;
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
static double scale_of(const struct judge *judge, const struct test_log *test, bool is_brief)
{
	double *shares = allocate(test->observations.count, sizeof(*shares)), width = ABSENT;
	size_t count = 0;

	log_for_each(observation, &judge->log, test)
		if (observation_is_figure(observation) && !observation_is_bad(observation) &&
		    observation->is_brief == is_brief)
			shares[count++] = observation->reading.share;
	median_of(shares, count); /* which sorts them */
	for (size_t i = 0, quarter = count / 4 + 1; i + quarter < count; i++)
		width = fmin(width, shares[i + quarter] - shares[i]);
	free(shares);
	return SCALE_PER_QUARTER * width;
}

/*
 * A pause that the long test would hide spoils a screen, however alike the good ones are. Returns
 * the share of the figures that were bad screens where both ends had just been good. A fault counts
 * only where it begins, and the worst beginning, in both directions, does not count.
 */
static double hiccup_rate(const struct judge *judge, const struct test_log *test)
{
	bool(*was_bad)[SIDES] = allocate(judge->log.nodes, sizeof(*was_bad));
	size_t hiccups = 0, in_step = 0, most = 0;
	uint32_t experiment = 0;

	log_for_each(each, &judge->log, test) {
		bool *sender = &was_bad[each->flow.from][SENDER];
		bool *receiver = &was_bad[each->flow.to][test->is_directed ? RECEIVER : SENDER];
		bool is_bad = observation_is_open(each), is_new = is_bad && !*sender && !*receiver;

		if (!each->is_brief || each->purpose == PURPOSE_SET_ASIDE)
			continue;
		in_step = (each->experiment == experiment ? in_step : 0) + is_new;
		experiment = each->experiment;
		most = MAX(most, in_step);
		hiccups += is_new;
		*sender = *receiver = is_bad;
	}
	free(was_bad);
	return fmin(fmax((double)hiccups - SIDES * (double)most, 0) /
			    (double)test->observations.count,
		    MOST_HICCUPS);
}

/* The scale takes a sort of all the test's figures, so it is kept until they change. */
static struct noise noise_of(const struct judge *judge, struct test_log *test, bool is_brief,
			     bool is_strict)
{
	struct scatter *known = &test->scatters[is_brief];
	size_t figures = test->earlier_figures + test->observations.count;

	if (known->figures != figures || known->usual != test->usual)
		*known = (struct scatter){ fmax(scale_of(judge, test, is_brief), DBL_MIN),
					   test->usual, figures };
	return (struct noise){ known->scale,
			       fmax(is_brief && is_strict ? hiccup_rate(judge, test) : 0,
				    LEAST_CHANCE) };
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
		       const struct noise *noise, double caution)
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
	double least =
		test->metric->bound == BOUND_MAX ? LEAST_LATENCY_SCALE : LEAST_BANDWIDTH_SCALE;
	double scale =
		fmax(caution * noise->scale, least * (observation->is_brief ? BRIEF_SCALE : 1));
	double chance = scale * scale / (scale * scale + loss * loss);

	return (float)CLAMP(
		chance, noise->least_chance,
		reading->marks & MARK_LIMIT && !observation->is_brief ? MOST_LIMIT_CHANCE : 1);
}

/* Maps each pair to the place in the log of its latest long test that was bad alone. */
static struct flow_map map_bad_alone(const struct log *log, const struct counts *open)
{
	struct flow_map bad_alone = { 0 };

	list_for_each(place, *open) {
		const struct observation *bad = &log->observations.each[*place];

		if (*place >= log->carried && !bad->is_brief && bad->company == 1)
			flow_map_put(&bad_alone, flow_pair(bad->flow), (uint32_t)*place);
	}
	return bad_alone;
}

/* A screen whose figure the long test has repeated was no hiccup, and weighs as much as that. */
static void weigh_repeated(struct log *log, const struct counts *open)
{
	struct flow_map bad_alone = map_bad_alone(log, open);

	list_for_each(place, *open) {
		struct observation *screen = &log->observations.each[*place];
		uint32_t other = flow_map_get(&bad_alone, flow_pair(screen->flow));

		if (other == NOBODY || !screen->is_brief || screen->purpose != PURPOSE_SCREEN)
			continue;

		const struct observation *test = &log->observations.each[other];

		if (test->test != screen->test ||
		    fminf(test->value, screen->value) <
			    REPEATED_SHARE * fmaxf(test->value, screen->value))
			continue;
		screen->reading.chance = fminf(screen->reading.chance, test->reading.chance);
	}
	flow_map_free(&bad_alone);
}

static void weigh(struct judge *judge, const struct counts *open, bool is_strict)
{
	struct log *log = &judge->log;
	struct noise(*noises)[2] = allocate(log->tests.count, sizeof(*noises));

	list_for_each(place, *open) {
		struct observation *observation = &log->observations.each[*place];
		struct test_log *test = &log->tests.each[observation->test];
		struct noise *noise = &noises[observation->test][observation->is_brief];

		if (*place < log->carried)
			continue;
		if (noise->scale <= 0)
			*noise = noise_of(judge, test, observation->is_brief, is_strict);
		observation->reading.chance = chance_of(judge, observation, noise, 1);
		observation->reading.cautious_chance =
			chance_of(judge, observation, noise, CAUTION);
	}
	weigh_repeated(log, open);
	free(noises);
}

static bool is_same_trial(const struct entry *a, const struct entry *b, bool is_strict)
{
	return a->ordinal == b->ordinal || (is_strict && a->may_be_pause && b->may_be_pause &&
					    a->bad->to_s > 0 && a->bad->to_s == b->bad->to_s);
}

/* Noise has as many tries as a flow has rails at once, unless it must hit the same one again. */
static double evidence_of(const struct observation *bad, const struct observation *before,
			  double rate)
{
	double chance = rate < RARE ? bad->reading.cautious_chance : bad->reading.chance;

	if (bad->rails_at_once > 1 && !(before && before->test == bad->test))
		chance = fmin(chance * bad->rails_at_once, 1);
	return log(rate / chance);
}

static void scan(const struct sequence *bad, double rate, double threshold, bool is_strict,
		 bool *is_excess)
{
	const struct observation *before = NULL;
	size_t first = 0, flagged = 0, trials = 0;
	double score = 0;

	for (size_t i = 0, end = 0; i < bad->count; i = end) {
		const struct observation *worst = NULL;
		double evidence = -INFINITY;

		if (i)
			score += (double)(bad->each[i].ordinal - bad->each[i - 1].ordinal - 1) *
				 log1p(-rate);
		if (score <= 0) {
			score = 0;
			first = i;
			trials = 0;
		}
		for (; end < bad->count && is_same_trial(&bad->each[i], &bad->each[end], is_strict);
		     end++) {
			double own = evidence_of(bad->each[end].bad, before, rate);

			worst = own > evidence ? bad->each[end].bad : worst;
			evidence = fmax(evidence, own);
		}
		before = worst;
		score += evidence;
		if (++trials < LEAST_RUN || score < threshold)
			continue;
		for (flagged = MAX(flagged, first); flagged < end; flagged++)
			is_excess[bad->each[flagged].open] = true;
		score = threshold; /* so that the noise after a fault does not count with it */
	}
}

/*
 * No device reports a stall that began before a run's first message arrived. It makes a short run
 * last longer than was asked, and takes nearly all of a run of a second.
 */
bool noise_cannot_explain(const struct observation *observation)
{
	double share = observation->reading.share;

	if (observation_has_failed(observation))
		return true;
	return share < (observation->was_prolonged ? PROLONGED_SHARE : STALLED_SHARE) &&
	       observation->seconds * (1 - share) >= STALLED_S;
}

static int earliest_first(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	if (a->ordinal != b->ordinal)
		return a->ordinal < b->ordinal ? -1 : 1;
	return a->open < b->open ? -1 : 1;
}

/* A pause delays few of a screen's pings, so it does not multiply their median. */
static bool may_be_pause(const struct log *log, const struct observation *bad)
{
	return bad->is_brief &&
	       (log->tests.each[bad->test].metric->bound != BOUND_MAX ||
		observation_has_failed(bad) || bad->reading.share >= PAUSED_LATENCY_SHARE);
}

static bool *find_excess(struct judge *judge, const struct counts *open, bool is_strict)
{
	const struct log *all = &judge->log;
	struct sequence *sequences = allocate(all->nodes + 1, sizeof(*sequences));
	double threshold = log((double)all->figures / FALSE_ALARMS);
	bool *is_excess = allocate(open->count, sizeof(bool));

	weigh(judge, open, is_strict);
	for (size_t i = 0; i < open->count; i++) {
		const struct observation *bad = &all->observations.each[open->each[i]];
		bool is_pause = may_be_pause(all, bad);

		is_excess[i] = bad->reading.exceeds_noise || noise_cannot_explain(bad);
		*LIST_ADD(sequences[all->nodes]) = (struct entry){ i, bad->ordinal, bad, is_pause };
		for (enum side side = SENDER; side < SIDES; side++)
			*LIST_ADD(sequences[flow_end(bad->flow, side)]) =
				(struct entry){ i, bad->ordinal_at[side], bad, is_pause };
	}
	for (struct sequence *each = sequences; each <= sequences + all->nodes; each++) {
		if (each->count)
			qsort(each->each, each->count, sizeof(*each->each), earliest_first);
		for (size_t i = 0; i < COUNT_OF(fault_rates); i++)
			scan(each, fault_rates[i], threshold, is_strict, is_excess);
		free(each->each);
	}
	free(sequences);
	return is_excess;
}

bool *noise_find_excess(struct judge *judge, const struct counts *open)
{
	return find_excess(judge, open, true);
}

bool *noise_find_hints(struct judge *judge, const struct counts *open)
{
	return find_excess(judge, open, false);
}
