/* Several runs of one test, made into one result: the median of each figure, and the spread. */
#pragma once

#include "result/result.h"

/* The runs of each test and size, in the order of their first. All zeros is none. */
struct rounds {
	struct results *each;
	size_t count;
};

void rounds_add(struct rounds *rounds, const struct result *result);
void rounds_free(struct rounds *rounds);

/*
 * Make `merged`, which is new. If fewer than `wanted` runs are whole, it has the figures of those,
 * but fails: as the run that broke off did, or else with `why_fewer`. If none is whole, or data was
 * corrupted, it is the run that broke off.
 */
void repeats_merge(struct result *merged, const struct results *runs, size_t wanted,
		   const struct error *why_fewer);
