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
	uint32_t *indexes = malloc(count * sizeof(*indexes));

	return indexes ? memset(indexes, 0xff, count * sizeof(*indexes)) : NULL;
}

static int grow(struct pair_matrix *matrix, size_t capacity)
{
	struct pair *pairs = reallocarray(matrix->pairs, capacity, sizeof(*pairs));
	struct figure *figures = reallocarray(matrix->figures, capacity,
					      matrix->case_count * WAYS * sizeof(*figures));

	matrix->pairs = pairs ? pairs : matrix->pairs;
	matrix->figures = figures ? figures : matrix->figures;

	uint32_t *slots = pairs && figures ? no_pairs(2 * capacity) : NULL;

	if (!slots)
		return -1;
	free(matrix->slots);
	matrix->slots = slots;
	matrix->capacity = capacity;
	for (uint32_t i = 0; i < matrix->count; i++)
		*slot_of(matrix, pairs[i].a, pairs[i].b) = i;
	return 0;
}

int matrix_open(struct pair_matrix *matrix, size_t nodes, size_t case_count)
{
	*matrix = (struct pair_matrix){
		.nodes = nodes,
		.case_count = case_count,
		.cases = calloc(case_count, sizeof(struct case_stats)),
		.is_out = calloc(nodes, sizeof(bool)),
		.first = no_pairs(nodes),
	};
	return matrix->cases && matrix->is_out && matrix->first ? grow(matrix, FIRST_CAPACITY) : -1;
}

void matrix_close(struct pair_matrix *matrix)
{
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
	if (matrix->count == matrix->capacity && grow(matrix, 2 * matrix->capacity))
		return NO_PAIR;
	index = (uint32_t)matrix->count++;
	*slot_of(matrix, a, b) = index;
	matrix->pairs[index] =
		(struct pair){ low, high, { matrix->first[low], matrix->first[high] }, .share = 1 };
	matrix->first[low] = matrix->first[high] = index;
	memset(matrix_figure(matrix, index, 0, FORTH), 0,
	       matrix->case_count * WAYS * sizeof(struct figure));
	return index;
}
