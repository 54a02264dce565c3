/*
 * Is it the other flows? An experiment with slow figures is replayed, in turns with one of its slow
 * flows alone. It is contention if the replays are slow again, and the runs alone never are.
 */
#include <stdlib.h>

#include "judge/bottlenecks.h"
#include "judge/cpu_wait.h"
#include "judge/excuses.h"
#include "judge/leftovers.h"

#define RANDOM_SHARE 0.1 /* of the replays' slow flows, that were much faster before */
#define NOISE_SHARE 0.02 /* of a replay's flows, which may be slow by chance */

enum {
	PROOF = 8, /* a replay with one slow flow counts 1 towards this, and one with more 2 */
	ALONE_RUNS_MAX = 8, /* for each replay */
	PATIENCE_FLOWS = 256,
	LEAST_PATIENCE = 3,
	MOST_PATIENCE = 32,
	LONE_LAGGARDS_MAX = 2, /* more lone slow flows show that the link shares unevenly */
	PATH_MEETINGS = 6,     /* run alone until a bad path would have been met this often */
	PATH_RUNS_MAX = 48,
	SEARCHES_MAX = 3,
	ALONE_RUNS = 3,
	HALVES_RUNS = 3,
	LEAST_STRAYS = 3,
};

struct trial {
	struct inquiry *inquiry;
	size_t first; /* the place in the log of the first replay */
	struct contention seen;
	size_t proof, flows, slow, newly_slow, runs_alone, laggards;
	size_t replays, fruitless, patience;
	size_t good_replays, shifts; /* see is_due_to_shift */
	bool is_proved;
	bool has_lacked;     /* a replay has not been like its original */
	bool has_failed;     /* a flow has, which is a question for the next pass */
	struct flow slowest; /* of the latest replay that was slow */
	double replay_s;     /* how long the latest took */
};

/* Returns the place of the slowest open figure of the experiments that were replayed least. */
static size_t choose_replay(const struct trial *trial)
{
	const struct log *log = &trial->inquiry->judge->log;
	const struct observation *best = NULL;

	log_for_each(each, log, trial->inquiry->test) {
		if ((size_t)(each - log->observations.each) >= trial->first ||
		    !may_be_contended(each) || (trial->is_proved && each->reading.was_repeated))
			continue;
		if (!best || (float)each->reading.replays + each->reading.share <
				     (float)best->reading.replays + best->reading.share)
			best = each;
	}
	return best ? (size_t)(best - log->observations.each) : SIZE_MAX;
}

/* A replay that lacks a flow, as of a node that has since died, cannot show that none contended. */
static void note_replay(struct trial *trial, struct observations original,
			struct observations replay)
{
	const struct observation *laggard = find_laggard(trial->inquiry->judge, original);
	size_t lacking = original.count - replay.count;

	list_for_each(new, replay)
		lacking += new->reading.marks && !may_be_contended(new);
	trial->has_lacked |= lacking > 0;
	list_for_each(old, original) {
		old->reading.replays += old->reading.replays < UINT8_MAX;
		old->reading.was_repeated |=
			lacking && old != laggard &&
			old->reading.share >= EVEN_SHARE * trial->seen.least_share;
	}
}

/* Returns how many of the replay's slow flows were slow in the original too. */
static size_t compare(struct trial *trial, struct observations original, struct observations replay)
{
	struct flow_map places = { 0 };
	size_t again = 0;

	note_replay(trial, original, replay);
	list_for_each(old, original)
		flow_map_put(&places, old->flow, (uint32_t)(old - original.each));
	list_for_each(new, replay) {
		struct reading *old = &original.each[flow_map_get(&places, new->flow)].reading;

		if (!may_be_contended(new) || !old->marks || old->marks & MARK_FAILED) {
			trial->newly_slow += may_be_contended(new) && !old->marks;
			continue;
		}
		trial->newly_slow += new->reading.share < EVEN_SHARE * old->share;
		new->reading.was_repeated = new->reading.share >= EVEN_SHARE * old->share;
		again++;
		if (old->share < EVEN_SHARE * new->reading.share)
			continue;
		trial->seen.is_random |= old->replays > 1 && !old->was_repeated;
		old->was_repeated = true;
	}
	flow_map_free(&places);
	return again;
}

/* Flows that all end at one node fill its link before any other. */
static bool is_incast(struct observations experiment)
{
	return experiment.count && experiment.each->width == experiment.each->company;
}

/* Noise can make one screen slow again, so it takes more than that to bring on the long test. */
static bool is_screening(const struct trial *trial)
{
	return trial->inquiry->test->screens && trial->proof < 2;
}

/* Returns what the replay counts towards the proof. */
static size_t replay(struct trial *trial, size_t place)
{
	struct inquiry *inquiry = trial->inquiry;
	const struct log *log = &inquiry->judge->log;
	struct observations original = log_experiment(log, &log->observations.each[place]);
	struct flows flows = { 0 };
	double lowest = INFINITY, sum = 0;
	size_t slow = 0;

	list_for_each(old, original)
		if (inquiry_may_run(inquiry, old->flow) ||
		    (old->value > 0 && cause_of(inquiry->judge, old) &&
		     !finding_breaks(cause_of(inquiry->judge, old))))
			*LIST_ADD(flows) = old->flow;
	if (!trial->proof)
		trial->slowest = log->observations.each[place].flow;
	trial->patience = CLAMP(PATIENCE_FLOWS / original.count, LEAST_PATIENCE, MOST_PATIENCE);
	trial->replays++;

	/* Screens show whether there is anything to prove, and what else the proof explains. */
	struct observations outcomes =
		(trial->is_proved || is_screening(trial) ? inquiry_screen
							 : inquiry_run_together)(inquiry, flows);
	size_t again =
		compare(trial, log_experiment(log, &log->observations.each[place]), outcomes);

	free(flows.each);
	list_for_each(outcome, outcomes) {
		trial->has_failed |=
			observation_is_open(outcome) && observation_has_failed(outcome);
		trial->replay_s = outcome->to_s - outcome->from_s;
		if (!may_be_contended(outcome))
			continue;
		slow++;
		sum += outcome->value * (float)outcome->width;
		trial->slowest = outcome->reading.share < lowest ? outcome->flow : trial->slowest;
		lowest = fmin(lowest, outcome->reading.share);
	}
	trial->fruitless =
		!is_incast(outcomes) && ((log->observations.each[place].reading.was_repeated &&
					  !is_screening(trial)) ||
					 (again && !trial->is_proved))
			? 0
			: trial->fruitless + 1;
	if (is_incast(outcomes) ||
	    (!again && (slow < 2 || (double)slow < NOISE_SHARE * (double)outcomes.count)))
		return 0;

	const struct observation *laggard = find_laggard(inquiry->judge, outcomes);

	trial->laggards += laggard != NULL;
	trial->flows += outcomes.count;
	trial->slow += slow;
	trial->seen.flows = MAX(trial->seen.flows, slow);
	trial->seen.loaded += sum;
	list_for_each(outcome, outcomes)
		if (may_be_contended(outcome) &&
		    (outcome != laggard || trial->laggards > LONE_LAGGARDS_MAX))
			trial->seen.least_share =
				fmin(trial->seen.least_share, outcome->reading.share);
	return MIN(slow, 2);
}

/*
 * A fault that comes at a steady pace can fall into step with the turns, and meet only replays. So
 * where most replays are good, every second slow one is followed by one more run alone.
 */
static bool is_due_to_shift(struct trial *trial, size_t proof)
{
	trial->good_replays += !proof;
	return proof && 2 * trial->good_replays > trial->replays && trial->shifts++ % 2 == 0;
}

/* Returns how many runs were bad, or SIZE_MAX if two in a row were. */
static size_t run_alone(struct trial *trial, size_t extra_runs)
{
	size_t bad = 0;
	double seconds = 0;

	for (size_t run = 0;
	     (run < ALONE_RUNS_MAX && (!run || 1.25 * seconds < trial->replay_s)) || extra_runs--;
	     run++) {
		const struct observation *alone = inquiry_run_alone(trial->inquiry, trial->slowest);

		if (!inquiry_is_good(trial->inquiry, alone)) {
			bad++;
			alone = inquiry_run_alone(trial->inquiry, trial->slowest);
		}
		if (!inquiry_is_good(trial->inquiry, alone))
			return SIZE_MAX;
		seconds += alone->to_s - alone->from_s;
		trial->seen.alone += alone->value;
		trial->runs_alone++;
	}
	return bad;
}

static bool is_random(const struct trial *trial)
{
	return trial->seen.is_random ||
	       (double)trial->newly_slow > fmax(RANDOM_SHARE * (double)trial->slow, 1);
}

/*
 * The runs alone take as long as the replays, so a fault that comes and goes shows in both. It
 * takes more proof where the paths change from run to run, and much more after a bad run that may
 * be noise.
 */
static bool is_contention(struct trial *trial)
{
	size_t bad = 0, place;

	while (trial->proof < PROOF * (1 + is_random(trial) + 3 * bad)) {
		if (trial->inquiry->is_over || trial->has_failed ||
		    trial->fruitless >= trial->patience ||
		    (place = choose_replay(trial)) == SIZE_MAX)
			return false;

		size_t proof = replay(trial, place);

		trial->proof += proof;

		size_t more =
			is_screening(trial) ? 0 : run_alone(trial, is_due_to_shift(trial, proof));

		if (more > 1 || (bad += more) > 1)
			return false;
	}
	while (is_random(trial) && trial->runs_alone < PATH_RUNS_MAX &&
	       trial->runs_alone * trial->slow < PATH_MEETINGS * trial->flows)
		if (run_alone(trial, 0))
			return false;
	return trial->seen.loaded / (double)trial->slow <
		       CONTENDED_SHARE * trial->seen.alone / (double)trial->runs_alone ||
	       trial->inquiry->test->usual_total <= 0;
}

/* The rails of a fleet are built alike, and a few replays on one can all take the same paths. */
static bool is_random_on_another_rail(const struct inquiry *inquiry)
{
	list_for_each(finding, inquiry->judge->findings)
		if (!finding_is_fault(finding) && finding->contention.is_random &&
		    !rails_overlap(&finding->rails, &inquiry->test->rails))
			return true;
	return false;
}

/* What the replays have shown of how flows share a link holds for each of the test's findings. */
static void note_sharing(struct trial *trial)
{
	trial->seen.is_random = is_random(trial) || is_random_on_another_rail(trial->inquiry);
	trial->seen.is_uneven = trial->laggards > LONE_LAGGARDS_MAX;
	list_for_each(finding, trial->inquiry->judge->findings) {
		if (!finding_is_contention_in(finding, trial->seen.test))
			continue;
		finding->contention.is_random |= trial->seen.is_random;
		finding->contention.is_uneven |= trial->seen.is_uneven;
		finding->contention.least_share =
			fmin(finding->contention.least_share, trial->seen.least_share);
	}
	excuse_contended(trial->inquiry);
}

static struct finding *add_ungrouped(struct inquiry *inquiry, struct contention contention)
{
	return finding_add(inquiry->judge,
			   (struct finding){ COMPONENT_FABRIC, SYMPTOM_SLOW, SHOWS_TOGETHER,
					     .rails = inquiry->test->rails,
					     .contention = contention });
}

/* What no group explains is contention too, if it can be repeated. */
static void explain_the_rest(struct trial *trial, bool has_groups)
{
	struct inquiry *inquiry = trial->inquiry;
	size_t repeated = 0;

	for (size_t place; !inquiry->is_over && !trial->has_failed &&
			   trial->fruitless < (has_groups && !is_random(trial) ? LEAST_PATIENCE
									       : trial->patience) &&
			   (trial->replays < trial->patience || inquiry->spare_steps > 0) &&
			   (place = choose_replay(trial)) != SIZE_MAX;) {
		size_t laggards = trial->laggards;

		replay(trial, place);
		if (trial->laggards > laggards &&
		    !inquiry_is_good(inquiry, inquiry_run_alone(inquiry, trial->slowest))) {
			trial->laggards = 0; /* they show a fault, and not how flows share a link */
			trial->has_failed = true;
		}
		note_sharing(trial);
	}
	log_for_each(observation, &inquiry->judge->log, inquiry->test)
		repeated += may_be_contended(observation) &&
			    (trial->seen.is_random ||
			     (observation->reading.was_repeated &&
			      (observation->purpose == PURPOSE_SCREEN || !has_groups)));
	if (!repeated)
		return;
	trial->seen.alone /= (double)trial->runs_alone;
	trial->seen.loaded /= (double)trial->slow;
	add_ungrouped(inquiry, trial->seen);
}

/* Contention slows the flows of different nodes. One node's fault shows in one at a time. */
static bool is_spread(const struct inquiry *inquiry)
{
	uint32_t common[SIDES] = { NOBODY, NOBODY };
	bool is_first = true;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		if (!observation->reading.marks || observation->company < 2)
			continue;
		for (enum side side = SENDER; side < SIDES; side++)
			if (is_first)
				common[side] = flow_end(observation->flow, side);
			else if (common[side] != observation->flow.from &&
				 common[side] != observation->flow.to)
				common[side] = NOBODY;
		is_first = false;
	}
	return !is_first && common[SENDER] == NOBODY && common[RECEIVER] == NOBODY;
}

void ask_about_contention(struct inquiry *inquiry)
{
	struct trial trial = { inquiry,
			       inquiry->judge->log.observations.count,
			       { inquiry_test_index(inquiry), .least_share = 1 },
			       .patience = LEAST_PATIENCE };

	excuse_contended(inquiry);
	if (inquiry->test->metric->bound != BOUND_MIN || inquiry->has_contention ||
	    inquiry->searches == SEARCHES_MAX || !is_spread(inquiry) ||
	    !leftovers_exceed_noise(inquiry->judge, inquiry_test_index(inquiry)))
		return;
	inquiry->searches++;
	if (!is_contention(&trial)) {
		inquiry->test->is_uncontended =
			!trial.proof && !trial.has_lacked && trial.fruitless >= trial.patience;
		return;
	}
	trial.is_proved = true;

	bool has_groups = bottlenecks_find(inquiry);

	note_sharing(&trial);
	explain_the_rest(&trial, has_groups);
	inquiry->has_contention = true;
	note_sharing(&trial);
}

/* Whether a finding of contention tells of a link between the flow's ends. */
static bool is_told_of(const struct inquiry *inquiry, struct flow flow)
{
	list_for_each(finding, inquiry->judge->findings)
		if (finding_is_contention_in(finding, inquiry_test_index(inquiry)) &&
		    (!finding->nodes.count || counts_have(&finding->nodes, flow.from) !=
						      counts_have(&finding->nodes, flow.to)))
			return true;
	return false;
}

/*
 * Retests that run side by side can fill links that the plan did not. A group's contention excuses
 * them, but where they miss a limit the report must tell that other links are narrow too.
 */
void ask_about_other_links(struct inquiry *inquiry)
{
	struct test_log *test = inquiry->test;
	struct contention strays = { inquiry_test_index(inquiry), .alone = test->usual,
				     .least_share = 1 };
	size_t count = 0, in_step = 0;
	uint32_t experiment = 0;

	log_for_each(each, &inquiry->judge->log, test) {
		const struct finding *cause = cause_of(inquiry->judge, each);

		if (!cause || finding_is_fault(cause) || !(each->reading.marks & MARK_LIMIT) ||
		    each->width > 1 || is_told_of(inquiry, each->flow))
			continue;
		count++;
		in_step = (each->experiment == experiment ? in_step : 0) + 1;
		experiment = each->experiment;
		strays.flows = MAX(strays.flows, in_step);
		strays.loaded += each->value;
		strays.least_share = fmin(strays.least_share, each->reading.share);
	}
	if (count < LEAST_STRAYS)
		return;
	strays.loaded /= (double)count;
	add_ungrouped(inquiry, strays);
	if (test->oversubscription > 0)
		test->oversubscription = fmax(test->oversubscription, strays.alone / strays.loaded);
}

/* Returns the flows' mean rate, or ABSENT if one failed or a wait for the CPU may have set it. */
static double mean_rate(struct inquiry *inquiry, struct flows flows, double alone)
{
	struct observations outcomes =
		inquiry_run(inquiry, (struct experiment){ .purpose = PURPOSE_VARY,
							  .flows = flows,
							  .needs_total = flows.count > 1 });
	double sum = 0;

	list_for_each(outcome, outcomes) {
		double share = outcome->value / (CONTENDED_SHARE * alone);

		sum += outcome->value > 0 &&
				       !(share < 1 && cpu_wait_explains(outcome->cpu_wait, share))
			       ? outcome->value
			       : ABSENT;
	}
	return outcomes.count == flows.count ? sum / (double)flows.count : ABSENT;
}

/* A taper that slows every pair alike leaves no outlier, so half the nodes send to the rest. */
static struct contention load_halves(struct inquiry *inquiry, struct flows flows)
{
	struct contention halves = { inquiry_test_index(inquiry), flows.count,
				     .group_sends = true };
	double rates[MAX(ALONE_RUNS, HALVES_RUNS)];

	for (size_t i = 0; i < ALONE_RUNS; i++)
		rates[i] = mean_rate(inquiry, (struct flows){ &flows.each[i % flows.count], 1 },
				     inquiry->test->usual);
	halves.alone = median_of(rates, ALONE_RUNS);
	rates[0] = mean_rate(inquiry, flows, halves.alone);
	list_for_each(flow, flows)
		*flow = flow_turned(*flow);
	rates[1] = mean_rate(inquiry, flows, halves.alone);
	halves.group_sends = !(rates[1] < rates[0]);
	rates[0] = fmin(rates[0], rates[1]);
	list_for_each(flow, flows)
		*flow = halves.group_sends ? flow_turned(*flow) : *flow;
	for (size_t i = 1; i < HALVES_RUNS; i++)
		rates[i] = mean_rate(inquiry, flows, halves.alone);
	halves.loaded = median_of(rates, HALVES_RUNS);
	halves.least_share = halves.loaded / halves.alone;
	return halves;
}

void ask_about_oversubscription(struct inquiry *inquiry)
{
	size_t half = inquiry->order.count / 2;
	struct counts lower = { 0 };
	struct flows flows = { 0 };
	double known = 0;

	inquiry->test->oversubscription = 0;
	for (size_t i = 0; inquiry->test->needs_oversubscription && i < half; i++) {
		struct flow flow = { inquiry->order.each[i], inquiry->order.each[half + i] };

		counts_insert(&lower, flow.from);
		if (inquiry_may_run(inquiry, flow))
			*LIST_ADD(flows) = flow;
	}
	list_for_each(finding, inquiry->judge->findings)
		if (finding_is_contention_in(finding, inquiry_test_index(inquiry)))
			known = fmax(known, finding->contention.alone / finding->contention.loaded);
	if (flows.count > 1) {
		struct contention halves = load_halves(inquiry, flows);

		inquiry->test->oversubscription = fmax(known, halves.alone / halves.loaded);
		if (known <= 0 && halves.least_share < CONTENDED_SHARE &&
		    !bottlenecks_try(inquiry, &lower, halves.group_sends,
				     halves.loaded * (double)half))
			add_ungrouped(inquiry, halves);
	}
	free(lower.each);
	free(flows.each);
}
