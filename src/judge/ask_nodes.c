/*
 * Is it a node? Each end of a bad flow is in doubt until it has a good one in the same role. It is
 * tried with its neighbours first, which are the likeliest to be on its switch, so that those
 * retests run side by side and cross no uplink. A node is named if it stays bad with partners that
 * were then good with others, and after that is bad once more with nothing else running.
 */
#include <stdlib.h>

#include "judge/inquiry.h"

#define MILD_SHARE 0.8
#define NOISY_SHARE 0.85
#define MILDER 5
#define ERRATIC_SHARE 0.1 /* of the other nodes' figures, past which a few bad ones prove less */

enum {
	WITNESSES = 3,
	LEAST_WITNESSES = 2, /* where there are no more partners */
	SMALL_FLEET = 6,
	ATTEMPTS_MAX = 12,
	NEAR_ATTEMPTS = 3, /* with the two neighbours, and with the next node in doubt */
	ERRATIC_FINALS = 5,
	FINALS_ENOUGH = 64, /* if so many in a row are as bad alone, company makes no difference */
};

/* How a node has fared in one role. */
struct standing {
	uint32_t good_at, good_with; /* its latest good figure: the experiment, and the partner */
	LIST(uint32_t) streak;	     /* its open observations since, as places in the log */
	size_t bad;
};

struct census {
	struct inquiry *inquiry;
	struct standing *standings;	/* for each node and side */
	LIST(uint32_t) partners[SIDES]; /* the nodes that may be good there, the best first */
	size_t clear[SIDES];		/* how many of those are in no doubt */
	size_t turn, finals;
};

struct doubt {
	uint32_t node;
	enum side side;
};

static struct standing *standing_of(const struct census *census, uint32_t node, enum side side)
{
	return &census->standings[node * SIDES + (census->inquiry->test->is_directed ? side : 0)];
}

static const struct observation *observed(const struct census *census, uint32_t place)
{
	return &census->inquiry->judge->log.observations.each[place];
}

static struct flow flow_with(struct doubt doubt, uint32_t partner)
{
	return doubt.side == SENDER ? (struct flow){ doubt.node, partner }
				    : (struct flow){ partner, doubt.node };
}

/* Whether `mild` lost too little to share a fault with `other`. */
static bool is_far_milder(const struct observation *mild, const struct observation *other)
{
	return mild->width == 1 && mild->reading.share > MILD_SHARE &&
	       observation_loss(other) > 1 - MILD_SHARE &&
	       MILDER * observation_loss(mild) < observation_loss(other);
}

static void hear(const struct census *census, const struct observation *observation, enum side side)
{
	struct standing *own = standing_of(census, flow_end(observation->flow, side), side);

	if (observation->width == 1 && inquiry_is_good(census->inquiry, observation)) {
		own->good_at = observation->experiment;
		own->good_with = flow_end(observation->flow, !side);
		own->streak.count = 0;
	} else if (observation_is_open(observation)) {
		if (own->streak.count &&
		    (is_far_milder(observation, observed(census, *own->streak.each)) ||
		     (observation_has_failed(observation) &&
		      is_far_milder(observed(census, *own->streak.each), observation))))
			own->streak.count = 0;
		*LIST_ADD(own->streak) = (uint32_t)(observation - observed(census, 0));
		own->bad++;
	}
}

static int best_first(const void *left, const void *right, void *standings)
{
	uint32_t first = *(const uint32_t *)left, second = *(const uint32_t *)right;
	const struct standing *a = (struct standing *)standings + (size_t)first * SIDES;
	const struct standing *b = (struct standing *)standings + (size_t)second * SIDES;

	bool is_clear = a->good_at && !a->streak.count;

	if (is_clear != (b->good_at && !b->streak.count))
		return is_clear ? -1 : 1;
	return a->bad != b->bad ? (int)a->bad - (int)b->bad : (int)first - (int)second;
}

static void take_census(struct census *census)
{
	struct inquiry *inquiry = census->inquiry;

	for (size_t i = 0; i < inquiry->judge->log.nodes * SIDES; i++) {
		free(census->standings[i].streak.each);
		census->standings[i] = (struct standing){ .good_with = NOBODY };
	}
	log_for_each(observation, &inquiry->judge->log, inquiry->test)
		for (enum side side = SENDER; side < SIDES; side++)
			hear(census, observation, side);
	inquiry_list_nodes(inquiry);
	for (enum side side = SENDER; side < SIDES; side++) {
		census->partners[side].count = census->clear[side] = 0;
		LIST_OPEN(census->partners[side]);
		list_for_each(node, inquiry->order) {
			const struct standing *own = standing_of(census, *node, side);

			if (own->good_at || own->streak.count <= 1)
				*LIST_ADD(census->partners[side]) = *node;
			census->clear[side] += own->good_at && !own->streak.count;
		}
		qsort_r(census->partners[side].each, census->partners[side].count, sizeof(uint32_t),
			best_first, standing_of(census, 0, side));
	}
}

/* With NOBODY as the partner, this counts all the retests of the streak. */
static size_t count_retests(const struct census *census, struct doubt doubt, uint32_t partner)
{
	size_t count = 0;

	list_for_each(place, standing_of(census, doubt.node, doubt.side)->streak)
		count += observed(census, *place)->purpose == PURPOSE_CONFIRM &&
			 (partner == NOBODY ||
			  partner_in(observed(census, *place), doubt.node) == partner);
	return count;
}

/* Counts the partners that it was bad with, and that were good afterwards. */
static size_t count_witnesses(const struct census *census, struct doubt doubt)
{
	uint32_t seen[WITNESSES] = { NOBODY, NOBODY, NOBODY };
	size_t count = 0;

	list_for_each(place, standing_of(census, doubt.node, doubt.side)->streak) {
		const struct observation *bad = observed(census, *place);
		uint32_t partner = partner_in(bad, doubt.node);

		if (count < WITNESSES && partner != seen[0] && partner != seen[1] &&
		    bad->width == 1 && !observation_is_collateral(bad) &&
		    standing_of(census, partner, !doubt.side)->good_at > bad->experiment)
			seen[count++] = partner;
	}
	return count;
}

/* Noise may have spoiled the latest retest, if that lost far less than the first bad figure. */
static bool may_be_noise(const struct census *census, struct doubt doubt, uint32_t partner)
{
	const struct standing *own = standing_of(census, doubt.node, doubt.side);
	const struct observation *last = observed(census, own->streak.each[own->streak.count - 1]);

	return partner_in(last, doubt.node) == partner && last->reading.share > NOISY_SHARE &&
	       2 * observation_loss(last) < observation_loss(observed(census, *own->streak.each));
}

static bool is_untried(const struct census *census, struct doubt doubt, uint32_t partner)
{
	return inquiry_may_run(census->inquiry, flow_with(doubt, partner)) &&
	       count_retests(census, doubt, partner) <= may_be_noise(census, doubt, partner);
}

/* Nodes behind one bad uplink need not be neighbours, and are good only with each other. */
static uint32_t next_in_doubt(const struct census *census, struct doubt doubt)
{
	uint32_t other = doubt.node;

	while ((other = inquiry_neighbour(census->inquiry, other, 1)) != NOBODY)
		if (standing_of(census, other, doubt.side)->streak.count > 1)
			break;
	return other;
}

/*
 * The likeliest to be good with it are its neighbours, and the one that it was last good with.
 * `must_wait` is set if a neighbour is in far more doubt, so that it would tell nothing yet.
 */
static uint32_t find_near_partner(const struct census *census, struct doubt doubt, bool *must_wait)
{
	size_t streak = standing_of(census, doubt.node, doubt.side)->streak.count;

	for (int i = 0, offset = doubt.side == SENDER ? 1 : -1; i < 2; i++, offset = -offset) {
		uint32_t neighbour = inquiry_neighbour(census->inquiry, doubt.node, offset);

		if (!is_untried(census, doubt, neighbour))
			continue;
		if (standing_of(census, neighbour, !doubt.side)->streak.count <= 2 * streak)
			return neighbour;
		*must_wait = true;
	}

	uint32_t latest = standing_of(census, doubt.node, doubt.side)->good_with;

	if (is_untried(census, doubt, latest))
		return latest;

	uint32_t other = streak > 1 && count_retests(census, doubt, NOBODY) < NEAR_ATTEMPTS
				 ? next_in_doubt(census, doubt)
				 : NOBODY;

	return is_untried(census, doubt, other) ? other : NOBODY;
}

/* Nodes in doubt take the good partners in turn, so that their retests can run side by side. */
static uint32_t find_good_partner(struct census *census, struct doubt doubt)
{
	size_t clear = census->clear[!doubt.side];

	census->turn++;
	for (size_t i = 0; i < census->partners[!doubt.side].count; i++) {
		uint32_t partner = census->partners[!doubt.side]
					   .each[i < clear ? (census->turn + i) % clear : i];

		if (is_untried(census, doubt, partner))
			return partner;
	}
	return NOBODY;
}

/* In a small fleet, the few witnesses may be the ones behind a bad uplink. */
static uint32_t find_any_partner(const struct census *census, struct doubt doubt)
{
	list_for_each(partner, census->inquiry->order)
		if (census->inquiry->order.count <= SMALL_FLEET &&
		    is_untried(census, doubt, *partner))
			return *partner;
	return NOBODY;
}

/* Where paths are bad at random, a healthy node is now and then bad several times in a row. */
static bool others_are_erratic(const struct census *census)
{
	size_t bad = 0, count = 0;

	log_for_each(observation, &census->inquiry->judge->log, census->inquiry->test) {
		if (standing_of(census, observation->flow.from, SENDER)->streak.count >=
			    WITNESSES ||
		    standing_of(census, observation->flow.to, RECEIVER)->streak.count >= WITNESSES)
			continue;
		count++;
		bad += observation_is_open(observation);
	}
	return (double)bad > ERRATIC_SHARE * (double)count;
}

/* Returns the last of its runs alone with the best partners, if all were bad. */
static const struct observation *run_finals(struct census *census, struct doubt doubt, size_t runs)
{
	const struct observation *proof = NULL;
	size_t count = census->partners[!doubt.side].count,
	       good = MAX(census->clear[!doubt.side], 1);

	for (size_t i = 0; runs && count && i < ERRATIC_FINALS + count; i++) {
		uint32_t partner =
			census->partners[!doubt.side].each[i % (i < ERRATIC_FINALS ? good : count)];

		if (!inquiry_may_run(census->inquiry, flow_with(doubt, partner)))
			continue;
		proof = inquiry_run_alone(census->inquiry, flow_with(doubt, partner));
		if (!inquiry_is_open(proof))
			return NULL;
		runs--;
	}
	return proof;
}

static void conclude(struct census *census, struct doubt doubt, bool is_erratic)
{
	const struct standing *own = standing_of(census, doubt.node, doubt.side);
	const struct observation *proof = observed(census, own->streak.each[own->streak.count - 1]);

	if (census->finals < FINALS_ENOUGH || is_erratic)
		proof = run_finals(census, doubt,
				   is_erratic && census->finals < ERRATIC_FINALS ? ERRATIC_FINALS
										 : 1);
	census->finals = proof ? census->finals + 1 : 0;
	if (proof)
		finding_prove(census->inquiry->judge, COMPONENT_NODE, SHOWS_ALWAYS,
			      (struct counts){ &(uint64_t){ doubt.node }, 1 }, proof);
}

/* Returns whether anything was learned. */
static bool attempt(struct census *census, size_t number)
{
	LIST(struct doubt) ready = { 0 };
	struct flows flows = { 0 };

	list_for_each(node, census->inquiry->order) {
		struct doubt doubt = { *node,
				       standing_of(census, *node, RECEIVER)->streak.count >
					       standing_of(census, *node, SENDER)->streak.count };
		bool must_wait = false;

		if (!standing_of(census, *node, doubt.side)->streak.count)
			continue;

		uint32_t partner = find_near_partner(census, doubt, &must_wait);
		size_t witnesses = count_witnesses(census, doubt);

		if (partner == NOBODY && (must_wait || witnesses < WITNESSES))
			partner = find_good_partner(census, doubt);
		if (partner == NOBODY && witnesses < WITNESSES)
			partner = find_any_partner(census, doubt);
		if (partner != NOBODY)
			*LIST_ADD(flows) = flow_with(doubt, partner);
		else if (witnesses >= LEAST_WITNESSES)
			*LIST_ADD(ready) = doubt;
	}

	bool is_erratic = ready.count && others_are_erratic(census);

	list_for_each(doubt, ready)
		conclude(census, *doubt, is_erratic);
	free(ready.each);
	if (ready.count) { /* A node that is named clears its partners without a retest. */
		free(flows.each);
		return true;
	}
	return inquiry_run_each(census->inquiry, flows) ||
	       (flows.count && (number < NEAR_ATTEMPTS || census->clear[SENDER]));
}

void ask_about_nodes(struct inquiry *inquiry)
{
	size_t count = inquiry->judge->log.nodes * SIDES;
	struct census census = { inquiry, .standings = allocate(count, sizeof(struct standing)) };

	for (size_t number = 0; number < ATTEMPTS_MAX && !inquiry->is_over; number++) {
		take_census(&census);
		if (!attempt(&census, number))
			break;
	}
	inquiry_list_nodes(inquiry);
	for (size_t i = 0; i < count; i++)
		free(census.standings[i].streak.each);
	for (enum side side = SENDER; side < SIDES; side++)
		free(census.partners[side].each);
	free(census.standings);
}
