#include "judge/pair_matrix.h"

#include <stdlib.h>
#include <string.h>

#include "plan/schedule.h"

enum { FIRST_CAPACITY = 64 };

/* The slot that holds the pair, or the empty one where it belongs. */
static uint32_t *slot_of(const struct pair_matrix *matrix, uint32_t a, uint32_t b)
{
	uint64_t key = (uint64_t)MIN(a, b) << 32 | MAX(a, b);

	for (uint64_t at = random_next(&key);; at++) {
		uint32_t *slot = &matrix->slots[at & (2 * matrix->capacity - 1)];

		if (*slot == NO_PAIR ||
		    (matrix->pairs[*slot].a == MIN(a, b) && matrix->pairs[*slot].b == MAX(a, b)))
			return slot;
	}
}

static uint32_t *no_pairs(size_t count)
{
	return memset(allocate(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static void rehash(struct pair_matrix *matrix, size_t capacity)
{
	free(matrix->slots);
	matrix->slots = no_pairs(2 * capacity);
	matrix->capacity = capacity;
	for (uint32_t i = 0; i < matrix->count; i++)
		*slot_of(matrix, matrix->pairs[i].a, matrix->pairs[i].b) = i;
}

void matrix_open(struct pair_matrix *matrix, size_t nodes, size_t case_count)
{
	static const struct placement no_topology;

	*matrix = (struct pair_matrix){
		.nodes = nodes,
		.case_count = case_count,
		.cases = allocate(case_count, sizeof(struct case_stats)),
		.is_out = allocate(nodes, sizeof(bool)),
		.placement = &no_topology,
		.first = no_pairs(nodes),
	};
	rehash(matrix, FIRST_CAPACITY);
}

void matrix_close(struct pair_matrix *matrix)
{
	list_for_each(contention, matrix->contentions)
		free(contention->is_member);
	free(matrix->contentions.each);
	free(matrix->cases);
	free(matrix->is_out);
	free(matrix->pairs);
	free(matrix->figures);
	free(matrix->first);
	free(matrix->slots);
	*matrix = (struct pair_matrix){ 0 };
}

uint32_t matrix_find(const struct pair_matrix *matrix, uint32_t a, uint32_t b)
{
	return *slot_of(matrix, a, b);
}

uint32_t matrix_add(struct pair_matrix *matrix, uint32_t a, uint32_t b)
{
	uint32_t index = matrix_find(matrix, a, b), low = MIN(a, b), high = MAX(a, b);

	if (index != NO_PAIR)
		return index;
	if (matrix->count == matrix->capacity)
		rehash(matrix, 2 * matrix->capacity);
	matrix->pairs = list_make_room(matrix->pairs, matrix->count, sizeof(struct pair));
	matrix->figures = list_make_room(matrix->figures, matrix->count,
					 matrix->case_count * WAYS * sizeof(struct figure));
	index = (uint32_t)matrix->count++;
	*slot_of(matrix, a, b) = index;
	matrix->pairs[index] =
		(struct pair){ low, high, { matrix->first[low], matrix->first[high] }, .share = 1 };
	matrix->first[low] = matrix->first[high] = index;
	return index;
}
