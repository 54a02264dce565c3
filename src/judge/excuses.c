#include "judge/excuses.h"

#define UNEVEN_SHARE 0.5 /* replaces EVEN_SHARE where a flow's part differs from run to run */

const struct observation *find_laggard(const struct judge *judge, struct observations experiment)
{
	const struct observation *slowest = NULL;

	list_for_each(each, experiment)
		if (each->reading.marks &&
		    (!slowest || each->reading.share < slowest->reading.share) &&
		    !(cause_of(judge, each) && finding_is_fault(cause_of(judge, each))))
			slowest = each;
	list_for_each(each, experiment)
		if (slowest && each->value > 0 && each->reading.share < slowest->reading.share &&
		    each->reading.share + slowest->reading.share >= 1)
			return NULL; /* it may have the rest of a link that a faulty flow is on */
	list_for_each(each, experiment)
		if (!slowest ||
		    (each != slowest && each->value > 0 &&
		     fminf(each->reading.share, slowest->reading.share) >=
			     EVEN_SHARE * fmaxf(each->reading.share, slowest->reading.share)))
			return NULL;
	return slowest;
}

bool may_be_contended(const struct observation *observation)
{
	return observation_is_open(observation) && !observation_has_failed(observation) &&
	       observation->company > 1 &&
	       (observation->width == 1 || observation->reading.marks & MARK_OUTLIER);
}

/* What one experiment shows of contention. */
struct scene {
	/* The mean rate of the flows out of a group and into it, if they filled its link. */
	double fair_rate[SIDES];
	const struct observation *laggard; /* a flow that is much slower than all the others */
};

static double fair_rate(const struct finding *finding, struct observations experiment, bool is_out)
{
	double flows = 0, sum = 0;

	list_for_each(other, experiment) {
		if (counts_have(&finding->nodes, other->flow.from) == is_out &&
		    counts_have(&finding->nodes, other->flow.to) != is_out) {
			flows++;
			sum += other->value;
		}
	}
	return flows > 1 && sum >= FULL_SHARE * finding->contention.loaded *
					       (double)finding->contention.flows
		       ? sum / flows
		       : INFINITY;
}

/* A group's link explains the flows that had their part of it when it was full. */
static bool had_fair_part(const struct finding *finding, const struct observation *observation,
			  const struct scene *scene)
{
	bool sends = counts_have(&finding->nodes, observation->flow.from);

	return sends != counts_have(&finding->nodes, observation->flow.to) &&
	       observation->value >= (finding->contention.is_random || observation->is_brief
					      ? UNEVEN_SHARE
					      : EVEN_SHARE) *
					     scene->fair_rate[sends ? SENDER : RECEIVER];
}

/* A figure that no full link explains must have been repeated, or be like those that were. */
static bool is_like_contention(const struct inquiry *inquiry, const struct finding *finding,
			       const struct observation *observation)
{
	const struct contention *contention = &finding->contention;
	const struct reading *reading = &observation->reading;
	bool is_of_group = finding->nodes.count;

	/* Retests that run side by side may meet contention that the plan did not. */
	bool is_retest = observation->purpose == PURPOSE_CONFIRM;

	if (is_of_group && !(is_retest && inquiry->has_contention))
		return false;
	if (reading->was_repeated)
		return true;
	if (is_retest || contention->is_random)
		return reading->share >= UNEVEN_SHARE * contention->least_share;
	return inquiry->has_contention && !reading->replays &&
	       reading->share >= EVEN_SHARE * contention->least_share;
}

/* Even if all the experiment's flows share one link, each gets a part of it. */
static bool can_be_excused(const struct contention *contention,
			   const struct observation *observation, const struct scene *scene)
{
	if (!may_be_contended(observation))
		return false;
	if (contention->is_uneven)
		return true;
	return (double)observation->reading.share * observation->company >= UNEVEN_SHARE &&
	       (observation != scene->laggard || observation->purpose == PURPOSE_PROBE ||
		(contention->is_random && observation->purpose == PURPOSE_CONFIRM));
}

static bool is_within_group(const struct inquiry *inquiry, struct flow flow)
{
	list_for_each(finding, inquiry->judge->findings)
		if (finding_is_contention_in(finding, inquiry_test_index(inquiry)) &&
		    counts_have(&finding->nodes, flow.from) &&
		    counts_have(&finding->nodes, flow.to))
			return true;
	return false;
}

static void excuse_experiment(struct inquiry *inquiry, const struct finding *finding,
			      struct observations experiment)
{
	const struct scene scene = { { fair_rate(finding, experiment, true),
				       fair_rate(finding, experiment, false) },
				     find_laggard(inquiry->judge, experiment) };

	list_for_each(observation, experiment) {
		struct reading *reading = &observation->reading;

		if (!can_be_excused(&finding->contention, observation, &scene))
			continue;
		reading->is_loose = !had_fair_part(finding, observation, &scene);
		reading->stands_out =
			observation == scene.laggard || is_within_group(inquiry, observation->flow);
		if (!reading->is_loose || is_like_contention(inquiry, finding, observation))
			reading->cause = (uint32_t)(finding - inquiry->judge->findings.each);
	}
}

void excuse_contended(struct inquiry *inquiry)
{
	const struct log *log = &inquiry->judge->log;
	size_t test = inquiry_test_index(inquiry);

	list_for_each(finding, inquiry->judge->findings) {
		if (!finding_is_contention_in(finding, test))
			continue;
		for (size_t i = 0; i < log->observations.count; i++) {
			const struct observation *observation = &log->observations.each[i];

			if (observation->test != test || !may_be_contended(observation))
				continue;

			struct observations experiment = log_experiment(log, observation);

			excuse_experiment(inquiry, finding, experiment);
			i = (size_t)(experiment.each - log->observations.each) + experiment.count -
			    1;
		}
	}
}
