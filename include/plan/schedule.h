/* Which nodes are paired, and in which round. Pure: the same input gives the same schedule. */
#pragma once

#include "spec/fleet.h"

enum { ALL_PAIRS_UP_TO = 256, DEFAULT_PARTNERS = 8 };

struct match {
	uint32_t a, b;
	uint32_t round;
};

/* Matches in the order of their rounds. No node is in a round twice. */
struct schedule {
	struct match *matches;
	size_t count, rounds;
};

struct pairing {
	enum pairing_kind kind;
	size_t nodes;	 /* two or more */
	size_t partners; /* at least this many each, under PAIRING_RANDOM */
	uint64_t seed;
	size_t concurrency;	      /* the most matches in a round, or 0 for any number */
	const uint32_t *order;	      /* the nodes leaf by leaf, or NULL if there is no topology */
	const struct schedule *given; /* the pairs, under PAIRING_GIVEN */
};

void schedule_make(struct schedule *schedule, const struct pairing *pairing);

/* Gather pairs, to be packed later. */
void schedule_add(struct schedule *schedule, uint32_t a, uint32_t b);
void schedule_drop_repeats(struct schedule *schedule);

/* Give rounds to the matches that are there, whatever they had. */
void schedule_pack(struct schedule *schedule, size_t nodes, size_t concurrency);

/* What schedule_make would give, without the matches. */
struct schedule schedule_size(const struct pairing *pairing);

void schedule_close(struct schedule *schedule);

/* The next number of a seeded sequence (SplitMix64). */
uint64_t random_next(uint64_t *state);

/* The numbers below `count`: in order, or shuffled if there is a `state`. Free them. */
uint32_t *random_sequence(size_t count, uint64_t *state);
