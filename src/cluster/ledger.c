#include "cluster/ledger.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/schedule.h"

enum { FIRST_CAPACITY = 64 };

/* The slot that holds the pair, or the empty one where it belongs. */
static uint32_t *slot_of(const struct ledger *ledger, uint32_t a, uint32_t b)
{
	uint64_t key = (uint64_t)MIN(a, b) << 32 | MAX(a, b);

	for (uint64_t at = random_next(&key);; at++) {
		uint32_t *slot = &ledger->slots[at & (2 * ledger->capacity - 1)];

		if (*slot == NO_PAIR ||
		    (ledger->pairs[*slot].a == MIN(a, b) && ledger->pairs[*slot].b == MAX(a, b)))
			return slot;
	}
}

static uint32_t *no_pairs(size_t count)
{
	uint32_t *indexes = malloc(count * sizeof(*indexes));

	return indexes ? memset(indexes, 0xff, count * sizeof(*indexes)) : NULL;
}

static int grow(struct ledger *ledger, size_t capacity)
{
	struct pair *pairs = reallocarray(ledger->pairs, capacity, sizeof(*pairs));
	struct figure *figures = reallocarray(ledger->figures, capacity,
					      ledger->probe_count * WAYS * sizeof(*figures));

	ledger->pairs = pairs ? pairs : ledger->pairs;
	ledger->figures = figures ? figures : ledger->figures;

	uint32_t *slots = pairs && figures ? no_pairs(2 * capacity) : NULL;

	if (!slots)
		return -1;
	free(ledger->slots);
	ledger->slots = slots;
	ledger->capacity = capacity;
	for (uint32_t i = 0; i < ledger->count; i++)
		*slot_of(ledger, pairs[i].a, pairs[i].b) = i;
	return 0;
}

int ledger_open(struct ledger *ledger, size_t nodes, size_t probe_count)
{
	*ledger = (struct ledger){
		.nodes = nodes,
		.probe_count = probe_count,
		.probes = calloc(probe_count, sizeof(struct probe)),
		.is_out = calloc(nodes, sizeof(bool)),
		.first = no_pairs(nodes),
	};
	return ledger->probes && ledger->is_out && ledger->first ? grow(ledger, FIRST_CAPACITY)
								 : -1;
}

void ledger_close(struct ledger *ledger)
{
	free(ledger->probes);
	free(ledger->is_out);
	free(ledger->pairs);
	free(ledger->figures);
	free(ledger->first);
	free(ledger->slots);
	*ledger = (struct ledger){ 0 };
}

uint32_t ledger_find(const struct ledger *ledger, uint32_t a, uint32_t b)
{
	return *slot_of(ledger, a, b);
}

uint32_t ledger_enter(struct ledger *ledger, uint32_t a, uint32_t b)
{
	uint32_t index = ledger_find(ledger, a, b), low = MIN(a, b), high = MAX(a, b);

	if (index != NO_PAIR)
		return index;
	if (ledger->count == ledger->capacity && grow(ledger, 2 * ledger->capacity))
		return NO_PAIR;
	index = (uint32_t)ledger->count++;
	*slot_of(ledger, a, b) = index;
	ledger->pairs[index] = (struct pair){
		low, high, { ledger->first[low], ledger->first[high] }, .lowest_share = 1
	};
	ledger->first[low] = ledger->first[high] = index;
	memset(ledger_figure(ledger, index, 0, FORTH), 0,
	       ledger->probe_count * WAYS * sizeof(struct figure));
	return index;
}
