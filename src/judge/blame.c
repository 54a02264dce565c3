/* Forming suspicions: first those that explain many bad pairs at once, and single links last. */
#include "judge/evidence.h"

#include <stdlib.h>
#include <string.h>

/* Beyond this many, bad links that meet at one node are better told as that node. */
enum { LINKS_AT_A_NODE_MAX = 3 };

struct pair_totals {
	size_t measured, bad, sending, receiving;
};

struct candidate {
	uint32_t node;
	size_t bad;
};

/* Disjoint sets of nodes. */
struct island {
	uint32_t parent;
	size_t size, bad_crossings;
};

/* Add a node's pairs with those who are not suspects. */
static void count_node(const struct evidence *evidence, uint32_t node, struct pair_totals *totals)
{
	for (uint32_t i = evidence->matrix->first[node]; i != NO_PAIR;
	     i = matrix_next(evidence->matrix, node, i)) {
		const struct pair *pair = &evidence->matrix->pairs[i];
		unsigned flaws = evidence_flaws(evidence, pair), out = pair_way_from(pair, node);

		if (!evidence_admits(evidence, pair) ||
		    evidence_suspects(evidence, pair_partner(pair, node)))
			continue;
		totals->measured++;
		totals->bad += flaws != 0;
		totals->sending += flaws >> out & 1;
		totals->receiving += flaws >> !out & 1;
	}
}

/* Its true suspect is known once the groups are. */
static void set_apart(struct evidence *evidence, uint32_t node)
{
	evidence->explanation->suspect_of[node] = 0;
}

static int worst_candidate_first(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->bad != b->bad ? (int)b->bad - (int)a->bad : (int)a->node - (int)b->node;
}

typedef bool node_rule(const struct pair_totals *totals, bool has_good_pair);

static bool is_always_bad(const struct pair_totals *totals, bool has_good_pair)
{
	return totals->bad >= 2 && !has_good_pair;
}

static bool is_often_bad(const struct pair_totals *totals, bool has_good_pair)
{
	(void)has_good_pair;
	return totals->bad > LINKS_AT_A_NODE_MAX ||
	       (totals->bad >= 2 && 2 * totals->bad > totals->measured);
}

/* The worst go first, and take their bad pairs off their partners' accounts. */
static void find_nodes(struct evidence *evidence, struct candidate *candidates,
		       node_rule *is_suspect)
{
	size_t nodes = evidence->matrix->nodes;

	for (uint32_t node = 0; node < nodes; node++) {
		struct pair_totals totals = { 0 };

		count_node(evidence, node, &totals);
		candidates[node] = (struct candidate){ node, totals.bad };
	}
	qsort(candidates, nodes, sizeof(*candidates), worst_candidate_first);
	for (size_t i = 0; i < nodes && candidates[i].bad; i++) {
		struct pair_totals totals = { 0 };

		count_node(evidence, candidates[i].node, &totals);
		if (is_suspect(&totals, evidence->has_good_pair[candidates[i].node]))
			set_apart(evidence, candidates[i].node);
	}
}

/* An island is known by its lowest node. */
static uint32_t island_of(struct island *islands, uint32_t node)
{
	while (islands[node].parent != node)
		node = islands[node].parent = islands[islands[node].parent].parent;
	return node;
}

/* Join the ends of every good pair, among the suspects or among the others. */
static void find_components(const struct evidence *evidence, struct island *islands,
			    bool of_suspects)
{
	const struct pair_matrix *matrix = evidence->matrix;

	for (uint32_t node = 0; node < matrix->nodes; node++)
		islands[node] = (struct island){ node, .size = 1 };
	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count;
	     pair++) {
		uint32_t a = island_of(islands, pair->a), b = island_of(islands, pair->b);

		if (a == b || !evidence_is_good(evidence, pair) ||
		    evidence_suspects(evidence, pair->a) != of_suspects ||
		    evidence_suspects(evidence, pair->b) != of_suspects)
			continue;
		islands[MAX(a, b)].parent = MIN(a, b);
		islands[MIN(a, b)].size += islands[MAX(a, b)].size;
	}
}

/* Nodes that are good with each other, and only bad with a larger island, are cut off from it. */
static void find_islands(struct evidence *evidence, struct island *islands)
{
	const struct pair_matrix *matrix = evidence->matrix;

	find_components(evidence, islands, false);
	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count;
	     pair++) {
		uint32_t a = island_of(islands, pair->a), b = island_of(islands, pair->b);
		struct island *low = &islands[MIN(a, b)], *high = &islands[MAX(a, b)];

		if (a != b && evidence_flaws(evidence, pair) &&
		    !evidence_suspects(evidence, pair->a) && !evidence_suspects(evidence, pair->b))
			(low->size < high->size ? low : high)->bad_crossings++;
	}
	for (uint32_t node = 0; node < matrix->nodes; node++) {
		const struct island *island = &islands[island_of(islands, node)];

		if (island->size >= 2 && island->bad_crossings >= 2)
			set_apart(evidence, node);
	}
}

/* Suspects that are good with each other share one fault, which lies between them and the rest. */
static void name_nodes_and_groups(struct evidence *evidence, struct island *islands)
{
	struct explanation *explanation = evidence->explanation;

	find_components(evidence, islands, true);
	for (uint32_t node = 0; node < evidence->matrix->nodes; node++) {
		uint32_t first = island_of(islands, node);

		if (!evidence_suspects(evidence, node))
			continue;
		if (node != first) {
			explanation->suspect_of[node] = explanation->suspect_of[first];
			explanation->next_member[node] = explanation->next_member[first];
			explanation->next_member[first] = node;
			continue;
		}
		explanation->suspect_of[node] = (uint32_t)explanation->count;
		explanation->suspects[explanation->count++] =
			(struct suspect){ islands[node].size > 1 ? SUSPECT_GROUP : SUSPECT_NODE,
					  node, .witness = NO_PAIR };
	}
}

/* A direction counts if it has a fair part of the flaws that have one. */
static unsigned directions_of(size_t sending, size_t receiving)
{
	return (3 * sending >= receiving ? SENDING : 0) |
	       (3 * receiving >= sending ? RECEIVING : 0);
}

static void count_pairs(const struct evidence *evidence, struct suspect *suspect)
{
	struct pair_totals totals = { 0 };

	for (uint32_t node = suspect->node; node != NOBODY;
	     node = evidence->explanation->next_member[node])
		count_node(evidence, node, &totals);
	suspect->bad = totals.bad;
	suspect->measured = totals.measured;
	suspect->directions = directions_of(totals.sending, totals.receiving);
}

static int worst_link_first(const void *left, const void *right, void *pairs)
{
	const struct suspect *a = left, *b = right;
	float a_share = ((struct pair *)pairs)[a->witness].share;
	float b_share = ((struct pair *)pairs)[b->witness].share;

	if (a_share != b_share)
		return a_share < b_share ? -1 : 1;
	return a->witness < b->witness ? -1 : 1;
}

/* A bad pair within a group is no part of what cuts the group off. */
static bool is_accounted_for(const struct explanation *explanation, const struct pair *pair)
{
	return explanation->suspect_of[pair->a] != explanation->suspect_of[pair->b];
}

static void name_links(struct evidence *evidence)
{
	struct explanation *explanation = evidence->explanation;
	const struct pair_matrix *matrix = evidence->matrix;
	size_t first = explanation->count;

	for (uint32_t i = 0; i < matrix->count; i++) {
		const struct pair *pair = &matrix->pairs[i];
		unsigned flaws = evidence_flaws(evidence, pair);

		if (flaws && !is_accounted_for(explanation, pair))
			explanation->suspects[explanation->count++] = (struct suspect){
				SUSPECT_LINK,
				pair->a,
				i,
				directions_of(!!(flaws & FLAW_FORTH), !!(flaws & FLAW_BACK)),
				.bad = 1,
				.measured = 1
			};
	}
	qsort_r(explanation->suspects + first, explanation->count - first, sizeof(struct suspect),
		worst_link_first, matrix->pairs);
}

/* Gives whether any pair is good. Without one, no node can be told from another. */
static bool find_good_pairs(struct evidence *evidence)
{
	const struct pair_matrix *matrix = evidence->matrix;
	bool any = false;

	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count; pair++)
		if (evidence_is_good(evidence, pair))
			any = evidence->has_good_pair[pair->a] = evidence->has_good_pair[pair->b] =
				true;
	return any;
}

static void explain(struct evidence *evidence, struct candidate *candidates, struct island *islands)
{
	struct explanation *explanation = evidence->explanation;

	for (size_t node = 0; node < evidence->matrix->nodes; node++)
		explanation->suspect_of[node] = explanation->next_member[node] = NOBODY;
	confirm_fleet(evidence);
	if (explanation->retest_count || !find_good_pairs(evidence))
		return;
	find_nodes(evidence, candidates, is_always_bad);
	find_islands(evidence, islands);
	find_nodes(evidence, candidates, is_often_bad);
	name_nodes_and_groups(evidence, islands);
	for (size_t i = 0; i < explanation->count; i++)
		count_pairs(evidence, &explanation->suspects[i]);
	name_links(evidence);
	confirm_suspects(evidence);
}

void blame(const struct pair_matrix *matrix, struct explanation *explanation)
{
	size_t nodes = matrix->nodes, most = nodes;

	for (size_t i = 0; i < matrix->count; i++)
		most += matrix->pairs[i].flaws || matrix->pairs[i].starved;
	*explanation = (struct explanation){
		.suspects = allocate(most, sizeof(struct suspect)),
		.suspect_of = allocate(nodes, sizeof(uint32_t)),
		.next_member = allocate(nodes, sizeof(uint32_t)),
		.retests = allocate(most * RETESTS_EACH, sizeof(struct retest)),
	};
	struct evidence evidence = { matrix, explanation, allocate(nodes, sizeof(bool)) };
	struct candidate *candidates = allocate(nodes, sizeof(*candidates));
	struct island *islands = allocate(nodes, sizeof(*islands));

	explain(&evidence, candidates, islands);
	confirm_starved(&evidence);
	free(evidence.has_good_pair);
	free(candidates);
	free(islands);
}

void explanation_close(struct explanation *explanation)
{
	free(explanation->suspects);
	free(explanation->suspect_of);
	free(explanation->next_member);
	free(explanation->retests);
	*explanation = (struct explanation){ 0 };
}

const struct suspect *explanation_of(const struct explanation *explanation,
				     const struct pair_matrix *matrix, uint32_t index)
{
	const struct pair *pair = &matrix->pairs[index];
	const struct suspect *suspects = explanation->suspects;

	if (explanation->count && is_accounted_for(explanation, pair)) {
		uint32_t a = explanation->suspect_of[pair->a], b = explanation->suspect_of[pair->b];

		if (a != NOBODY && suspects[a].is_confirmed)
			return &suspects[a];
		return b != NOBODY && suspects[b].is_confirmed ? &suspects[b] : NULL;
	}
	for (size_t i = 0; pair->retests && i < explanation->count; i++)
		if (suspects[i].witness == index && suspects[i].is_confirmed)
			return &suspects[i];
	return NULL;
}
