/* The hash table of flows, against a plain matrix. */
#include "judge/flow_map.h"

#include "unit.h"

enum { NODES_MAX = 80 };

/* The nodes are `stride` apart, so that large numbers and equal low bits are tried too. */
static void assert_holds(const struct flow_map *map, uint32_t expected[][NODES_MAX], uint32_t nodes,
			 uint32_t stride)
{
	size_t count = 0;

	for (uint32_t from = 0; from < nodes; from++) {
		for (uint32_t to = 0; to < nodes; to++) {
			struct flow flow = { from * stride, to * stride };

			assert_int_equal(flow_map_get(map, flow), expected[from][to]);
			count += expected[from][to] != NOBODY;
		}
	}
	assert_int_equal(map->count, count);
}

TEST(each_flow_has_the_last_value_put_for_its_direction_and_the_others_have_none)
{
	static uint32_t expected[NODES_MAX][NODES_MAX];
	struct flow_map map = { 0 };

	for (uint64_t first_seed = 0; first_seed < 100; first_seed++) {
		uint64_t seed = first_seed;
		uint32_t nodes = 2 + (uint32_t)(random_next(&seed) % (NODES_MAX - 1));
		uint32_t stride = 1U << random_next(&seed) % 25;

		memset(expected, 0xff, sizeof(expected)); /* which makes each NOBODY */
		assert_holds(&map, expected, nodes, stride);
		for (uint64_t puts = 1; puts <= 4096; puts++) {
			uint32_t from = (uint32_t)(random_next(&seed) % nodes);
			uint32_t to =
				(uint32_t)(from + 1 + random_next(&seed) % (nodes - 1)) % nodes;

			expected[from][to] = (uint32_t)random_magnitude(&seed, 31);
			flow_map_put(&map, (struct flow){ from * stride, to * stride },
				     expected[from][to]);
			if (!(puts & (puts - 1)))
				assert_holds(&map, expected, nodes, stride);
		}
		flow_map_free(&map); /* and the next seed finds it empty */
	}
}

TEST(both_directions_between_two_nodes_are_one_pair)
{
	for (uint64_t seed = 0, i = 0; i < 1000; i++) {
		const struct flow flow = { (uint32_t)random_magnitude(&seed, 32),
					   (uint32_t)random_magnitude(&seed, 32) };
		const struct flow pairs[] = { flow_pair(flow), flow_pair(flow_turned(flow)) };

		for (size_t way = 0; way < COUNT_OF(pairs); way++) {
			assert_int_equal(pairs[way].from, MIN(flow.from, flow.to));
			assert_int_equal(pairs[way].to, MAX(flow.from, flow.to));
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			each_flow_has_the_last_value_put_for_its_direction_and_the_others_have_none),
		cmocka_unit_test(both_directions_between_two_nodes_are_one_pair),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
