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
 * Make `merged`, which is new. If a run failed, it is that run. If there are fewer than `wanted`,
 * it has their figures, but fails with the status of `why_fewer`.
 */
void repeats_merge(struct result *merged, const struct results *runs, size_t wanted,
		   const struct error *why_fewer);
