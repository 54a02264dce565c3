/* Nobody is blamed on what was measured in a crowd: each suspicion must survive retests. */
#include "judge/evidence.h"

enum {
	WITNESSES = RETESTS_EACH - 1, /* good partners with which a node must be bad, alone */
	SLOW_LINK_RETESTS = 2,	      /* a link has no other witness than itself */
	FLEET_WIDE_PERCENT = 90,
};

/* How a set of pairs fared alone. */
struct hearing {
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
	ask(evidence, evidence->logbook->pairs[index].a, evidence->logbook->pairs[index].b, index);
}

static bool is_convincing(const struct hearing *hearing)
{
	return hearing->bad >= WITNESSES && hearing->bad > hearing->good;
}

static bool wants_more(const struct hearing *hearing)
{
	size_t needed = hearing->bad < WITNESSES ? WITNESSES - hearing->bad : WITNESSES;

	return !is_convincing(hearing) && hearing->asked < needed;
}

static void hear(struct hearing *hearing, const struct pair *pair, unsigned flaws)
{
	if (pair->retests)
		++*(flaws ? &hearing->bad : &hearing->good);
}

void confirm_fleet(struct evidence *evidence)
{
	const struct logbook *logbook = evidence->logbook;
	struct hearing hearing = { 0 };
	size_t measured = 0, bad = 0;

	for (const struct pair *pair = logbook->pairs; pair < logbook->pairs + logbook->count;
	     pair++) {
		if (!evidence_admits(evidence, pair))
			continue;
		measured++;
		bad += pair->flaws != 0;
		hear(&hearing, pair, pair->flaws);
	}
	if (100 * bad <= FLEET_WIDE_PERCENT * measured)
		return;
	for (uint32_t i = 0; i < logbook->count && wants_more(&hearing); i++) {
		if (evidence_flaws(evidence, &logbook->pairs[i]) && !logbook->pairs[i].retests) {
			ask_again(evidence, i);
			hearing.asked++;
		}
	}
	evidence->explanation->is_fleet_wide = !hearing.asked;
}

static bool is_known_good(const struct evidence *evidence, uint32_t node)
{
	return evidence->has_good_pair[node] && !evidence_suspects(evidence, node);
}

static bool can_be_met(const struct logbook *logbook, uint32_t node, uint32_t partner)
{
	uint32_t index = logbook_find(logbook, node, partner);

	return partner != node &&
	       (index == NO_PAIR ||
		(logbook->pairs[index].state == PAIR_UNTESTED && !logbook->pairs[index].retests &&
		 !logbook->pairs[index].is_local));
}

/* Ask for up to `count` known good partners that the node has not met. Gives how many. */
static size_t ask_strangers(struct evidence *evidence, uint32_t node, uint32_t doubt, size_t count)
{
	size_t nodes = evidence->logbook->nodes, asked = 0;

	for (size_t step = 0; step < nodes && asked < count; step++) {
		/* From the far side of the fleet, which is the least likely to share its fault. */
		uint32_t partner = (uint32_t)((node + nodes / 2 + step) % nodes);

		if (is_known_good(evidence, partner) &&
		    can_be_met(evidence->logbook, node, partner)) {
			ask(evidence, node, partner, doubt);
			asked++;
		}
	}
	return asked;
}

static void hear_node(const struct evidence *evidence, uint32_t node, struct suspect *suspect,
		      struct hearing *hearing)
{
	const struct pair *pairs = evidence->logbook->pairs;

	for (uint32_t i = evidence->logbook->first[node]; i != NO_PAIR;
	     i = logbook_next(evidence->logbook, node, i)) {
		unsigned flaws = evidence_flaws(evidence, &pairs[i]);

		hearing->doubt = flaws ? i : hearing->doubt;
		if (!evidence_admits(evidence, &pairs[i]) ||
		    !is_known_good(evidence, pair_partner(&pairs[i], node)))
			continue;
		hear(hearing, &pairs[i], flaws);
		if (flaws && pairs[i].retests &&
		    (suspect->witness == NO_PAIR || pairs[i].share < pairs[suspect->witness].share))
			suspect->witness = i;
	}
}

/* A group's witnesses come from different members. */
static void ask_node(struct evidence *evidence, uint32_t node, bool is_member,
		     struct hearing *hearing)
{
	for (uint32_t i = evidence->logbook->first[node]; i != NO_PAIR;
	     i = logbook_next(evidence->logbook, node, i)) {
		const struct pair *pair = &evidence->logbook->pairs[i];

		if (!wants_more(hearing) || pair->retests || !evidence_flaws(evidence, pair) ||
		    !is_known_good(evidence, pair_partner(pair, node)))
			continue;
		ask_again(evidence, i);
		hearing->asked++;
		if (is_member)
			return;
	}
}

static void confirm_nodes(struct evidence *evidence, struct suspect *suspect)
{
	const uint32_t *next = evidence->explanation->next_member;
	struct hearing hearing = { .doubt = NO_PAIR };

	for (uint32_t node = suspect->node; node != NOBODY; node = next[node])
		hear_node(evidence, node, suspect, &hearing);
	for (uint32_t node = suspect->node; node != NOBODY; node = next[node])
		ask_node(evidence, node, suspect->kind == SUSPECT_GROUP, &hearing);

	size_t heard = hearing.bad + hearing.good + hearing.asked;

	if (heard < WITNESSES)
		hearing.asked +=
			ask_strangers(evidence, suspect->node, hearing.doubt, WITNESSES - heard);
	suspect->is_confirmed = !hearing.asked && hearing.bad;
}

/* Gives whether a retest must still show that this end of a bad link is good with others. */
static bool ask_end(struct evidence *evidence, uint32_t node, uint32_t link)
{
	uint32_t partner = NOBODY;

	for (uint32_t i = evidence->logbook->first[node]; i != NO_PAIR;
	     i = logbook_next(evidence->logbook, node, i)) {
		const struct pair *pair = &evidence->logbook->pairs[i];

		if (evidence_is_good(evidence, pair) && pair->retests)
			return false;
		if (evidence_is_good(evidence, pair))
			partner = pair_partner(pair, node);
	}
	if (partner == NOBODY)
		return ask_strangers(evidence, node, link, 1);
	ask(evidence, node, partner, link);
	return true;
}

static void confirm_link(struct evidence *evidence, struct suspect *suspect)
{
	const struct pair *pair = &evidence->logbook->pairs[suspect->witness];

	if (pair->retests < (pair->flaws & FLAW_BROKEN ? 1 : SLOW_LINK_RETESTS)) {
		ask_again(evidence, suspect->witness);
		return;
	}
	bool doubts_a = ask_end(evidence, pair->a, suspect->witness);
	bool doubts_b = ask_end(evidence, pair->b, suspect->witness);

	suspect->is_confirmed = !doubts_a && !doubts_b;
}

/* Nodes behind one bad uplink may never have met. Those on one switch are close in rank. */
static void introduce_neighbours(struct evidence *evidence)
{
	const struct explanation *explanation = evidence->explanation;
	uint32_t before = NOBODY;

	for (uint32_t node = 0; node < evidence->logbook->nodes; node++) {
		if (!evidence_suspects(evidence, node))
			continue;
		const struct suspect *suspect =
			&explanation->suspects[explanation->suspect_of[node]];

		if (before != NOBODY && suspect->is_confirmed &&
		    explanation->suspect_of[before] != explanation->suspect_of[node] &&
		    can_be_met(evidence->logbook, before, node))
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
