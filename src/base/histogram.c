#include "base/histogram.h"

#include <math.h>

/* The value that stands for a bucket's samples. */
static double bucket_value(const struct histogram *histogram, size_t bucket)
{
	size_t shift = MAX(bucket >> HISTOGRAM_PRECISION, 1) - 1;
	uint64_t lowest = (bucket - (shift << HISTOGRAM_PRECISION)) << shift;
	uint64_t middle = lowest + (UINT64_C(1) << shift) / 2;

	return (double)CLAMP(middle, histogram_min(histogram), histogram->max);
}

void histogram_merge(struct histogram *into, const struct histogram *from)
{
	into->count += from->count;
	into->sum += from->sum;
	into->sum_of_squares += from->sum_of_squares;
	into->max = MAX(into->max, from->max);
	into->min_inverted = MAX(into->min_inverted, from->min_inverted);
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		into->buckets[i] += from->buckets[i];
}

void histogram_subtract(struct histogram *histogram, const struct histogram *earlier)
{
	uint64_t least = UINT64_MAX, most = 0;

	histogram->count = 0;
	histogram->sum -= earlier->sum;
	histogram->sum_of_squares -= earlier->sum_of_squares;
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		histogram->buckets[i] -= earlier->buckets[i];
		if (!histogram->buckets[i])
			continue;
		histogram->count += histogram->buckets[i];
		most = (uint64_t)bucket_value(histogram, i);
		least = MIN(least, most);
	}
	histogram->max = most;
	histogram->min_inverted = ~least;
}

uint64_t histogram_min(const struct histogram *histogram)
{
	return ~histogram->min_inverted;
}

double histogram_mean(const struct histogram *histogram)
{
	return (double)histogram->sum / (double)histogram->count;
}

double histogram_stdev(const struct histogram *histogram)
{
	/* In integers, since the two terms can be huge and nearly equal. */
	__uint128_t squared_sum = (__uint128_t)histogram->sum * histogram->sum / histogram->count;

	if (histogram->sum_of_squares <= squared_sum)
		return 0;
	return sqrt((double)(histogram->sum_of_squares - squared_sum) / (double)histogram->count);
}

double histogram_percentile(const struct histogram *histogram, double percent)
{
	double rank = ceil(percent / 100 * (double)histogram->count - 1e-6);
	uint64_t seen = 0;

	if (rank <= 1)
		return (double)histogram_min(histogram);
	for (size_t i = 0; i < HISTOGRAM_BUCKETS && rank < (double)histogram->count; i++) {
		seen += histogram->buckets[i];
		if ((double)seen >= rank)
			return bucket_value(histogram, i);
	}
	return (double)histogram->max;
}
