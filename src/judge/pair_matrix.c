#include "judge/pair_matrix.h"

#include <stdlib.h>
#include <string.h>

#include "plan/schedule.h"

enum { FIRST_CAPACITY = 64 };

/* The slot that holds the pair, or the empty one where it belongs. */
static uint32_t *slot_of(const struct logbook *logbook, uint32_t a, uint32_t b)
{
	uint64_t key = (uint64_t)MIN(a, b) << 32 | MAX(a, b);

	for (uint64_t at = random_next(&key);; at++) {
		uint32_t *slot = &logbook->slots[at & (2 * logbook->capacity - 1)];

		if (*slot == NO_PAIR ||
		    (logbook->pairs[*slot].a == MIN(a, b) && logbook->pairs[*slot].b == MAX(a, b)))
			return slot;
	}
}

static uint32_t *no_pairs(size_t count)
{
	uint32_t *indexes = malloc(count * sizeof(*indexes));

	return indexes ? memset(indexes, 0xff, count * sizeof(*indexes)) : NULL;
}

static int grow(struct logbook *logbook, size_t capacity)
{
	struct pair *pairs = reallocarray(logbook->pairs, capacity, sizeof(*pairs));
	struct figure *figures = reallocarray(logbook->figures, capacity,
					      logbook->probe_count * WAYS * sizeof(*figures));

	logbook->pairs = pairs ? pairs : logbook->pairs;
	logbook->figures = figures ? figures : logbook->figures;

	uint32_t *slots = pairs && figures ? no_pairs(2 * capacity) : NULL;

	if (!slots)
		return -1;
	free(logbook->slots);
	logbook->slots = slots;
	logbook->capacity = capacity;
	for (uint32_t i = 0; i < logbook->count; i++)
		*slot_of(logbook, pairs[i].a, pairs[i].b) = i;
	return 0;
}

int logbook_open(struct logbook *logbook, size_t nodes, size_t probe_count)
{
	*logbook = (struct logbook){
		.nodes = nodes,
		.probe_count = probe_count,
		.probes = calloc(probe_count, sizeof(struct probe)),
		.is_out = calloc(nodes, sizeof(bool)),
		.first = no_pairs(nodes),
	};
	return logbook->probes && logbook->is_out && logbook->first ? grow(logbook, FIRST_CAPACITY)
								    : -1;
}

void logbook_close(struct logbook *logbook)
{
	free(logbook->probes);
	free(logbook->is_out);
	free(logbook->pairs);
	free(logbook->figures);
	free(logbook->first);
	free(logbook->slots);
	*logbook = (struct logbook){ 0 };
}

uint32_t logbook_find(const struct logbook *logbook, uint32_t a, uint32_t b)
{
	return *slot_of(logbook, a, b);
}

uint32_t logbook_enter(struct logbook *logbook, uint32_t a, uint32_t b)
{
	uint32_t index = logbook_find(logbook, a, b), low = MIN(a, b), high = MAX(a, b);

	if (index != NO_PAIR)
		return index;
	if (logbook->count == logbook->capacity && grow(logbook, 2 * logbook->capacity))
		return NO_PAIR;
	index = (uint32_t)logbook->count++;
	*slot_of(logbook, a, b) = index;
	logbook->pairs[index] = (struct pair){
		low, high, { logbook->first[low], logbook->first[high] }, .share = 1
	};
	logbook->first[low] = logbook->first[high] = index;
	memset(logbook_figure(logbook, index, 0, FORTH), 0,
	       logbook->probe_count * WAYS * sizeof(struct figure));
	return index;
}
