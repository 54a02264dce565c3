/*
 * Every sample in fixed memory: 128 linear buckets for each power of two, so a percentile
 * is within 0.4% of the true one. The count, sum, minimum and maximum are exact.
 */
#pragma once

#include "base/util.h"

enum {
	HISTOGRAM_PRECISION = 7,
	HISTOGRAM_BUCKETS = (64 - HISTOGRAM_PRECISION + 1) << HISTOGRAM_PRECISION,
};

/* All zeros is an empty histogram. */
struct histogram {
	uint64_t count;
	uint64_t sum;
	uint64_t max;
	uint64_t min_inverted; /* ~min, so that zero means "none yet" */
	__uint128_t sum_of_squares;
	uint64_t buckets[HISTOGRAM_BUCKETS];
};

ALWAYS_INLINE void histogram_record(struct histogram *histogram, uint64_t value)
{
	unsigned top_bit = 63 ^ (unsigned)__builtin_clzll(value | 1U << HISTOGRAM_PRECISION);
	uint64_t shift = top_bit - HISTOGRAM_PRECISION;

	histogram->buckets[(shift << HISTOGRAM_PRECISION) + (value >> shift)]++;
	histogram->sum += value;
	histogram->sum_of_squares += (__uint128_t)value * value;
	if (unlikely(value > histogram->max))
		histogram->max = value;
	if (unlikely(~value > histogram->min_inverted))
		histogram->min_inverted = ~value;
	histogram->count++;
}

void histogram_merge(struct histogram *into, const struct histogram *from);

/* Leave only what came after `earlier`, a copy of it. The extremes become approximate. */
void histogram_subtract(struct histogram *histogram, const struct histogram *earlier);

/* These need at least one sample. */
uint64_t histogram_min(const struct histogram *histogram);
double histogram_mean(const struct histogram *histogram);
double histogram_stdev(const struct histogram *histogram);

/* The smallest sample that `percent` of them do not exceed (the nearest rank). */
double histogram_percentile(const struct histogram *histogram, double percent);
