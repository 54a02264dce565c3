/* The timeline against the plain list of the periods that went into it. */
#include "result/timeline.h"

#include <stdlib.h>

#include "base/json.h"
#include "unit.h"

enum { SIZE = 1000 };

static void add_period(struct result *result, double seconds, double messages, double latency_us)
{
	double from = result->timeline.count
			      ? result->timeline.each[result->timeline.count - 1].whole.to_seconds
			      : 0;
	struct part period;

	record_init(&part_record, &period);
	period.from_seconds = from;
	period.to_seconds = from + seconds;
	period.figures.total = (struct traffic){ messages, seconds, SIZE * messages / seconds,
						 messages / seconds, messages / 8 };
	period.figures.latency_us.mean = latency_us;
	timeline_add(result, &period);
}

static void assert_close(double found, double expected)
{
	if (!(fabs(found - expected) <= 1e-9 * expected))
		fail_msg("%.12g is not %.12g", found, expected);
}

struct period {
	double seconds, messages;
};

static void check_row(const struct timeline_row *row, const struct period *periods)
{
	double seconds = 0, messages = 0, worst = INFINITY, best = 0;

	for (const struct period *each = periods; each < periods + (size_t)row->periods; each++) {
		seconds += each->seconds;
		messages += each->messages;
		worst = fmin(worst, each->messages / each->seconds);
		best = fmax(best, each->messages / each->seconds);
	}
	assert_close(row->whole.to_seconds - row->whole.from_seconds, seconds);
	assert_close(row->whole.figures.total.iterations, messages);
	assert_close(row->whole.figures.total.lost, messages / 8);
	assert_close(row->whole.figures.total.bytes_per_s, SIZE * messages / seconds);
	assert_close(row->worst.figures.total.messages_per_s, worst);
	assert_close(row->best.figures.total.messages_per_s, best);
}

TEST(each_row_has_the_mean_the_worst_and_the_best_of_its_periods)
{
	static const size_t counts[] = { 1, 1000, 1001, 2000, 2001, 9999 };
	uint64_t seed = 1;

	for (const size_t *count = counts; count < counts + COUNT_OF(counts); count++) {
		struct period *periods = allocate(*count, sizeof(*periods)), *next = periods;
		struct result result;

		record_init(&result_record, &result);
		for (struct period *each = periods; each < periods + *count; each++) {
			each->seconds = (double)(1 + random_next(&seed) % 4);
			each->messages = (double)(random_next(&seed) % 500);
			add_period(&result, each->seconds, each->messages, ABSENT);
		}
		assert_in_range(result.timeline.count, MIN(*count, 500), 1000);
		list_for_each(row, result.timeline) {
			check_row(row, next);
			next += (size_t)row->periods;
		}
		assert_ptr_equal(next, periods + *count);
		assert_int_equal(result.intervals.count, MIN(*count, 1000));
		result_clear(&result);
		free(periods);
	}
}

TEST(a_dip_in_the_first_hour_is_in_the_saved_timeline_after_a_night)
{
	struct result result;

	record_init(&result_record, &result);
	for (int second = 0; second < 12 * 3600; second++)
		add_period(&result, 1, second == 1234 ? 7 : 100, ABSENT);

	json_t *json = record_to_json(&result_record, &result);
	const json_t *row = json_array_get(json_at(json, "timeline"), 1234 / 64);

	assert_int_equal(json_count_at(row, "periods"), 64);
	assert_close(json_number_at(row, "bytes_per_s"), SIZE * (63 * 100 + 7) / 64.0);
	assert_close(json_number_at(row, "worst.from_seconds"), 1234);
	assert_close(json_number_at(row, "worst.bytes_per_s"), SIZE * 7);
	json_decref(json);
	result_clear(&result);
}

TEST(a_merged_latency_is_the_mean_of_all_round_trips)
{
	struct result result;

	record_init(&result_record, &result);
	for (int i = 0; i < 1001; i++)
		add_period(&result, 1, i % 2 ? 10 : 30, i % 2 ? 6 : 2);
	assert_close(result.timeline.each->mean_latency_us, (10 * 6 + 30 * 2) / 40.0);
	assert_close(result.timeline.each->worst.figures.latency_us.mean, 6);
	assert_close(result.timeline.each->best.figures.latency_us.mean, 2);
	result_clear(&result);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_row_has_the_mean_the_worst_and_the_best_of_its_periods),
		cmocka_unit_test(a_dip_in_the_first_hour_is_in_the_saved_timeline_after_a_night),
		cmocka_unit_test(a_merged_latency_is_the_mean_of_all_round_trips),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
