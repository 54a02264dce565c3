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

uint32_t *random_sequence(size_t count, uint64_t *state)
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

static struct schedule size_by_rule(const struct pairing *pairing)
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

static uint32_t node_at(const struct pairing *pairing, size_t place)
{
	return pairing->order ? pairing->order[place] : (uint32_t)place;
}

static void move_to(uint32_t *pivots, size_t place, size_t pivot)
{
	size_t at = 0;

	while (pivots[at] != pivot)
		at++;
	pivots[at] = pivots[place];
	pivots[place] = (uint32_t)pivot;
}

/*
 * Random partners are hardly ever on one leaf, and only those tell a switch from its uplinks. So
 * the circle is laid out for the first round to cross the top, and the second to stay in the
 * leaves.
 *
 * The path 0, 1, -1, 2, -2 ... round the circle takes its steps from two rounds in turn. Along it
 * go couples of neighbours on a leaf, drawn from the two halves of the fleet in turn.
 */
static void lay_out_by_leaf(const struct pairing *pairing, uint32_t *order, uint32_t *pivots,
			    uint64_t *state)
{
	size_t nodes = pairing->nodes, places = circle_places(nodes), odd = nodes % 2;
	size_t couples = nodes / 2, lower = couples - couples / 2;
	uint32_t *halves[] = { random_sequence(lower, state),
			       random_sequence(couples - lower, state) };

	if (odd)
		order[0] = node_at(pairing, nodes - 1);
	for (size_t i = 0; i < 2 * couples; i++) {
		size_t half = i / 2 % 2, couple = half * lower + halves[half][i / 4];
		size_t step =
			i + 2 * odd; /* the first is the place outside an even fleet's circle */
		size_t place = !step ? places : step % 2 ? (places - step / 2) % places : step / 2;

		order[place] = node_at(pairing, 2 * couple + i % 2);
	}
	move_to(pivots, 0, (places + 1) / 2);
	move_to(pivots, 1, 0);
	free(halves[0]);
	free(halves[1]);
}

static void make_round_robin(struct schedule *schedule, const struct pairing *pairing)
{
	uint64_t seed = pairing->seed, *state = pairing->kind == PAIRING_RANDOM ? &seed : NULL;
	uint32_t *order = random_sequence(pairing->nodes, state);
	uint32_t *pivots = random_sequence(circle_places(pairing->nodes), state);

	if (pairing->order && pairing->nodes > 2)
		lay_out_by_leaf(pairing, order, pivots, state);
	for (size_t round = 0; round < count_rounds(pairing); round++)
		add_round(schedule, order, pairing->nodes, pivots[round], round);
	free(order);
	free(pivots);
}

/* An odd fleet's last node has a round of its own afterwards, so that it too is tested. */
static void make_bisection(struct schedule *schedule, const struct pairing *pairing)
{
	size_t half = pairing->nodes / 2;

	for (size_t place = 0; place < half; place++)
		add(schedule, node_at(pairing, place), node_at(pairing, place + half), 0);
	if (pairing->nodes % 2)
		add(schedule, node_at(pairing, 0), node_at(pairing, 2 * half), 1);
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
	*schedule = (struct schedule){ 0 };
	if (pairing->kind == PAIRING_GIVEN) {
		for (size_t i = 0; i < pairing->given->count; i++)
			schedule_add(schedule, pairing->given->matches[i].a,
				     pairing->given->matches[i].b);
		schedule_pack(schedule, pairing->nodes, pairing->concurrency);
		return;
	}
	schedule->matches = allocate(size_by_rule(pairing).count, sizeof(struct match));
	(pairing->kind == PAIRING_BISECTION ? make_bisection : make_round_robin)(schedule, pairing);
	narrow(schedule, pairing->concurrency);
}

struct schedule schedule_size(const struct pairing *pairing)
{
	struct schedule schedule;

	if (pairing->kind != PAIRING_GIVEN)
		return size_by_rule(pairing);
	schedule_make(&schedule, pairing);
	free(schedule.matches);
	schedule.matches = NULL;
	return schedule;
}

void schedule_add(struct schedule *schedule, uint32_t a, uint32_t b)
{
	schedule->matches =
		list_make_room(schedule->matches, schedule->count, sizeof(struct match));
	add(schedule, a, b, 0);
}

static int compare_matches(const void *left, const void *right)
{
	const struct match *a = left, *b = right;

	if (a->round != b->round)
		return (int)a->round - (int)b->round;
	return a->a != b->a ? (int)a->a - (int)b->a : (int)a->b - (int)b->b;
}

static void sort(struct schedule *schedule)
{
	if (schedule->count)
		qsort(schedule->matches, schedule->count, sizeof(struct match), compare_matches);
}

void schedule_drop_repeats(struct schedule *schedule)
{
	size_t kept = 0;

	sort(schedule);
	for (size_t i = 0; i < schedule->count; i++)
		if (!kept || compare_matches(&schedule->matches[kept - 1], &schedule->matches[i]))
			schedule->matches[kept++] = schedule->matches[i];
	schedule->count = kept;
}

/* A node is free from `first` on, but in the rounds of `taken`, whose lowest bit is for `first`. */
struct free_rounds {
	uint32_t first;
	uint64_t taken;
};

static bool is_free(const struct free_rounds *rounds, uint32_t round)
{
	return round - rounds->first >= 64 || !(rounds->taken >> (round - rounds->first) & 1);
}

/* Free rounds that lie too far back are given up. */
static void take_round(struct free_rounds *rounds, uint32_t round)
{
	for (; round - rounds->first >= 64; rounds->first++)
		rounds->taken >>= 1;
	rounds->taken |= UINT64_C(1) << (round - rounds->first);
}

/* Each match goes in the first round in which both its ends are free. */
void schedule_pack(struct schedule *schedule, size_t nodes, size_t concurrency)
{
	struct free_rounds *rounds = allocate(nodes, sizeof(*rounds));

	for (size_t i = 0; i < schedule->count; i++) {
		struct match *match = &schedule->matches[i];
		struct free_rounds *a = &rounds[match->a], *b = &rounds[match->b];

		match->round = MAX(a->first, b->first);
		while (!is_free(a, match->round) || !is_free(b, match->round))
			match->round++;
		take_round(a, match->round);
		take_round(b, match->round);
	}
	free(rounds);
	sort(schedule);
	narrow(schedule, concurrency);
}

void schedule_close(struct schedule *schedule)
{
	free(schedule->matches);
	*schedule = (struct schedule){ 0 };
}
