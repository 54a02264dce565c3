/* Faults that a retest alone does not show: contention, intermittent nodes and busy CPUs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

#include "judge/intermittent.h"
#include "simulation.h"

enum { LARGE = 4096, LEAF = 32, PARTNERS = 32 };

/* `recovered SEEDS` runs more of the large fleets. */
static uint64_t large_seeds = 4;

#define FAULTY_NODE (*(const uint32_t *)simulation->faults)

static bool is_bad_round(const struct simulation *simulation)
{
	uint64_t state = simulation->pairing.seed << 32 | simulation->round;

	return random_next(&state) % 4 == 0;
}

MODEL(healthy, 1)
MODEL(bad_one_round_in_four, TOUCHES(FAULTY_NODE) && is_bad_round(simulation) ? 0.5 : 1)
MODEL(bad_at_first, TOUCHES(2) && simulation->round <= FAULTY_NODE ? 0.5 : 1)
MODEL(far_worse_at_first, TOUCHES(2) && simulation->round <= 4 ? 0.05 : 1)
MODEL(all_bad_at_first, simulation->round <= 3 ? 0.5 : 1)
MODEL(blocked_pair, !(TOUCHES(1) && TOUCHES(45)))
MODEL(half_at_node_2, TOUCHES(2) ? 0.5 : 1)
MODEL(tenth_at_node_2, TOUCHES(2) ? 0.1 : 1)
MODEL(busy_node_2, TOUCHES(2) ? 0.5 : 0)
MODEL(busy_in_the_sweep, TOUCHES(2) && !simulation->is_alone ? 0.5 : 0)
MODEL(slow_while_busy, 1 - simulation->cpu_wait(simulation, from, to))

static struct simulation fleet(size_t nodes, fabric_model *model)
{
	return (struct simulation){ { PAIRING_ALL, .nodes = nodes }, model, .noise = 0.01 };
}

static size_t count_suspects(const struct simulation *simulation)
{
	size_t count = 0;

	for (size_t i = 0; i < simulation->explanation.count; i++)
		count += simulation->explanation.suspects[i].is_confirmed;
	return count;
}

static size_t count_intermittent(const struct simulation *simulation)
{
	struct intermittents all =
		intermittents_find(&simulation->matrix, &simulation->explanation);
	size_t count = all.count;

	intermittents_free(&all);
	return count;
}

/* The one contention must part the fleet just as the leaf does. Gives its ratio. */
static double expect_leaf(struct simulation simulation)
{
	simulation_run(&simulation);
	assert_int_equal(simulation.matrix.contentions.count, 1);

	const struct contention found = *simulation.matrix.contentions.each;

	for (size_t node = 0; node < simulation.pairing.nodes; node++)
		assert_int_equal(found.is_member[node] == found.is_member[0],
				 simulation.is_on_leaf[node] == simulation.is_on_leaf[0]);
	assert_int_equal(count_suspects(&simulation) + count_intermittent(&simulation), 0);
	assert_int_equal(simulation.explanation.retest_count, 0);
	simulation_close(&simulation);
	return found.alone / found.loaded;
}

static void test_two_switches_are_told_apart_however_the_ranks_lie_on_them(void **state)
{
	(void)state;
	for (size_t nodes = 6; nodes <= 10; nodes += 2) {
		for (unsigned bits = 0; bits < 1U << nodes; bits++) {
			struct simulation simulation = fleet(nodes, healthy);
			bool is_on_leaf[10];

			if (2 * (size_t)__builtin_popcount(bits) != nodes)
				continue;
			for (size_t node = 0; node < nodes; node++)
				is_on_leaf[node] = bits >> node & 1;
			simulation.is_on_leaf = is_on_leaf;
			simulation.uplinks = 1.2;
			assert_float_equal(expect_leaf(simulation), (double)nodes / 2 / 1.2, 0.1);
		}
	}
}

static void flag(bool *flags, size_t first, size_t count)
{
	for (size_t i = 0; i < count; i++)
		flags[first + i] = true;
}

static void test_the_leaf_is_named_and_not_its_partners_in_a_bisection(void **state)
{
	(void)state;
	for (size_t first = 0; first < 64; first += 8) {
		struct simulation simulation = fleet(64, healthy);
		bool is_on_leaf[64] = { 0 };

		flag(is_on_leaf, first, 8);
		simulation.pairing.kind = PAIRING_BISECTION;
		simulation.is_on_leaf = is_on_leaf;
		simulation.uplinks = 4;
		assert_float_equal(expect_leaf(simulation), 2, 0.1);
	}
}

static void test_a_limit_measures_a_taper_that_slows_every_pair_alike(void **state)
{
	struct simulation simulation = fleet(32, healthy);
	bool is_on_leaf[32] = { 0 };

	(void)state;
	flag(is_on_leaf, 0, 16);
	simulation.pairing.kind = PAIRING_BISECTION;
	simulation.is_on_leaf = is_on_leaf;
	simulation.uplinks = 4;
	simulation.needs_oversubscription = true;
	assert_float_equal(expect_leaf(simulation), 4, 0.1);

	simulation.uplinks = 16;
	simulation_run(&simulation);
	assert_int_equal(simulation.matrix.contentions.count, 0);
	assert_float_equal(simulation.matrix.cases[BANDWIDTH].oversubscription, 1, 0.03);
	simulation_close(&simulation);
}

static void test_contention_that_uses_up_the_retests_hides_no_blocked_link(void **state)
{
	struct simulation simulation = fleet(96, blocked_pair);
	bool is_on_leaf[96] = { 0 };

	(void)state;
	flag(is_on_leaf, 32, 32);
	simulation.is_on_leaf = is_on_leaf;
	simulation.uplinks = 6;
	simulation_run(&simulation);
	assert_true(simulation.retests > retest_budget(96));
	assert_int_equal(simulation.explanation.retest_count, 0);
	assert_memory_equal(simulation.matrix.contentions.each->is_member, is_on_leaf, 96);
	assert_int_equal(count_suspects(&simulation), 1);
	assert_int_equal(simulation.explanation.suspects->witness,
			 matrix_find(&simulation.matrix, 1, 45));
	simulation_close(&simulation);
}

static void test_a_node_is_intermittent_from_three_partners_on(void **state)
{
	(void)state;
	for (uint32_t rounds = 0; rounds <= 7; rounds++) {
		struct simulation simulation = fleet(8, bad_at_first);

		simulation.faults = &rounds;
		simulation.limit = rounds % 2 ? 0.8 : 0;
		simulation_run(&simulation);

		struct intermittents all =
			intermittents_find(&simulation.matrix, &simulation.explanation);

		assert_int_equal(all.count, rounds >= 3);
		list_for_each(found, all) {
			assert_int_equal(found->node, 2);
			assert_int_equal(found->missed_limit, rounds % 2);
			assert_int_equal(found->pairs.count, rounds);
			for (size_t i = 0; i < rounds; i++)
				assert_int_equal(simulation.matrix.pairs[found->pairs.each[i]]
							 .first_bad_at_s,
						 i + 1);
		}
		assert_int_equal(count_suspects(&simulation) + simulation.matrix.contentions.count,
				 0);
		intermittents_free(&all);
		simulation_close(&simulation);
	}
}

static void test_contention_excuses_no_figure_that_is_far_worse_than_it_makes_them(void **state)
{
	struct simulation simulation = fleet(8, far_worse_at_first);

	(void)state;
	simulation.is_on_leaf = (bool[8]){ true, true, true, true };
	simulation.uplinks = 1.2;
	simulation.limit = 0.8;
	simulation_run(&simulation);
	assert_int_equal(simulation.matrix.contentions.count, 1);

	struct intermittents all = intermittents_find(&simulation.matrix, &simulation.explanation);

	assert_int_equal(all.count, 1);
	assert_true(all.each->node == 2 && all.each->missed_limit);
	intermittents_free(&all);
	simulation_close(&simulation);
}

static void test_a_fleet_that_was_slow_as_a_whole_for_a_while_names_nobody(void **state)
{
	struct simulation simulation = fleet(8, all_bad_at_first);

	(void)state;
	simulation_run(&simulation);
	assert_int_equal(count_suspects(&simulation) + count_intermittent(&simulation) +
				 simulation.matrix.contentions.count,
			 0);
	simulation_close(&simulation);
}

static void expect_on_busy_cpu(fabric_model *model, fabric_model *cpu_wait, size_t suspects,
			       size_t starved)
{
	struct simulation simulation = fleet(8, model);

	simulation.cpu_wait = cpu_wait;
	simulation_run(&simulation);
	for (size_t i = 0; i < simulation.matrix.count; i++)
		starved -= simulation.matrix.pairs[i].starved != 0;
	assert_int_equal(starved, 0);
	assert_int_equal(count_suspects(&simulation), suspects);
	assert_int_equal(count_intermittent(&simulation), 0);
	simulation_close(&simulation);
}

static void test_a_busy_cpu_excuses_as_much_as_it_can_have_cost(void **state)
{
	(void)state;
	expect_on_busy_cpu(half_at_node_2, busy_node_2, 0, 7);
	expect_on_busy_cpu(tenth_at_node_2, busy_node_2, 1, 0);
	expect_on_busy_cpu(slow_while_busy, busy_in_the_sweep, 0, 0);
}

struct score {
	size_t leaves, nodes, healthy;
};

/* A leaf is found if three quarters of it are named. */
static void add_score(const struct simulation *simulation, struct score *score)
{
	struct intermittents all =
		intermittents_find(&simulation->matrix, &simulation->explanation);
	bool is_found = explanation_names(&simulation->explanation, FAULTY_NODE);
	size_t members = 0;

	score->healthy += count_suspects(simulation) - is_found;
	list_for_each(found, all) {
		is_found |= found->node == FAULTY_NODE;
		score->healthy +=
			found->node != FAULTY_NODE && !simulation->is_on_leaf[found->node];
	}
	list_for_each(found, simulation->matrix.contentions)
		for (size_t node = 0; node < LARGE; node++)
			*(simulation->is_on_leaf[node] ? &members : &score->healthy) +=
				found->is_member[node];
	score->leaves += 4 * members >= 3 * (size_t)LEAF;
	score->nodes += is_found;
	intermittents_free(&all);
}

static void test_4096_noisy_nodes_give_up_a_weak_leaf_and_an_intermittent_node(void **state)
{
	struct score score = { 0 };

	(void)state;
	for (uint64_t seed = 0; seed < large_seeds; seed++) {
		uint64_t random = seed;
		size_t first = random_next(&random) % (LARGE / LEAF) * LEAF;
		uint32_t node =
			(uint32_t)((first + LEAF + random_next(&random) % (LARGE - LEAF)) % LARGE);
		bool is_on_leaf[LARGE] = { 0 };
		struct simulation simulation = { { PAIRING_RANDOM, LARGE, PARTNERS, .seed = seed },
						 bad_one_round_in_four,
						 &node,
						 .noise = 0.03,
						 .is_on_leaf = is_on_leaf,
						 .uplinks = LEAF / 2.0 };

		flag(is_on_leaf, first, LEAF);
		simulation_run(&simulation);
		add_score(&simulation, &score);
		simulation_close(&simulation);
	}
	print_message("of %zu seeds: %zu leaves and %zu nodes found, and %zu healthy named\n",
		      (size_t)large_seeds, score.leaves, score.nodes, score.healthy);
	assert_true(100 * MIN(score.leaves, score.nodes) >= 95 * large_seeds);
	assert_int_equal(score.healthy, 0);
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_two_switches_are_told_apart_however_the_ranks_lie_on_them),
		cmocka_unit_test(test_the_leaf_is_named_and_not_its_partners_in_a_bisection),
		cmocka_unit_test(test_a_limit_measures_a_taper_that_slows_every_pair_alike),
		cmocka_unit_test(test_contention_that_uses_up_the_retests_hides_no_blocked_link),
		cmocka_unit_test(test_a_node_is_intermittent_from_three_partners_on),
		cmocka_unit_test(
			test_contention_excuses_no_figure_that_is_far_worse_than_it_makes_them),
		cmocka_unit_test(test_a_fleet_that_was_slow_as_a_whole_for_a_while_names_nobody),
		cmocka_unit_test(test_a_busy_cpu_excuses_as_much_as_it_can_have_cost),
		cmocka_unit_test(
			test_4096_noisy_nodes_give_up_a_weak_leaf_and_an_intermittent_node),
	};

	if (argc > 1)
		large_seeds = strtoull(argv[1], NULL, 10);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
