/* Who sends to whom under each pattern, for every small fleet and a few large ones. */
#include "plan/pattern.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/list.h"

enum { MOST = 300, FIRST_RANK = 7 };

static const size_t sizes[] = { 3, 4, 5, 6, 7, 8, 9, 10, 11, 16, 17, 18, 33, 64, 257, MOST };

/* The ranks in the order are not their places, so a mix-up of the two shows. */
static struct pattern pattern_of(enum pattern_kind kind, size_t count, uint64_t seed)
{
	static uint32_t order[MOST];

	for (uint32_t i = 0; i < MOST; i++)
		order[i] = FIRST_RANK + i;
	return (struct pattern){ kind, order, count,
				 .pairing = { PAIRING_ALL, FIRST_RANK + count, .seed = seed } };
}

struct census {
	size_t sends[MOST], receives[MOST];
	bool has_flow[MOST][MOST];
};

/* Of one step. No flow may be there twice, or lead from a node to itself. Free it. */
static struct census *count_flows(const struct schedule *schedule, size_t step, size_t count)
{
	struct census *census = allocate(1, sizeof(*census));

	for (size_t i = 0; i < schedule->count; i++) {
		size_t from = schedule->matches[i].a - FIRST_RANK;
		size_t to = schedule->matches[i].b - FIRST_RANK;

		assert_true(from < count && to < count && from != to);
		if (schedule->matches[i].round != step)
			continue;
		assert_false(census->has_flow[from][to]);
		census->has_flow[from][to] = true;
		census->sends[from]++;
		census->receives[to]++;
	}
	return census;
}

static void for_each_size(enum pattern_kind kind, void (*check)(const struct schedule *, size_t))
{
	for (size_t i = 0; i < 2 * COUNT_OF(sizes); i++) {
		struct pattern pattern = pattern_of(kind, sizes[i / 2], i % 2 * 5);
		struct schedule schedule;

		pattern_make(&schedule, &pattern);
		assert_int_equal(schedule.rounds, pattern_steps(&pattern));
		check(&schedule, pattern.count);
		schedule_close(&schedule);
	}
}

static void check_bisection(const struct schedule *schedule, size_t count)
{
	size_t flows[MOST] = { 0 };

	for (size_t step = 0; step < schedule->rounds; step++) {
		struct census *census = count_flows(schedule, step, count);

		for (size_t i = 0; i < count; i++) {
			assert_int_equal(census->sends[i], i < count / 2);
			assert_in_range(census->receives[i], 0, i >= count / 2);
			flows[i] += census->sends[i] + census->receives[i];
		}
		free(census);
	}
	for (size_t i = 0; i < count; i++)
		assert_true(flows[i]);
}

static void test_a_bisection_crosses_the_middle_and_leaves_no_node_out(void **state)
{
	(void)state;
	for_each_size(PATTERN_BISECTION, check_bisection);
}

static void check_ring(const struct schedule *schedule, size_t count)
{
	struct census *census = count_flows(schedule, 0, count);

	assert_int_equal(schedule->count, count);
	for (size_t i = 0; i < count; i++)
		assert_true(census->has_flow[i][(i + 1) % count]);
	free(census);
}

static void test_in_a_ring_each_node_sends_to_the_next(void **state)
{
	(void)state;
	for_each_size(PATTERN_RING, check_ring);
}

static void check_incast(const struct schedule *schedule, size_t count)
{
	size_t received[MOST] = { 0 }, partners = MIN(count - 1, 16);

	assert_int_equal(schedule->rounds, count);
	assert_int_equal(schedule->count, count * partners);
	for (size_t step = 0; step < count; step++) {
		struct census *census = count_flows(schedule, step, count);
		size_t target = schedule->matches[step * partners].b - FIRST_RANK;

		assert_int_equal(census->receives[target], partners);
		assert_int_equal(received[target]++, 0);
		free(census);
	}
}

static void test_in_an_incast_each_node_in_turn_receives_from_all_or_from_16(void **state)
{
	(void)state;
	for_each_size(PATTERN_INCAST, check_incast);
}

static void check_alltoall(const struct schedule *schedule, size_t count)
{
	struct census *census = count_flows(schedule, 0, count);

	for (size_t i = 0; i < count; i++) {
		assert_int_equal(census->sends[i], MIN(count - 1, 16));
		assert_int_equal(census->receives[i], MIN(count - 1, 16));
	}
	free(census);
}

static void test_in_an_alltoall_every_node_has_as_many_flows_as_any_other(void **state)
{
	(void)state;
	for_each_size(PATTERN_ALLTOALL, check_alltoall);
}

static size_t count_common_flows(uint64_t seed, uint64_t other_seed)
{
	struct pattern patterns[] = { pattern_of(PATTERN_ALLTOALL, MOST, seed),
				      pattern_of(PATTERN_ALLTOALL, MOST, other_seed) };
	struct schedule first, second;
	size_t common = 0;

	pattern_make(&first, &patterns[0]);
	pattern_make(&second, &patterns[1]);

	struct census *census = count_flows(&first, 0, MOST);

	for (size_t i = 0; i < second.count; i++)
		common += census->has_flow[second.matches[i].a - FIRST_RANK]
					  [second.matches[i].b - FIRST_RANK];
	free(census);
	schedule_close(&first);
	schedule_close(&second);
	return common;
}

static void test_the_seed_alone_chooses_a_sample(void **state)
{
	(void)state;
	assert_int_equal(count_common_flows(3, 3), MOST * 16);
	assert_in_range(count_common_flows(3, 4), 0, MOST * 2);
}

static void check_turn(const struct pattern *pattern, size_t turn, bool *has_measured)
{
	size_t count = pattern->count, idle = 0;
	struct schedule pairs, load;

	load_make(&pairs, &load, pattern, turn);
	assert_in_range(2 * pairs.count, 2, count / 5 + 2);

	struct census *measuring = count_flows(&pairs, 0, count);
	struct census *loading = count_flows(&load, 0, count);

	for (size_t i = 0; i < count; i++) {
		size_t in_pairs = measuring->sends[i] + measuring->receives[i];
		bool loads = loading->sends[i] || loading->receives[i];

		assert_in_range(in_pairs + loads, 0, 1);
		has_measured[i] |= in_pairs;
		idle += !in_pairs && !loads;
	}
	assert_in_range(idle, 0,
			pattern->kind == PATTERN_INCAST ? 16 : pattern->kind == PATTERN_BISECTION);
	assert_true(load.count);
	free(measuring);
	free(loading);
	schedule_close(&pairs);
	schedule_close(&load);
}

static void test_under_load_a_fifth_measure_at_a_time_and_each_in_some_turn(void **state)
{
	(void)state;
	for (enum pattern_kind kind = PATTERN_BISECTION; kind <= PATTERN_ALLTOALL; kind++) {
		for (size_t i = 0; i < COUNT_OF(sizes); i++) {
			struct pattern pattern = pattern_of(kind, sizes[i], 1);
			bool has_measured[MOST] = { 0 };

			if (sizes[i] < load_least_nodes(kind))
				continue;
			for (size_t turn = 0; turn < load_turns(sizes[i]); turn++)
				check_turn(&pattern, turn, has_measured);
			for (size_t node = 0; node < sizes[i]; node++)
				assert_true(has_measured[node]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_bisection_crosses_the_middle_and_leaves_no_node_out),
		cmocka_unit_test(test_in_a_ring_each_node_sends_to_the_next),
		cmocka_unit_test(test_in_an_incast_each_node_in_turn_receives_from_all_or_from_16),
		cmocka_unit_test(test_in_an_alltoall_every_node_has_as_many_flows_as_any_other),
		cmocka_unit_test(test_the_seed_alone_chooses_a_sample),
		cmocka_unit_test(test_under_load_a_fifth_measure_at_a_time_and_each_in_some_turn),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
