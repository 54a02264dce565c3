/* Pairs that run together can slow each other, so a suspect must also be bad in retests alone. */
#include "judge/evidence.h"

enum {
	WITNESSES = RETESTS_EACH - 1, /* good partners with which a node must be bad, alone */
	SLOW_LINK_RETESTS = 2,	      /* a link has no other witness than itself */
	ERRATIC_LINK_RETESTS = 7,     /* enough to tell it from an end that is bad now and then */
	STARVED_RETESTS = 3,
	FLEET_WIDE_PERCENT = 90,
};

/* How a set of pairs fared alone. */
struct solo_outcomes {
	size_t bad, good, asked;
	uint32_t doubt; /* one of its bad pairs */
};

static void ask(struct evidence *evidence, uint32_t a, uint32_t b, uint32_t doubt)
{
	struct explanation *explanation = evidence->explanation;

	explanation->retests[explanation->retest_count++] = (struct retest){ a, b, doubt };
}

static void ask_again(struct evidence *evidence, uint32_t index)
{
	ask(evidence, evidence->matrix->pairs[index].a, evidence->matrix->pairs[index].b, index);
}

static bool is_convincing(const struct solo_outcomes *outcomes)
{
	return outcomes->bad >= WITNESSES && outcomes->bad > outcomes->good;
}

static bool wants_more(const struct solo_outcomes *outcomes)
{
	size_t needed = outcomes->bad < WITNESSES ? WITNESSES - outcomes->bad : WITNESSES;

	return !is_convincing(outcomes) && outcomes->asked < needed;
}

static void hear(struct solo_outcomes *outcomes, const struct pair *pair, unsigned flaws)
{
	if (pair->retests)
		++*(flaws ? &outcomes->bad : &outcomes->good);
}

void confirm_fleet(struct evidence *evidence)
{
	const struct pair_matrix *matrix = evidence->matrix;
	struct solo_outcomes outcomes = { 0 };
	size_t measured = 0, bad = 0;

	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count;
	     pair++) {
		if (!evidence_admits(evidence, pair))
			continue;
		measured++;
		bad += pair->flaws != 0;
		hear(&outcomes, pair, pair->flaws);
	}
	if (100 * bad <= FLEET_WIDE_PERCENT * measured)
		return;
	for (uint32_t i = 0; i < matrix->count && wants_more(&outcomes); i++) {
		if (evidence_flaws(evidence, &matrix->pairs[i]) && !matrix->pairs[i].retests) {
			ask_again(evidence, i);
			outcomes.asked++;
		}
	}
	evidence->explanation->is_fleet_wide = !outcomes.asked;
}

static bool is_known_good(const struct evidence *evidence, uint32_t node)
{
	return (evidence->has_good_pair[node] || evidence->matrix->is_closed) &&
	       !evidence_suspects(evidence, node);
}

static bool can_be_met(const struct pair_matrix *matrix, uint32_t node, uint32_t partner)
{
	uint32_t index = matrix_find(matrix, node, partner);

	return partner != node && !matrix->is_closed &&
	       (index == NO_PAIR ||
		(matrix->pairs[index].state == PAIR_UNTESTED && !matrix->pairs[index].retests &&
		 !matrix->pairs[index].is_local));
}

/* Ask for up to `count` known good partners that the node has not met. Gives how many. */
static size_t admit_pending(struct evidence *evidence, uint32_t node, uint32_t doubt, size_t count)
{
	const struct placement *placement = evidence->matrix->placement;
	size_t nodes = evidence->matrix->nodes, asked = 0;

	for (size_t step = 0; step < nodes && asked < count; step++) {
		/* From the far side of the fleet, which is the least likely to share its fault. */
		uint32_t partner = placement_node_at(
			placement, (placement_place(placement, node) + nodes / 2 + step) % nodes);

		if (is_known_good(evidence, partner) &&
		    can_be_met(evidence->matrix, node, partner)) {
			ask(evidence, node, partner, doubt);
			asked++;
		}
	}
	return asked;
}

static void hear_node(const struct evidence *evidence, uint32_t node, struct suspect *suspect,
		      struct solo_outcomes *outcomes)
{
	const struct pair *pairs = evidence->matrix->pairs;

	for (uint32_t i = evidence->matrix->first[node]; i != NO_PAIR;
	     i = matrix_next(evidence->matrix, node, i)) {
		unsigned flaws = evidence_flaws(evidence, &pairs[i]);

		outcomes->doubt = flaws ? i : outcomes->doubt;
		if (!evidence_admits(evidence, &pairs[i]) ||
		    !is_known_good(evidence, pair_partner(&pairs[i], node)))
			continue;
		hear(outcomes, &pairs[i], flaws);
		if (flaws && pairs[i].retests &&
		    (suspect->witness == NO_PAIR || pairs[i].share < pairs[suspect->witness].share))
			suspect->witness = i;
	}
}

/* A group's witnesses come from different members. */
static void ask_node(struct evidence *evidence, uint32_t node, bool is_member,
		     struct solo_outcomes *outcomes)
{
	for (uint32_t i = evidence->matrix->first[node]; i != NO_PAIR;
	     i = matrix_next(evidence->matrix, node, i)) {
		const struct pair *pair = &evidence->matrix->pairs[i];

		if (!wants_more(outcomes) || pair->retests || !evidence_flaws(evidence, pair) ||
		    !is_known_good(evidence, pair_partner(pair, node)))
			continue;
		ask_again(evidence, i);
		outcomes->asked++;
		if (is_member)
			return;
	}
}

static void confirm_nodes(struct evidence *evidence, struct suspect *suspect)
{
	const uint32_t *next = evidence->explanation->next_member;
	struct solo_outcomes outcomes = { .doubt = NO_PAIR };

	for (uint32_t node = suspect->node; node != NOBODY; node = next[node])
		hear_node(evidence, node, suspect, &outcomes);
	for (uint32_t node = suspect->node; node != NOBODY; node = next[node])
		ask_node(evidence, node, suspect->kind == SUSPECT_GROUP, &outcomes);

	size_t heard = outcomes.bad + outcomes.good + outcomes.asked;

	if (heard < WITNESSES)
		outcomes.asked +=
			admit_pending(evidence, suspect->node, outcomes.doubt, WITNESSES - heard);
	suspect->is_confirmed = !outcomes.asked && outcomes.bad;
}

/* Gives whether a retest must still show that this end of a bad link is good with others. */
static bool ask_end(struct evidence *evidence, uint32_t node, uint32_t link)
{
	uint32_t partner = NOBODY;

	for (uint32_t i = evidence->matrix->first[node]; i != NO_PAIR;
	     i = matrix_next(evidence->matrix, node, i)) {
		const struct pair *pair = &evidence->matrix->pairs[i];

		if (evidence_is_good(evidence, pair) && pair->retests)
			return false;
		if (evidence_is_good(evidence, pair))
			partner = pair_partner(pair, node);
	}
	if (partner == NOBODY)
		return admit_pending(evidence, node, link, 1);
	ask(evidence, node, partner, link);
	return true;
}

static bool is_erratic(const struct pair_matrix *matrix, uint32_t node)
{
	for (uint32_t i = matrix->first[node]; i != NO_PAIR; i = matrix_next(matrix, node, i))
		if (matrix->pairs[i].was_bad && !matrix->pairs[i].flaws)
			return true;
	return false;
}

static bool link_needs_retest(const struct pair_matrix *matrix, const struct pair *pair)
{
	if (pair->flaws & FLAW_BROKEN) /* one failure may be a worker's, and not the link's */
		return !pair->was_retested_broken;
	if (is_erratic(matrix, pair->a) || is_erratic(matrix, pair->b))
		return pair->retests < ERRATIC_LINK_RETESTS;
	return pair->retests < SLOW_LINK_RETESTS;
}

static void confirm_link(struct evidence *evidence, struct suspect *suspect)
{
	const struct pair *pair = &evidence->matrix->pairs[suspect->witness];

	if (link_needs_retest(evidence->matrix, pair)) {
		ask_again(evidence, suspect->witness);
		return;
	}
	bool doubts_a = ask_end(evidence, pair->a, suspect->witness);
	bool doubts_b = ask_end(evidence, pair->b, suspect->witness);

	suspect->is_confirmed = !doubts_a && !doubts_b;
}

/* Nodes behind one bad uplink may never have met. Those on one switch are close in order. */
static void introduce_neighbours(struct evidence *evidence)
{
	const struct explanation *explanation = evidence->explanation;
	uint32_t before = NOBODY;

	for (size_t place = 0; place < evidence->matrix->nodes; place++) {
		uint32_t node = placement_node_at(evidence->matrix->placement, place);

		if (!evidence_suspects(evidence, node))
			continue;
		const struct suspect *suspect =
			&explanation->suspects[explanation->suspect_of[node]];

		if (before != NOBODY && suspect->is_confirmed &&
		    explanation->suspect_of[before] != explanation->suspect_of[node] &&
		    can_be_met(evidence->matrix, before, node))
			ask(evidence, before, node, suspect->witness);
		before = node;
	}
}

void confirm_suspects(struct evidence *evidence)
{
	struct explanation *explanation = evidence->explanation;

	for (size_t i = 0; i < explanation->count; i++) {
		struct suspect *suspect = &explanation->suspects[i];

		(suspect->kind == SUSPECT_LINK ? confirm_link : confirm_nodes)(evidence, suspect);
	}
	introduce_neighbours(evidence);
}

void confirm_starved(struct evidence *evidence)
{
	const struct pair_matrix *matrix = evidence->matrix;

	if (evidence->explanation->retest_count)
		return;
	for (uint32_t i = 0; i < matrix->count; i++) {
		const struct pair *pair = &matrix->pairs[i];

		if (pair->starved && !pair->flaws && pair->retests < STARVED_RETESTS &&
		    !matrix->is_out[pair->a] && !matrix->is_out[pair->b])
			ask_again(evidence, i);
	}
}
