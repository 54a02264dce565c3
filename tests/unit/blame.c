/* Faults are planted in simulated fleets, and the blame must be exactly what was planted. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/text.h"
#include "simulation.h"

enum { SEEDS = 20, LARGE = 4096 };

static void describe(const struct simulation *simulation, const struct suspect *suspect, char *text,
		     size_t capacity)
{
	static const char *const directions[] = { "", " sending", " receiving", "" };
	const struct pair *witness = &simulation->matrix.pairs[suspect->witness];
	uint32_t last = 0, size = 0;

	for (uint32_t node = suspect->node; node != NOBODY; size++) {
		last = MAX(last, node);
		node = simulation->explanation.next_member[node];
	}
	if (suspect->kind == SUSPECT_LINK)
		text_append(text, capacity, "link %u-%u", witness->a, witness->b);
	else if (suspect->kind == SUSPECT_GROUP)
		text_append(text, capacity, "group of %u from %u to %u", size, suspect->node, last);
	else
		text_append(text, capacity, "node %u", suspect->node);
	text_append(text, capacity, "%s; ", directions[suspect->directions]);
}

/* With every seed, under 2% of noise. Gives the most retests that one took. */
static size_t expect(struct simulation like, const char *expected)
{
	size_t most = 0;

	for (like.noise = 0.02; like.pairing.seed < SEEDS; like.pairing.seed++) {
		struct simulation simulation = like;
		const struct explanation *explanation = &simulation.explanation;
		char text[1024] = "";

		simulation_run(&simulation);
		TEXT_COPY(text, explanation->is_fleet_wide ? "fleet; " : "");
		for (size_t i = 0; i < explanation->count; i++)
			if (explanation->suspects[i].is_confirmed)
				describe(&simulation, &explanation->suspects[i], text,
					 sizeof(text));
		if (explanation->retest_count)
			TEXT_APPEND(text, "doubts remain; ");
		assert_string_equal(text, expected);
		most = MAX(most, simulation.retests);
		simulation_close(&simulation);
	}
	return most;
}

static struct simulation fleet(enum pairing_kind pairing, size_t nodes, fabric_model *model)
{
	return (struct simulation){ { pairing, nodes, .partners = DEFAULT_PARTNERS },
				    .model = model };
}

#define JOINS(a, b) (TOUCHES(a) && TOUCHES(b))
#define CROSSES(first, end) ((from >= (first) && from < (end)) != (to >= (first) && to < (end)))

MODEL(healthy, 1)
MODEL(slow_node, TOUCHES(2) ? 0.5 : 1)
MODEL(dead_node, !TOUCHES(2))
MODEL(slow_sender, from == 2 ? 0.5 : 1)
MODEL(slow_receiver, to == 2 ? 0.5 : 1)
MODEL(blocked_pair, !JOINS(1, 5))
MODEL(slow_pair, JOINS(0, 1) ? 0.5 : 1)
MODEL(one_way_link, from == 1 && to == 5 ? 0.5 : 1)
MODEL(slow_uplink, CROSSES(4, 8) ? 0.3 : 1)
MODEL(slow_leaf, CROSSES(32, 64) ? 0.3 : 1)
MODEL(several, TOUCHES(20) || JOINS(1, 3) || CROSSES(8, 12) ? 0.5 : 1)
MODEL(crowded_uplink, CROSSES(4, 8) && !simulation->is_alone ? 0.3 : 1)
MODEL(crowded_and_blocked, JOINS(1, 45) ? 0 : CROSSES(32, 64) && !simulation->is_alone ? 0.3 : 1)
MODEL(failing_late, (simulation->is_alone ? TOUCHES(2) : JOINS(2, 6)) ? 0.5 : 1)
MODEL(slow_then_dead, !JOINS(0, 1) ? 1 : simulation->is_alone ? 0 : 0.5)
MODEL(slow_then_dead_once, simulation->retests > 1 ? 1 : slow_then_dead(simulation, from, to))
MODEL(nothing_works, 0)

static void test_a_healthy_fleet_has_no_suspect(void **state)
{
	(void)state;
	for (size_t nodes = 2; nodes < 20; nodes++)
		expect(fleet(PAIRING_ALL, nodes, healthy), "");
}

static void test_a_bad_node_is_named_with_its_direction_on_every_schedule(void **state)
{
	(void)state;
	for (enum pairing_kind pairing = PAIRING_ALL; pairing <= PAIRING_BISECTION; pairing++) {
		for (size_t nodes = pairing == PAIRING_BISECTION ? 4 : 3; nodes < 40; nodes += 3) {
			expect(fleet(pairing, nodes, slow_node), "node 2; ");
			expect(fleet(pairing, nodes, dead_node), "node 2; ");
			expect(fleet(pairing, nodes, slow_sender), "node 2 sending; ");
			expect(fleet(pairing, nodes, slow_receiver), "node 2 receiving; ");
		}
	}
}

static void test_a_bad_node_takes_a_few_retests_and_not_one_for_each_pair(void **state)
{
	(void)state;
	assert_in_range(expect(fleet(PAIRING_ALL, 64, slow_node), "node 2; "), 3, 6);
}

static void test_one_bad_pair_is_a_link_and_neither_end_is_blamed(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 8, blocked_pair), "link 1-5; ");
	expect(fleet(PAIRING_BISECTION, 8, blocked_pair), "link 1-5; ");
	expect(fleet(PAIRING_ALL, 8, one_way_link), "link 1-5 sending; ");
}

static void test_a_pair_that_corrupted_data_stays_broken_when_it_next_works(void **state)
{
	struct simulation simulation = fleet(PAIRING_ALL, 4, healthy);

	(void)state;
	simulation_run(&simulation);
	simulation.matrix.pairs->is_corrupt = true;
	judge_pair(&simulation.matrix, 0, &(struct standards){ .most_latency = 2 });
	assert_int_equal(simulation.matrix.pairs->flaws, FLAW_BROKEN);
	simulation_close(&simulation);
}

static void test_a_link_that_first_fails_in_its_retest_must_fail_again(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 8, slow_then_dead_once), "");
	expect(fleet(PAIRING_ALL, 8, slow_then_dead), "link 0-1; ");
}

/* With one partner each, the bad pair may be all that joins two sets of good ones. */
static void test_one_bad_pair_is_never_retested_as_a_group(void **state)
{
	size_t links = 0;

	(void)state;
	for (uint64_t seed = 0; seed < 200; seed++) {
		struct simulation simulation = { { PAIRING_RANDOM, 5, .partners = 1, .seed = seed },
						 .model = slow_pair };
		char text[1024] = "";

		simulation_run(&simulation);
		for (size_t i = 0; i < simulation.explanation.count; i++)
			describe(&simulation, &simulation.explanation.suspects[i], text,
				 sizeof(text));
		if (matrix_find(&simulation.matrix, 0, 1) != NO_PAIR) {
			assert_string_equal(text, "link 0-1; ");
			assert_in_range(simulation.retests, 2, 4); /* itself twice, and each end */
			links++;
		}
		simulation_close(&simulation);
	}
	assert_true(links > 20);
}

static void test_a_slow_uplink_is_a_group_even_when_it_slows_most_pairs(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 8, slow_uplink), "group of 4 from 4 to 7; ");
	expect(fleet(PAIRING_ALL, 24, slow_uplink), "group of 4 from 4 to 7; ");
}

static void test_a_group_is_found_though_its_members_never_met_in_the_sweep(void **state)
{
	(void)state;
	expect(fleet(PAIRING_RANDOM, 1024, slow_leaf), "group of 32 from 32 to 63; ");
}

static void test_faults_of_each_kind_at_once_are_told_apart(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 32, several), "group of 4 from 8 to 11; node 20; link 1-3; ");
}

static void test_pairs_that_are_slow_only_in_a_crowd_blame_nobody(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 8, crowded_uplink), "");
}

static void test_retests_are_bounded_and_say_so_when_they_run_out(void **state)
{
	struct simulation simulation = fleet(PAIRING_ALL, 96, crowded_and_blocked);

	(void)state;
	simulation_run(&simulation);
	assert_int_equal(simulation.retests, retest_budget(96));
	assert_true(simulation.explanation.retest_count);
	for (size_t i = 0; i < simulation.explanation.count; i++)
		assert_false(simulation.explanation.suspects[i].is_confirmed &&
			     simulation.explanation.suspects[i].kind != SUSPECT_LINK);
	simulation_close(&simulation);
}

static void test_a_node_that_fails_in_its_last_pair_is_not_taken_for_a_link(void **state)
{
	(void)state;
	expect(fleet(PAIRING_ALL, 8, failing_late), "node 2; ");
}

static void test_a_fleet_under_its_limit_fails_as_one_and_only_outliers_are_named(void **state)
{
	struct simulation simulation = fleet(PAIRING_ALL, 8, healthy);

	(void)state;
	simulation.limit = 2;
	expect(simulation, "fleet; ");
	simulation.model = slow_node;
	expect(simulation, "fleet; node 2; ");
	expect(fleet(PAIRING_ALL, 8, nothing_works), "fleet; ");
}

MODEL(slightly_slow_node, TOUCHES(2) ? 0.95 : 1)

static void test_a_limit_catches_a_node_that_is_no_outlier(void **state)
{
	struct simulation simulation = fleet(PAIRING_ALL, 8, slightly_slow_node);

	(void)state;
	simulation.limit = 0.97;
	simulation_run(&simulation);
	assert_int_equal(simulation.explanation.count, 1);
	assert_int_equal(simulation.explanation.suspects->node, 2);
	assert_true(simulation.explanation.suspects->is_confirmed);
	simulation_close(&simulation);
}

#define IS_SLOW(node) (((const bool *)simulation->faults)[node])
MODEL(scattered, IS_SLOW(from) || IS_SLOW(to) ? 0.8 : 1)

static size_t plant(bool *is_slow, size_t count, uint64_t seed)
{
	for (size_t planted = 0; planted < count;) {
		bool *node = &is_slow[random_next(&seed) % LARGE];

		planted += !*node;
		*node = true;
	}
	return count;
}

static void test_4096_noisy_nodes_give_up_their_slow_ones_and_no_healthy_one(void **state)
{
	size_t planted = 0, found = 0, retests = 0;

	(void)state;
	for (uint64_t seed = 0; seed <= SEEDS; seed++) {
		struct simulation simulation = fleet(PAIRING_RANDOM, LARGE, scattered);
		const struct explanation *explanation = &simulation.explanation;
		bool is_slow[LARGE] = { 0 };

		planted += plant(is_slow, seed * LARGE / 100 / SEEDS, seed);
		simulation.faults = is_slow;
		simulation.pairing.seed = seed;
		simulation.noise = 0.03;
		simulation_run(&simulation);
		for (size_t i = 0; i < explanation->count; i++) {
			assert_int_equal(explanation->suspects[i].kind, SUSPECT_NODE);
			assert_true(is_slow[explanation->suspects[i].node]);
			found += explanation->suspects[i].is_confirmed;
		}
		retests = MAX(retests, simulation.retests);
		simulation_close(&simulation);
	}
	print_message("found %zu of %zu slow nodes, with at most %zu retests\n", found, planted,
		      retests);
	assert_true(100 * found >= 99 * planted);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_healthy_fleet_has_no_suspect),
		cmocka_unit_test(test_a_bad_node_is_named_with_its_direction_on_every_schedule),
		cmocka_unit_test(test_a_bad_node_takes_a_few_retests_and_not_one_for_each_pair),
		cmocka_unit_test(test_one_bad_pair_is_a_link_and_neither_end_is_blamed),
		cmocka_unit_test(test_a_pair_that_corrupted_data_stays_broken_when_it_next_works),
		cmocka_unit_test(test_a_link_that_first_fails_in_its_retest_must_fail_again),
		cmocka_unit_test(test_one_bad_pair_is_never_retested_as_a_group),
		cmocka_unit_test(test_a_slow_uplink_is_a_group_even_when_it_slows_most_pairs),
		cmocka_unit_test(test_a_group_is_found_though_its_members_never_met_in_the_sweep),
		cmocka_unit_test(test_faults_of_each_kind_at_once_are_told_apart),
		cmocka_unit_test(test_pairs_that_are_slow_only_in_a_crowd_blame_nobody),
		cmocka_unit_test(test_retests_are_bounded_and_say_so_when_they_run_out),
		cmocka_unit_test(test_a_node_that_fails_in_its_last_pair_is_not_taken_for_a_link),
		cmocka_unit_test(
			test_a_fleet_under_its_limit_fails_as_one_and_only_outliers_are_named),
		cmocka_unit_test(test_a_limit_catches_a_node_that_is_no_outlier),
		cmocka_unit_test(test_4096_noisy_nodes_give_up_their_slow_ones_and_no_healthy_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
