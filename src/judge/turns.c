/*
 * After a joint test's first step, one pair runs on one rail, which shows what a rail carries
 * alone. A pair that falls short of that is run again, by turns on all rails and on its slow one.
 * The same flows run both times, so a slow link, a slow node and a full uplink are as slow in both.
 * What a node's rails share sets a ceiling, so a node is in doubt only near its best figure.
 */
#include "judge/turns.h"

#include <stdlib.h>

#include "judge/checks.h"

/* A rail that keeps this share of its speed beside the others is not held back by them. */
#define FREE_BANDWIDTH_SHARE 0.94
#define FREE_LATENCY_SHARE 0.75

#define LIKE_SHARE 0.8	   /* of each other, that rails have if one cause holds them back */
#define KEPT_CPU_SHARE 0.8 /* of its CPU time alone, which a thread keeps if CPUs are plenty */

enum { TRIALS = 2, SOLO_TRIALS = 6, SOLOS_ENOUGH = 2, RELAPSE = 2, RELAPSES_MAX = 3 };

/* One flow of the step. Each mask has a bit for each of the joint test's members. */
struct pair {
	struct flow flow;
	uint32_t wanted, doubtful, whole;
	uint32_t next;	  /* what it runs in the next experiment */
	uint32_t slow;	  /* the rails that may have been held back */
	uint32_t turn;	  /* the rails that ran with the first of those */
	unsigned spoiled; /* trials in which it was no better alone */
	bool is_pending, was_hindered;
	bool is_marginal; /* alone it was only a little better, but met a bound that it had missed
			   */
	float reached;	  /* the best share that all its rails had at once */
	struct turn_record found;
	uint32_t joint[RAILS_MAX], alone[RAILS_MAX]; /* the latest, as places in the log */
};

struct shift {
	struct judge *judge;
	const struct tester *tester;
	const struct experiment *planned;
	struct test_log *test;
	LIST(struct pair) pairs;
	struct pair **pair_of; /* for each node that sends */
	bool is_common;	       /* the rails of most pairs slow each other */
	bool is_over;
};

#define rail_for_each(rail, mask)                                                                  \
	for (unsigned(rail) = 0; (rail) < RAILS_MAX && (mask) >> (rail); (rail)++)                 \
		if ((mask) >> (rail)&1)

static bool is_several(uint32_t mask)
{
	return mask & (mask - 1);
}

static struct test_log *member(const struct shift *shift, unsigned rail)
{
	return &shift->judge->log.tests.each[shift->test->members.each[rail]];
}

static const struct observation *observed(const struct shift *shift, uint32_t place)
{
	return place == NOBODY ? NULL : &shift->judge->log.observations.each[place];
}

static struct turn_record *record_of(const struct shift *shift, struct flow flow, enum side side)
{
	return &shift->test->turns[flow_end(flow, side) * SIDES + side];
}

static unsigned turns_needed(const struct turn_record *record)
{
	return record->is_certain ? record->turns : 1;
}

/* Neighbouring ports are the likeliest to share a card, so they get different turns. */
static uint32_t turn_of(const struct pair *pair, uint32_t rails, unsigned rail)
{
	uint32_t turn = 0;

	rail_for_each(other, rails & ~pair->doubtful)
		turn |= (uint32_t)(other % pair->found.turns == rail % pair->found.turns) << other;
	return turn >> rail & 1 ? turn : 1U << rail;
}

static void note_figures(struct shift *shift, size_t first)
{
	const struct observations *all = &shift->judge->log.observations;

	for (size_t place = first; place < all->count; place++) {
		const struct observation *each = &all->each[place];
		struct pair *pair = shift->pair_of[each->flow.from];

		/* A failure of the joint test as a whole stands for each of its rails. */
		rail_for_each(rail, pair->next)
			if (each->test == shift->test->members.each[rail] ||
			    each->test == shift->planned->test)
				(each->rails_at_once > 1 ? pair->joint : pair->alone)[rail] =
					(uint32_t)place;
	}
}

/* Runs each pair's `next`, which keeps the rails that ran to their end. False if none had any. */
static bool run_next(struct shift *shift, enum purpose purpose)
{
	struct experiment experiment = { shift->planned->test, purpose,
					 .is_brief = purpose == PURPOSE_PROBE ||
						     shift->planned->is_brief,
					 .parts = allocate(shift->pairs.count, sizeof(uint32_t)) };
	size_t first = shift->judge->log.observations.count, count = 0;

	list_for_each(pair, shift->pairs) {
		if (!pair->next)
			continue;
		rail_for_each(rail, pair->next)
			(is_several(pair->next) ? pair->joint : pair->alone)[rail] = NOBODY;
		experiment.parts[experiment.flows.count] = pair->next;
		*LIST_ADD(experiment.flows) = pair->flow;
	}

	bool has_run = experiment.flows.count && !shift->is_over;

	if (has_run)
		shift->is_over = shift->tester->run(shift->tester->context, &experiment);
	note_figures(shift, first);
	list_for_each(pair, shift->pairs)
		if (pair->next)
			pair->next = has_run ? experiment.parts[count++] : 0;
	free(experiment.flows.each);
	free(experiment.parts);
	return has_run;
}

static bool has_lost_end(const struct shift *shift, const struct pair *pair, unsigned rail)
{
	const struct tester *tester = shift->tester;
	size_t test = shift->test->members.each[rail];

	return tester->is_out(tester->context, test, pair->flow.from) ||
	       tester->is_out(tester->context, test, pair->flow.to);
}

/* One dead port ends a joint test, so its rails then run one by one. */
static void run_pending(struct shift *shift)
{
	struct progress {
		uint32_t left, tried, failed;
	} *all = allocate(shift->pairs.count, sizeof(*all)), *own = all;

	list_for_each(pair, shift->pairs) {
		own++->left = pair->is_pending ? pair->wanted : 0;
		pair->whole = pair->is_pending ? 0 : pair->whole;
	}
	do {
		own = all;
		list_for_each(pair, shift->pairs) {
			pair->whole |= pair->next & own->tried;
			if (is_several(own->tried) && !pair->next)
				own->failed |= own->tried;
			else
				own->left &= ~own->tried;

			unsigned rail = (unsigned)__builtin_ctz(own->left | 1U << (RAILS_MAX - 1));

			if (own->left && own->tried && has_lost_end(shift, pair, rail))
				own->left = 0;
			own->tried = own->left &
				     (own->failed >> rail & 1 ? 1U << rail
							      : turn_of(pair, own->left, rail));
			pair->next = own++->tried;
		}
	} while (run_next(shift, shift->planned->purpose));
	free(all);
}

static double free_share(const struct shift *shift)
{
	return shift->test->metric->bound == BOUND_MAX ? FREE_LATENCY_SHARE : FREE_BANDWIDTH_SHARE;
}

static bool is_slower(const struct shift *shift, double value, double than)
{
	return than > 0 && metric_share(shift->test->metric, value, than) < free_share(shift);
}

/*
 * Returns the pair that stands for a rail, or NULL. That is the fastest, which no fault and no
 * uplink held back; but the lowest latency is only that of neighbours, so there it is the median.
 */
static struct pair *find_sample(const struct shift *shift, unsigned rail, double *value)
{
	double *values = allocate(shift->pairs.count, sizeof(*values));
	struct pair *sample = NULL;
	size_t count = 0;

	list_for_each(pair, shift->pairs) {
		const struct observation *figure = observed(shift, pair->joint[rail]);

		if (figure && observation_is_figure(figure))
			values[count++] = figure->value;
	}
	median_of(values, count); /* which sorts them */
	*value =
		count ? values[(count - 1) / (shift->test->metric->bound == BOUND_MAX ? 2 : 1)] : 0;
	list_for_each(pair, shift->pairs)
		if (count && pair->joint[rail] != NOBODY &&
		    observed(shift, pair->joint[rail])->value == *value)
			sample = pair;
	free(values);
	return sample;
}

/* Rails whose figures at once are alike are taken to be alike alone too, which saves steps. */
static void find_levels(struct shift *shift)
{
	for (unsigned rail = 0; rail < shift->test->members.count; rail++) {
		double joint = 0, others = 0;
		struct pair *sample =
			member(shift, rail)->alone > 0 ? NULL : find_sample(shift, rail, &joint);

		if (!sample)
			continue;
		list_for_each(pair, shift->pairs)
			pair->next = pair == sample ? 1U << rail : 0;
		run_next(shift, PURPOSE_PROBE);

		const struct observation *alone = observed(shift, sample->alone[rail]);
		bool is_better = alone && alone->value > 0 &&
				 metric_share(shift->test->metric, alone->value, joint) > 1;

		for (unsigned other = rail; other < shift->test->members.count; other++)
			if (member(shift, other)->alone <= 0 &&
			    find_sample(shift, other, &others) &&
			    !is_slower(shift, others, joint) && !is_slower(shift, joint, others))
				member(shift, other)->alone = is_better ? alone->value : joint;
	}
}

static bool is_short(const struct shift *shift, const struct observation *figure, unsigned rail)
{
	const struct metric *metric = shift->test->metric;
	double bound = limit_within(metric, figure->baseline, shift->judge->standards.tolerance);

	return figure->value <= 0 || figure->misses_limit ||
	       is_slower(shift, figure->value, member(shift, rail)->alone) ||
	       (bound > 0 && !bound_is_met(metric->bound, bound, figure->value));
}

/* Returns those of `rails` whose latest figure beside others fell short. */
static uint32_t find_slow(const struct shift *shift, struct pair *pair, uint32_t rails)
{
	double least = ABSENT;
	uint32_t slow = 0;

	rail_for_each(rail, rails) {
		const struct observation *figure = observed(shift, pair->joint[rail]);
		double level = member(shift, rail)->alone;

		if (!figure || figure->is_corrupt || figure->is_local)
			continue;
		slow |= (uint32_t)is_short(shift, figure, rail) << rail;
		least = fmin(least,
			     figure->value > 0 && level > 0
				     ? metric_share(shift->test->metric, figure->value, level)
				     : 0);
	}
	pair->reached = (float)fmax(pair->reached, least);
	return slow;
}

/* Whether the threads' longer wait at once accounts for most of what the rail lost. */
static bool lacks_cpus(const struct shift *shift, const struct observation *joint,
		       const struct observation *alone)
{
	double kept = (1 - joint->thread_wait) / (1 - alone->thread_wait);

	return joint->value > 0 && kept < KEPT_CPU_SHARE &&
	       2 * (1 - kept) >
		       fabs(1 - metric_share(shift->test->metric, joint->value, alone->value));
}

/* Of the `tried` rails, one must have been better alone, and none may have failed. */
static bool is_better_alone(const struct shift *shift, struct pair *pair, uint32_t tried)
{
	bool is_better = false;

	rail_for_each(rail, pair->turn & tried) {
		const struct observation *joint = observed(shift, pair->joint[rail]);
		const struct observation *alone = observed(shift, pair->alone[rail]);

		if (!alone || alone->value <= 0)
			return false;
		if (is_better || !(pair->slow >> rail & 1) ||
		    (is_short(shift, alone, rail) && joint->value > 0 &&
		     !is_slower(shift, joint->value, alone->value)))
			continue;
		is_better = true;
		pair->is_marginal |=
			joint->value > 0 && !is_slower(shift, joint->value, alone->value);
		pair->found.together = joint->value;
		pair->found.alone = alone->value;
		pair->found.lacked_cpus = lacks_cpus(shift, joint, alone);
	}
	return is_better;
}

/*
 * Returns the pair's slow rails, and those that were slower still. A rail does not seem slow if the
 * pair that stood for it had the same fault.
 */
static uint32_t with_slower(const struct shift *shift, const struct pair *pair)
{
	uint32_t rails = pair->slow;

	rail_for_each(slow, pair->slow & -pair->slow) {
		double than = observed(shift, pair->joint[slow])->value;

		rail_for_each(rail, pair->turn) {
			const struct observation *figure = observed(shift, pair->joint[rail]);

			if (figure && is_slower(shift, figure->value, than))
				rails |= 1U << rail;
		}
	}
	return rails;
}

/*
 * Adds the rails that the pair must run alone. One stands for those that are about as slow, but a
 * rail with a fault of its own says nothing of those that share a bus, nor they of it.
 */
static uint32_t add_unlike(const struct shift *shift, const struct pair *pair, uint32_t tried)
{
	uint32_t rails = with_slower(shift, pair);

	rail_for_each(rail, rails) {
		double own = observed(shift, pair->joint[rail])->value;
		bool has_like = false;

		rail_for_each(other, rails & tried) {
			double value = observed(shift, pair->joint[other])->value;

			has_like |= fmin(own, value) >= LIKE_SHARE * fmax(own, value);
		}
		tried |= (uint32_t)!has_like << rail;
	}
	return tried;
}

/* Noise may spoil one run alone, once this pair or another has been better alone. */
static bool may_be_spoiled(const struct shift *shift, const struct pair *pair)
{
	return !pair->spoiled &&
	       (pair->found.together > 0 || (shift->test->has_turns && pair->reached > 0));
}

/* A pair keeps its `slow` rails only if one is slow beside the others again, and better alone. */
static void try_again(struct shift *shift)
{
	uint32_t tried = 0;

	list_for_each(pair, shift->pairs)
		pair->turn = pair->next =
			pair->slow ? turn_of(pair, pair->whole, (unsigned)__builtin_ctz(pair->slow))
				   : 0;
	run_next(shift, PURPOSE_PROBE);
	list_for_each(pair, shift->pairs) {
		pair->slow &= find_slow(shift, pair, pair->turn);
		if (!pair->next)
			tried |= pair->slow ? pair->turn : 0; /* any of them may be dead */
		else
			tried = add_unlike(shift, pair, tried);
	}
	rail_for_each(rail, tried) {
		list_for_each(pair, shift->pairs)
			pair->next = pair->turn & 1U << rail;
		run_next(shift, PURPOSE_PROBE);
	}
	list_for_each(pair, shift->pairs) {
		if (is_better_alone(shift, pair, tried))
			continue;
		pair->slow = may_be_spoiled(shift, pair) ? pair->slow : 0;
		pair->spoiled += pair->slow != 0;
	}
}

/*
 * Where each connection takes a path at random, a pair may meet a full uplink only in its joint
 * runs. So pairs are tried with nothing else running, until several in a row have been as slow.
 * That cannot show a lack of CPUs, which ranks on one host share.
 */
static void try_each_solo(struct shift *shift)
{
	size_t borne_out = 0;

	list_for_each(pair, shift->pairs) {
		if (!pair->slow || pair->found.lacked_cpus || borne_out == SOLOS_ENOUGH)
			continue;

		struct shift solo = *shift;

		solo.pairs.each = pair;
		solo.pairs.count = 1;
		for (int trial = 0; trial < SOLO_TRIALS; trial++)
			try_again(&solo);
		shift->is_over = solo.is_over;
		borne_out = pair->slow ? borne_out + 1 : 0;
	}
}

/* A lack of CPUs gets no trials with nothing else running, so one trial of two must not decide. */
static bool has_tie(const struct shift *shift)
{
	list_for_each(pair, shift->pairs)
		if (pair->slow && pair->spoiled && pair->found.lacked_cpus)
			return true;
	return false;
}

/* A ceiling can also come down. Returns whether an end has just been slow twice in a row. */
static bool count_relapses(const struct shift *shift, const struct pair *pair)
{
	bool has_relapsed = false;

	for (enum side side = SENDER; side < SIDES; side++) {
		struct turn_record *own = record_of(shift, pair->flow, side);

		own->slow_steps = is_several(pair->slow) ? own->slow_steps + 1 : 0;
		has_relapsed |= own->slow_steps == RELAPSE && own->relapses++ < RELAPSES_MAX;
	}
	return has_relapsed;
}

/*
 * Whether the pair may have met the ceiling of one of its ends. Where some nodes have a ceiling, it
 * may be at just the speed to which an uplink held this one.
 */
static bool is_in_doubt(const struct shift *shift, const struct pair *pair)
{
	double share = free_share(shift);

	for (enum side side = SENDER; side < SIDES; side++) {
		const struct turn_record *own = record_of(shift, pair->flow, side);

		if (own->proved <= 0 || own->proved < share * pair->reached ||
		    (shift->test->has_turns && own->proved < share &&
		     share * own->proved < pair->reached))
			return true;
	}
	return false;
}

/* The figures that a pair gave while its rails slowed each other are not the fabric's. */
static void set_aside(const struct shift *shift, size_t first)
{
	const struct observations *all = &shift->judge->log.observations;

	for (struct observation *each = all->each + first; each < all->each + all->count; each++) {
		const struct pair *pair = shift->pair_of[each->flow.from];

		if (pair->slow && each->rails_at_once > 1 && !each->is_corrupt &&
		    observation_has_failed(each) == (pair->found.together <= 0))
			each->purpose = PURPOSE_SET_ASIDE;
	}
}

/*
 * Returns whether any pair's rails slowed each other. Those are pending again, with more turns.
 * Noise takes a few pairs across a bound that they are close to, so that counts only of most.
 */
static bool examine(struct shift *shift, size_t first)
{
	size_t hindered = 0;

	find_levels(shift);
	list_for_each(pair, shift->pairs) {
		bool has_run = pair->is_pending && is_several(pair->whole);

		pair->slow = has_run ? find_slow(shift, pair, pair->whole) : 0;
		if (has_run && !count_relapses(shift, pair) && !is_in_doubt(shift, pair))
			pair->slow = 0;
	}
	for (int trial = 0; trial < TRIALS + has_tie(shift); trial++)
		try_again(shift);
	try_each_solo(shift);
	list_for_each(pair, shift->pairs)
		hindered += pair->slow != 0;
	shift->is_common |= hindered > 1 && 4 * hindered > 3 * shift->pairs.count;
	list_for_each(pair, shift->pairs)
		pair->slow = pair->is_marginal && !shift->is_common ? 0 : pair->slow;
	set_aside(shift, first);
	list_for_each(pair, shift->pairs) {
		pair->is_pending = pair->slow;
		if (!pair->is_pending)
			continue;
		pair->was_hindered = shift->test->has_turns = true;
		pair->wanted = pair->whole;
		pair->reached = 0;
		pair->found.turns =
			(uint8_t)MIN(2U * pair->found.turns, shift->test->members.count);
		rail_for_each(rail, pair->wanted)
			pair->joint[rail] = NOBODY;
	}
	return hindered && !shift->is_over;
}

static bool is_cleared(const struct turn_record *record)
{
	return !record->is_certain && record->proved >= FREE_BANDWIDTH_SHARE;
}

/* Either end may be the cause, until one has needed turns twice, or with a sound partner. */
static void note_ends(const struct shift *shift, const struct pair *pair)
{
	struct turn_record *ends[SIDES] = { record_of(shift, pair->flow, SENDER),
					    record_of(shift, pair->flow, RECEIVER) };
	bool is_sound[SIDES] = { is_cleared(ends[SENDER]), is_cleared(ends[RECEIVER]) };

	for (enum side side = SENDER; side < SIDES; side++) {
		struct turn_record *own = ends[side];

		if (pair->was_hindered && (!is_sound[side] || is_sound[!side])) {
			bool is_certain = shift->is_common || own->turns ||
					  (is_sound[!side] && !is_sound[side]);

			*own = pair->found;
			own->is_certain = is_certain;
			own->partner = flow_end(pair->flow, !side);
		}
		if (pair->found.turns == turns_needed(own))
			own->proved = fmaxf(own->proved, pair->reached);
	}
}

static void open_pairs(struct shift *shift, const uint32_t *doubtful)
{
	for (size_t i = 0; i < shift->pairs.count; i++) {
		struct pair *pair = &shift->pairs.each[i];
		struct flow flow = shift->planned->flows.each[i];
		unsigned turns = MAX(turns_needed(record_of(shift, flow, SENDER)),
				     turns_needed(record_of(shift, flow, RECEIVER)));

		*pair = (struct pair){ flow, shift->planned->parts[i], doubtful[i],
				       .is_pending = true, .found.turns = (uint8_t)turns };
		for (unsigned rail = 0; rail < RAILS_MAX; rail++)
			pair->joint[rail] = pair->alone[rail] = NOBODY;
		shift->pair_of[flow.from] = pair;
	}
}

void turns_run(struct judge *judge, const struct tester *tester, const struct experiment *planned,
	       const uint32_t *doubtful)
{
	size_t count = planned->flows.count, first;
	struct shift shift = { judge,
			       tester,
			       planned,
			       &judge->log.tests.each[planned->test],
			       { allocate(count, sizeof(struct pair)), count },
			       .pair_of = allocate(judge->log.nodes, sizeof(struct pair *)) };

	if (!shift.test->turns)
		shift.test->turns = allocate(judge->log.nodes * SIDES, sizeof(struct turn_record));
	open_pairs(&shift, doubtful);
	do {
		first = judge->log.observations.count;
		run_pending(&shift);
	} while (examine(&shift, first));
	list_for_each(pair, shift.pairs) {
		note_ends(&shift, pair);
		planned->parts[pair - shift.pairs.each] = pair->whole;
	}
	free(shift.pairs.each);
	free(shift.pair_of);
}

/* If both ends of a pair have been sound since, it is not known which of them was not. */
const struct turn_record *turns_of_node(const struct test_log *joint, uint32_t node)
{
	const struct turn_record *most = NULL;

	for (enum side side = SENDER; joint->turns && side < SIDES; side++) {
		const struct turn_record *own = &joint->turns[node * SIDES + side];

		if (own->turns > (most ? most->turns : 0) &&
		    (!is_cleared(own) || is_cleared(&joint->turns[own->partner * SIDES + !side])))
			most = own;
	}
	return most;
}
