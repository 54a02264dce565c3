#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/histogram.h"

enum { SAMPLES = 10000 };

static struct histogram whole, first, second;
static uint64_t samples[SAMPLES];

static int ascending(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) -
	       (*(const uint64_t *)a < *(const uint64_t *)b);
}

static void fill(uint64_t seed, unsigned bits)
{
	whole = first = second = (struct histogram){ 0 };
	for (size_t i = 0; i < SAMPLES; i++) {
		samples[i] = random_magnitude(&seed, bits);
		histogram_record(&whole, samples[i]);
		histogram_record(i < SAMPLES / 3 ? &first : &second, samples[i]);
	}
	qsort(samples, SAMPLES, sizeof(*samples), ascending);
}

TEST(percentiles_are_within_half_a_percent_of_a_sorted_array_s)
{
	for (unsigned bits = 4; bits <= 44; bits += 4) {
		fill(bits, bits);
		for (size_t rank = 1; rank <= SAMPLES; rank += rank < 9950 ? 37 : 1) {
			double found = histogram_percentile(&whole, 100.0 * (double)rank / SAMPLES);
			double truth = (double)samples[rank - 1];

			assert_true(fabs(found - truth) <= 0.005 * truth);
		}
	}
}

TEST(extremes_mean_and_deviation_are_exact)
{
	double sum = 0, squares = 0;

	fill(7, 30);
	for (size_t i = 0; i < SAMPLES; i++)
		sum += (double)samples[i];
	for (size_t i = 0; i < SAMPLES; i++)
		squares += pow((double)samples[i] - sum / SAMPLES, 2);
	assert_int_equal(histogram_min(&whole), samples[0]);
	assert_int_equal(whole.max, samples[SAMPLES - 1]);
	assert_true(histogram_mean(&whole) == sum / SAMPLES);
	assert_true(fabs(histogram_stdev(&whole) / sqrt(squares / SAMPLES) - 1) < 1e-9);
}

TEST(one_value_is_every_percentile)
{
	whole = (struct histogram){ 0 };
	for (int i = 0; i < 3; i++)
		histogram_record(&whole, 1000003);
	assert_true(histogram_percentile(&whole, 50) == 1000003 && histogram_stdev(&whole) == 0);
}

TEST(merging_two_parts_gives_the_whole)
{
	fill(8, 40);
	histogram_merge(&first, &second);
	assert_memory_equal(&first, &whole, sizeof(whole));
}

TEST(subtracting_the_earlier_part_leaves_the_later)
{
	fill(9, 40);
	histogram_subtract(&whole, &first);
	assert_memory_equal(whole.buckets, second.buckets, sizeof(whole.buckets));
	assert_true(histogram_mean(&whole) == histogram_mean(&second));
	assert_true(fabs((double)whole.max / (double)second.max - 1) < 0.005);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(percentiles_are_within_half_a_percent_of_a_sorted_array_s),
		cmocka_unit_test(extremes_mean_and_deviation_are_exact),
		cmocka_unit_test(one_value_is_every_percentile),
		cmocka_unit_test(merging_two_parts_gives_the_whole),
		cmocka_unit_test(subtracting_the_earlier_part_leaves_the_later),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
