#include "plan/schedule.h"

#include <stdlib.h>

#include "base/list.h"

uint64_t random_next(uint64_t *state)
{
	uint64_t bits = *state += UINT64_C(0x9e3779b97f4a7c15);

	bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
	bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
	return bits ^ bits >> 31;
}

/* The numbers below `count`: in order, or shuffled if there is a `state`. */
static uint32_t *sequence(size_t count, uint64_t *state)
{
	uint32_t *numbers = allocate(count, sizeof(*numbers));

	for (size_t i = 0; i < count; i++) {
		size_t place = state ? random_next(state) % (i + 1) : i;

		numbers[i] = numbers[place];
		numbers[place] = (uint32_t)i;
	}
	return numbers;
}

/* The circle has an odd number of places. An even fleet's last node is paired with the pivot. */
static size_t circle_places(size_t nodes)
{
	return (nodes - 1) | 1;
}

/* In an odd fleet one node is idle in each round, and one more round makes that up. */
static size_t count_rounds(const struct pairing *pairing)
{
	size_t all = circle_places(pairing->nodes), odd = pairing->nodes % 2;

	if (pairing->kind == PAIRING_BISECTION)
		return 1;
	return pairing->kind == PAIRING_ALL ? all : MIN(pairing->partners + odd, all);
}

struct schedule schedule_size(const struct pairing *pairing)
{
	size_t each = pairing->nodes / 2, rounds = count_rounds(pairing);
	size_t width = pairing->concurrency ? pairing->concurrency : each;
	size_t extra = pairing->kind == PAIRING_BISECTION && pairing->nodes % 2;

	return (struct schedule){ .count = rounds * each + extra,
				  .rounds = rounds * (round_up(each, width) / width) + extra };
}

static void add(struct schedule *schedule, uint32_t a, uint32_t b, size_t round)
{
	schedule->matches[schedule->count++] =
		(struct match){ MIN(a, b), MAX(a, b), (uint32_t)round };
}

/* A round of the circle method: pair the places that are equally far from `pivot`. */
static void add_round(struct schedule *schedule, const uint32_t *order, size_t nodes, size_t pivot,
		      size_t round)
{
	size_t places = circle_places(nodes);

	if (places < nodes)
		add(schedule, order[pivot], order[places], round);
	for (size_t step = 1; step <= places / 2; step++)
		add(schedule, order[(pivot + step) % places],
		    order[(pivot + places - step) % places], round);
}

static void make_round_robin(struct schedule *schedule, const struct pairing *pairing)
{
	uint64_t seed = pairing->seed, *state = pairing->kind == PAIRING_RANDOM ? &seed : NULL;
	uint32_t *order = sequence(pairing->nodes, state);
	uint32_t *pivots = sequence(circle_places(pairing->nodes), state);

	for (size_t round = 0; round < count_rounds(pairing); round++)
		add_round(schedule, order, pairing->nodes, pivots[round], round);
	free(order);
	free(pivots);
}

/* An odd fleet's last node has a round of its own afterwards, so that it too is tested. */
static void make_bisection(struct schedule *schedule, size_t nodes)
{
	uint32_t half = (uint32_t)(nodes / 2);

	for (uint32_t node = 0; node < half; node++)
		add(schedule, node, node + half, 0);
	if (nodes % 2)
		add(schedule, 0, 2 * half, 1);
}

/* Number the rounds from 0, and split those that are too wide. */
static void narrow(struct schedule *schedule, size_t concurrency)
{
	uint32_t wide_round = 0;
	size_t width = 0;

	schedule->rounds = 0;
	for (size_t i = 0; i < schedule->count; i++, width++) {
		struct match *match = &schedule->matches[i];

		if (!i || match->round != wide_round || width == concurrency) {
			schedule->rounds++;
			width = 0;
		}
		wide_round = match->round;
		match->round = (uint32_t)schedule->rounds - 1;
	}
}

void schedule_make(struct schedule *schedule, const struct pairing *pairing)
{
	*schedule = (struct schedule){ .matches = allocate(schedule_size(pairing).count,
							   sizeof(struct match)) };
	if (pairing->kind == PAIRING_BISECTION)
		make_bisection(schedule, pairing->nodes);
	else
		make_round_robin(schedule, pairing);
	narrow(schedule, pairing->concurrency);
}

static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	return a->round != b->round ? (int)a->round - (int)b->round : (int)a->a - (int)b->a;
}

void schedule_pack(struct schedule *schedule, size_t nodes, size_t concurrency)
{
	uint32_t *free_from = allocate(nodes, sizeof(*free_from));

	for (size_t i = 0; i < schedule->count; i++) {
		struct match *match = &schedule->matches[i];

		match->round = MAX(free_from[match->a], free_from[match->b]);
		free_from[match->a] = free_from[match->b] = match->round + 1;
	}
	free(free_from);
	if (schedule->count)
		qsort(schedule->matches, schedule->count, sizeof(struct match), compare_matches);
	narrow(schedule, concurrency);
}

void schedule_close(struct schedule *schedule)
{
	free(schedule->matches);
	*schedule = (struct schedule){ 0 };
}
