/* Faults are planted in a simulated fat tree, and must be named for their switch. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "judge/locate.h"
#include "plan/slurm_topology.h"
#include "simulation.h"

/* For the figures in docs/topology.md, give more seeds as the argument. */
static uint64_t seeds = 4;

enum { LARGE = 4096, SMALL = 256, LEAF = 32, POD = 4 * LEAF };

/* Leaves of 32 nodes, and pods of four leaves. The ranks are shuffled. */
struct tree {
	struct simulation simulation;
	struct topology topology;
	uint32_t seats[LARGE]; /* each rank's, counted along the leaves */
	uint32_t faulty;       /* the number of a leaf, or of a pod */
	bool is_behind[LARGE]; /* the fault */
	char findings[1024];
};

#define TREE ((const struct tree *)simulation)
#define SHARE(size) (TREE->seats[from] / (size) == TREE->seats[to] / (size))
#define BEHIND(node) TREE->is_behind[node]

MODEL(healthy, 1)
MODEL(slow_switch, BEHIND(from) || BEHIND(to) ? 0.7 : 1)
MODEL(slow_uplinks, BEHIND(from) != BEHIND(to) ? 0.7 : 1)
MODEL(by_distance, SHARE(LEAF) ? 1 : SHARE(POD) ? 3 : 9)
MODEL(late_across, BEHIND(from) != BEHIND(to) ? 50 : 1)
MODEL(late_in_its_leaf, SHARE(LEAF) && TOUCHES(7) ? 2.8 : by_distance(simulation, from, to))

static void place_ranks(struct tree *tree, size_t nodes, uint64_t *random)
{
	uint32_t cables[LARGE];

	for (uint32_t rank = 0; rank < nodes; rank++) {
		size_t other = random_next(random) % (rank + 1);

		tree->seats[rank] = tree->seats[other];
		tree->seats[other] = rank;
	}
	for (uint32_t rank = 0; rank < nodes; rank++) {
		struct text host = text_format("n%u", rank);
		uint32_t seat = tree->seats[rank];

		slurm_topology_add_address(
			&tree->topology, host.s,
			text_format("top.pod%u.leaf%u.%s", seat / POD, seat / LEAF, host.s).s,
			"switch.switch.switch.node");
		cables[rank] = topology_find_host(&tree->topology, host.s);
	}
	placement_open(&tree->simulation.placement, &tree->topology, cables, nodes);
}

/* The fault is behind a leaf or a pod, by `size`, which the seed chooses. */
static struct tree *plant(size_t nodes, uint64_t seed, fabric_model *model, uint32_t size)
{
	struct tree *tree = allocate(1, sizeof(*tree));

	tree->simulation =
		(struct simulation){ { PAIRING_RANDOM, nodes, DEFAULT_PARTNERS, .seed = seed },
				     .model = model,
				     .latency = by_distance,
				     .noise = 0.03 };
	place_ranks(tree, nodes, &seed);
	tree->faulty = (uint32_t)(random_next(&seed) % (nodes / size));
	for (size_t rank = 0; rank < nodes; rank++)
		tree->is_behind[rank] = tree->seats[rank] / size == tree->faulty;
	return tree;
}

static void name_group(struct tree *tree, const char *what, enum membership *memberships)
{
	struct branch branch;

	locate_group(&tree->simulation.placement, memberships, &branch);
	TEXT_APPEND(tree->findings, "%s %s; ", what,
		    branch.fits ? tree->topology.vertices.each[*branch.tops.each].name
				: "no switch");
	branch_close(&branch);
	free(memberships);
}

static void name_suspects(struct tree *tree)
{
	const struct simulation *run = &tree->simulation;
	bool *is_slow = locate_slow_leaves(&run->matrix, &run->explanation);

	for (size_t row = 0; row < run->placement.leaves; row++)
		if (is_slow[row])
			TEXT_APPEND(
				tree->findings, "switch %s; ",
				tree->topology.vertices.each[run->placement.leaf_of_row[row]].name);
	for (uint32_t i = 0; i < run->explanation.count; i++) {
		const struct suspect *suspect = &run->explanation.suspects[i];

		if (suspect->kind == SUSPECT_GROUP)
			name_group(tree, "uplinks of",
				   locate_members(&run->matrix, &run->explanation, i));
		else if (suspect->kind == SUSPECT_LINK ||
			 !is_slow[run->placement.each[suspect->node].row])
			TEXT_APPEND(tree->findings, "%s; ", suspect_kind_names[suspect->kind]);
	}
	free(is_slow);
}

static void tree_free(struct tree *tree)
{
	simulation_close(&tree->simulation);
	topology_close(&tree->topology);
	free(tree);
}

/* Run it, and give whether all that was found is `expected`, with the faulty number. Frees it. */
static bool finds(struct tree *tree, const char *expected)
{
	struct simulation *run = &tree->simulation;

	simulation_run(run);
	name_suspects(tree);
	list_for_each(contention, run->matrix.contentions) {
		enum membership *memberships = allocate(run->matrix.nodes, sizeof(*memberships));

		for (size_t node = 0; node < run->matrix.nodes; node++)
			memberships[node] = contention->is_member[node] ? IN_GROUP : OUTSIDE_GROUP;
		name_group(tree, "contention at", memberships);
	}
	struct text wanted = text_format(*expected ? "%s%u; " : "%s", expected, tree->faulty);
	bool is_right = !strcmp(tree->findings, wanted.s) && !run->explanation.retest_count;

	if (!is_right)
		print_message("seed %zu: '%.200s', not '%s'\n", (size_t)run->pairing.seed,
			      tree->findings, wanted.s);
	tree_free(tree);
	return is_right;
}

/* `uplinks` is how many streams those of the faulty branch carry, or 0 for all. */
static void expect(size_t nodes, fabric_model *model, uint32_t size, double uplinks,
		   const char *expected)
{
	size_t right = 0;

	for (uint64_t seed = 0; seed < seeds; seed++) {
		struct tree *tree = plant(nodes, seed, model, size);

		tree->simulation.is_on_leaf = uplinks > 0 ? tree->is_behind : NULL;
		tree->simulation.uplinks = uplinks;
		right += finds(tree, expected);
	}
	print_message("right in %zu of %zu seeds\n", right, (size_t)seeds);
	assert_true(100 * right >= 99 * seeds);
}

static void test_distance_alone_blames_nobody(void **state)
{
	(void)state;
	expect(LARGE, healthy, LEAF, 0, "");
}

static void test_a_slow_leaf_is_named_as_the_switch(void **state)
{
	(void)state;
	expect(LARGE, slow_switch, LEAF, 0, "switch leaf");
}

static void test_a_leaf_with_slow_uplinks_is_named_for_those(void **state)
{
	(void)state;
	expect(LARGE, slow_uplinks, LEAF, 0, "uplinks of leaf");
}

static void test_a_leaf_short_of_uplinks_is_named_for_contention(void **state)
{
	(void)state;
	expect(LARGE, healthy, LEAF, LEAF / 2.0, "contention at leaf");
}

static void test_a_fault_above_the_leaves_is_named_for_their_pod(void **state)
{
	(void)state;
	expect(4 * SMALL, slow_uplinks, POD, 0, "uplinks of pod");
	expect(4 * SMALL, healthy, POD, POD / 2.0, "contention at pod");
}

static void test_a_near_pair_is_an_outlier_though_it_is_faster_than_the_far_ones(void **state)
{
	struct tree *tree = plant(SMALL, 0, healthy, LEAF);
	const struct pair_matrix *matrix = &tree->simulation.matrix;
	size_t bad = 0;

	(void)state;
	tree->simulation.latency = late_in_its_leaf;
	simulation_run(&tree->simulation);
	for (const struct pair *pair = matrix->pairs; pair < matrix->pairs + matrix->count;
	     pair++) {
		bool is_late = (pair->a == 7 || pair->b == 7) &&
			       tree->seats[pair->a] / LEAF == tree->seats[pair->b] / LEAF;

		assert_int_equal(pair->flaws & FLAW_UNDIRECTED, is_late ? FLAW_UNDIRECTED : 0);
		bad += is_late;
	}
	assert_true(bad);
	tree_free(tree);
}

static void test_distance_does_not_excuse_a_late_node_that_is_alone_on_its_leaf(void **state)
{
	struct tree *tree = plant(LEAF + 1, 0, healthy, LEAF);

	(void)state;
	tree->simulation.latency = late_across;
	simulation_run(&tree->simulation);
	name_suspects(tree);
	assert_string_equal(tree->findings, "node; ");
	assert_int_equal(tree->seats[tree->simulation.explanation.suspects->node], LEAF);
	tree_free(tree);
}

static void test_a_switch_is_not_blamed_for_its_uplinks_when_no_pair_is_within_it(void **state)
{
	struct tree *tree = plant(SMALL, 0, slow_uplinks, LEAF);
	struct schedule given = { 0 };

	(void)state;
	for (uint32_t a = 0; a < SMALL; a++)
		for (uint32_t b = a + 1; b < MIN(a + 5, SMALL); b++)
			if (tree->seats[a] / LEAF != tree->seats[b] / LEAF)
				schedule_add(&given, a, b);
	tree->simulation.pairing.kind = PAIRING_GIVEN;
	tree->simulation.pairing.given = &given;
	simulation_run(&tree->simulation);
	name_suspects(tree);
	assert_null(strstr(tree->findings, "switch"));
	assert_non_null(strstr(tree->findings, "node; "));
	schedule_close(&given);
	tree_free(tree);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_distance_alone_blames_nobody),
		cmocka_unit_test(test_a_slow_leaf_is_named_as_the_switch),
		cmocka_unit_test(test_a_leaf_with_slow_uplinks_is_named_for_those),
		cmocka_unit_test(test_a_leaf_short_of_uplinks_is_named_for_contention),
		cmocka_unit_test(test_a_fault_above_the_leaves_is_named_for_their_pod),
		cmocka_unit_test(
			test_a_near_pair_is_an_outlier_though_it_is_faster_than_the_far_ones),
		cmocka_unit_test(
			test_distance_does_not_excuse_a_late_node_that_is_alone_on_its_leaf),
		cmocka_unit_test(
			test_a_switch_is_not_blamed_for_its_uplinks_when_no_pair_is_within_it),
	};

	seeds = argc > 1 ? strtoull(argv[1], NULL, 10) : seeds;
	return cmocka_run_group_tests(tests, NULL, NULL);
}
