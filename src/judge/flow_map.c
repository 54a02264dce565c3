#include "judge/flow_map.h"

#include <stdlib.h>

#include "base/list.h"
#include "plan/schedule.h"

enum { FIRST_CAPACITY = 64 };

/* No node sends to itself, so all zeros is an empty slot. */
struct flow_slot {
	struct flow flow;
	uint32_t value;
};

static bool is_empty(const struct flow_slot *slot)
{
	return slot->flow.from == slot->flow.to;
}

/* Returns the slot that holds the flow, or the empty one where it belongs. */
static struct flow_slot *slot_of(const struct flow_map *map, struct flow flow)
{
	uint64_t key = (uint64_t)flow.from << 32 | flow.to;

	for (uint64_t at = random_next(&key);; at++) {
		struct flow_slot *slot = &map->slots[at & (map->capacity - 1)];

		if (is_empty(slot) || (slot->flow.from == flow.from && slot->flow.to == flow.to))
			return slot;
	}
}

uint32_t flow_map_get(const struct flow_map *map, struct flow flow)
{
	const struct flow_slot *slot = map->count ? slot_of(map, flow) : NULL;

	return slot && !is_empty(slot) ? slot->value : NOBODY;
}

static void grow(struct flow_map *map)
{
	const struct flow_map old = *map;

	map->capacity = MAX(2 * old.capacity, FIRST_CAPACITY);
	map->slots = allocate(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (!is_empty(&old.slots[i]))
			*slot_of(map, old.slots[i].flow) = old.slots[i];
	free(old.slots);
}

void flow_map_put(struct flow_map *map, struct flow flow, uint32_t value)
{
	if (2 * map->count >= map->capacity)
		grow(map);

	struct flow_slot *slot = slot_of(map, flow);

	map->count += is_empty(slot);
	*slot = (struct flow_slot){ flow, value };
}

void flow_map_free(struct flow_map *map)
{
	free(map->slots);
	*map = (struct flow_map){ 0 };
}
