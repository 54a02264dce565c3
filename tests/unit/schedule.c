#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "plan/schedule.h"

enum { LARGEST = 48 };

/* No node is in a round twice, no round is too wide and no pair repeats. Counts the partners. */
static void check(const struct schedule *schedule, size_t concurrency, size_t *partners)
{
	bool have_met[LARGEST][LARGEST] = { 0 };
	size_t free_from[LARGEST] = { 0 }, width = 0, round = 0;

	memset(partners, 0, LARGEST * sizeof(*partners));
	for (size_t i = 0; i < schedule->count; i++) {
		struct match match = schedule->matches[i];

		assert_in_range(match.round, round, round + (i > 0));
		width = match.round == round ? width + 1 : 1;
		round = match.round;
		assert_true(!concurrency || width <= concurrency);
		assert_true(match.a < match.b && !have_met[match.a][match.b]);
		assert_true(free_from[match.a] <= round && free_from[match.b] <= round);
		have_met[match.a][match.b] = true;
		free_from[match.a] = free_from[match.b] = round + 1;
		partners[match.a]++;
		partners[match.b]++;
	}
	assert_int_equal(schedule->rounds, round + 1);
}

/* Gives the number of rounds. */
static size_t expect_partners(struct pairing pairing, size_t least, size_t most)
{
	struct schedule schedule, size = schedule_size(&pairing);
	size_t partners[LARGEST];

	schedule_make(&schedule, &pairing);
	check(&schedule, pairing.concurrency, partners);
	for (size_t node = 0; node < pairing.nodes; node++)
		assert_in_range(partners[node], least, most);
	assert_int_equal(schedule.count, size.count);
	assert_int_equal(schedule.rounds, size.rounds);
	schedule_close(&schedule);
	return size.rounds;
}

static void test_all_pairs_meet_once_in_the_fewest_rounds(void **state)
{
	(void)state;
	for (size_t nodes = 2; nodes <= LARGEST; nodes++)
		assert_int_equal(expect_partners((struct pairing){ PAIRING_ALL, .nodes = nodes },
						 nodes - 1, nodes - 1),
				 nodes % 2 ? nodes : nodes - 1);
}

static void test_each_node_gets_its_partners_at_any_concurrency(void **state)
{
	uint32_t order[LARGEST];
	uint64_t random = 1;

	(void)state;
	for (uint64_t seed = 0; seed < 500; seed++) {
		struct pairing pairing = { PAIRING_RANDOM, 2 + random_next(&random) % (LARGEST - 1),
					   1 + random_next(&random) % 12, seed,
					   .concurrency = random_next(&random) % 6 };
		size_t least = MIN(pairing.partners, pairing.nodes - 1);

		expect_partners(pairing, least, least + pairing.nodes % 2);
		for (uint32_t place = 0; place < pairing.nodes; place++)
			order[place] = (uint32_t)pairing.nodes - 1 - place;
		pairing.order = order;
		expect_partners(pairing, least, least + pairing.nodes % 2);
	}
}

static void test_the_seed_alone_decides_the_partners(void **state)
{
	const uint64_t seeds[] = { 7, 7, 8 };
	struct schedule drawn[3];

	(void)state;
	for (size_t i = 0; i < 3; i++)
		schedule_make(&drawn[i],
			      &(struct pairing){ PAIRING_RANDOM, 40, 3, .seed = seeds[i] });
	assert_memory_equal(drawn[0].matches, drawn[1].matches, 60 * sizeof(struct match));
	assert_memory_not_equal(drawn[0].matches, drawn[2].matches, 60 * sizeof(struct match));
	for (size_t i = 0; i < 3; i++)
		schedule_close(&drawn[i]);
}

static void test_bisection_sets_half_against_half_in_one_round(void **state)
{
	struct schedule schedule;

	(void)state;
	assert_int_equal(expect_partners((struct pairing){ PAIRING_BISECTION, .nodes = 16 }, 1, 1),
			 1);
	assert_int_equal(expect_partners((struct pairing){ PAIRING_BISECTION, .nodes = 17 }, 1, 2),
			 2);
	schedule_make(&schedule, &(struct pairing){ PAIRING_BISECTION, .nodes = 16 });
	for (size_t i = 0; i < schedule.count; i++)
		assert_true(schedule.matches[i].a < 8 && schedule.matches[i].b >= 8);
	schedule_close(&schedule);
}

static void test_any_choice_of_pairs_packs_into_disjoint_rounds(void **state)
{
	size_t partners[LARGEST];

	(void)state;
	for (uint64_t seed = 0, random = 1; seed < 200; seed++) {
		struct schedule schedule;
		size_t kept = 1;

		schedule_make(&schedule, &(struct pairing){ PAIRING_ALL, .nodes = LARGEST });
		for (size_t i = 1; i < schedule.count; i++)
			if (random_next(&random) % 200 < seed)
				schedule.matches[kept++] = schedule.matches[i];
		schedule.count = kept;
		schedule_pack(&schedule, LARGEST, seed % 4);
		check(&schedule, seed % 4, partners);
		assert_true(seed % 4 || schedule.rounds < LARGEST);
		schedule_close(&schedule);
	}
}

/* Ranks are dealt to four leaves in turn. Gives the nodes that meet across the top in a round. */
static size_t count_crossings(struct pairing pairing, size_t round, size_t *in_a_leaf)
{
	uint32_t order[LARGEST], each = (uint32_t)pairing.nodes / 4;
	struct schedule schedule;
	size_t crossings = *in_a_leaf = 0;

	for (uint32_t place = 0; place < pairing.nodes; place++)
		order[place] = place % each * 4 + place / each;
	pairing.order = order;
	schedule_make(&schedule, &pairing);
	for (struct match *match = schedule.matches; match < schedule.matches + schedule.count;
	     match++) {
		crossings += match->round == round && match->a % 4 / 2 != match->b % 4 / 2;
		*in_a_leaf += match->round == round && match->a % 4 == match->b % 4;
	}
	schedule_close(&schedule);
	return crossings;
}

static void test_with_a_topology_one_round_crosses_the_top_and_one_stays_in_the_leaves(void **state)
{
	size_t in_a_leaf;

	(void)state;
	for (uint64_t seed = 0; seed < 60; seed++) {
		struct pairing pairing = { PAIRING_RANDOM, 8 + seed % 6 * 8, 2, .seed = seed };

		assert_int_equal(count_crossings(pairing, 0, &in_a_leaf), pairing.nodes / 2);
		assert_int_equal(count_crossings(pairing, 1, &in_a_leaf), 0);
		assert_int_equal(in_a_leaf, pairing.nodes / 2);
		pairing.kind = PAIRING_BISECTION;
		assert_int_equal(count_crossings(pairing, 0, &in_a_leaf), pairing.nodes / 2);
	}
}

static void test_a_chain_of_given_pairs_takes_two_rounds(void **state)
{
	struct schedule given = { 0 };

	(void)state;
	for (uint32_t node = 1; node < LARGEST; node++)
		schedule_add(&given, node, node - 1);
	assert_int_equal(
		expect_partners((struct pairing){ PAIRING_GIVEN, LARGEST, .given = &given }, 1, 2),
		2);
	schedule_close(&given);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_all_pairs_meet_once_in_the_fewest_rounds),
		cmocka_unit_test(test_each_node_gets_its_partners_at_any_concurrency),
		cmocka_unit_test(test_the_seed_alone_decides_the_partners),
		cmocka_unit_test(test_bisection_sets_half_against_half_in_one_round),
		cmocka_unit_test(test_any_choice_of_pairs_packs_into_disjoint_rounds),
		cmocka_unit_test(
			test_with_a_topology_one_round_crosses_the_top_and_one_stays_in_the_leaves),
		cmocka_unit_test(test_a_chain_of_given_pairs_takes_two_rounds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
