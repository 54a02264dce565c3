#include "judge/streaks.h"

#include <stdlib.h>

/* Each streak has a place in `all`, and each end of each observation the place of its streak. */
struct streak_table {
	LIST(struct streak) all;
	size_t (*of_observation)[2];
	size_t *of_node;
};

static void extend(struct streak_table *table, const struct observation *observation, int end)
{
	size_t *place = &table->of_node[observation->ends[end]];
	struct streak *streak = &table->all.each[*place];
	uint32_t partner = observation->ends[!end];

	if (observation->health > HEALTH_GOOD) {
		bool is_new = !streak->partners || streak->partner != partner;

		streak->partners += is_new;
		streak->partners_down +=
			observation->health == HEALTH_DOWN && (is_new || !streak->partners_down);
		streak->partner = partner;
	} else if (observation->health == HEALTH_GOOD && streak->partners) {
		*place = table->all.count;
		LIST_ADD(table->all)->partners = 0;
	}
}

/* Pairs that share an uplink are slow together, so slow ones say nothing about an outage. */
static unsigned longer_of(const struct streak *a, const struct streak *b, enum health health)
{
	uint32_t of_a = health == HEALTH_DOWN ? a->partners_down : a->partners;
	uint32_t of_b = health == HEALTH_DOWN ? b->partners_down : b->partners;

	return (of_a >= of_b ? AT_A : 0) | (of_b >= of_a ? AT_B : 0);
}

static unsigned find_fault(const struct observation *observation, const struct streak *a,
			   const struct streak *b)
{
	unsigned longer = longer_of(a, b, observation->health);

	if (observation->suspected == AT_A || observation->suspected == AT_B)
		return observation->suspected;
	if (observation->suspected || observation->is_confirmed ||
	    observation->health == HEALTH_DOWN)
		return longer;
	return longer &
	       ((a->charged == HEALTH_SLOW ? AT_A : 0) | (b->charged == HEALTH_SLOW ? AT_B : 0));
}

static void charge(struct observation *observation, struct streak *const streaks[2])
{
	observation->at_fault = find_fault(observation, streaks[0], streaks[1]);
	for (int end = 0; end < 2; end++) {
		struct streak *streak = streaks[end];

		if (!(observation->at_fault >> end & 1))
			continue;
		observation->since_s[end] = streak->charged == observation->health
						    ? streak->until_s
						    : observation->from_s;
		streak->charged = observation->health;
		streak->until_s = observation->to_s;
	}
}

void streaks_attribute(struct observation *observations, size_t count, struct streak *streaks,
		       size_t nodes)
{
	struct streak_table table = { .of_observation = allocate(count, sizeof(size_t[2])),
				      .of_node = allocate(nodes, sizeof(size_t)) };

	LIST_OPEN(table.all);
	for (size_t node = 0; node < nodes; node++) {
		table.of_node[node] = node;
		*LIST_ADD(table.all) = streaks[node];
	}
	for (size_t i = 0; i < count; i++) {
		for (int end = 0; end < 2; end++) {
			extend(&table, &observations[i], end);
			table.of_observation[i][end] = table.of_node[observations[i].ends[end]];
		}
	}
	for (size_t i = 0; i < count; i++)
		if (observations[i].health > HEALTH_GOOD)
			charge(&observations[i],
			       (struct streak *[]){ &table.all.each[table.of_observation[i][0]],
						    &table.all.each[table.of_observation[i][1]] });
	for (size_t node = 0; node < nodes; node++)
		streaks[node] = table.all.each[table.of_node[node]];
	free(table.all.each);
	free(table.of_observation);
	free(table.of_node);
}
