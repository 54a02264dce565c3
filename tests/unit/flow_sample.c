/* From counts and times whose figures are known to a result's figures. */
#include "result/flow_sample.h"

#include "unit.h"

static struct flow_sample sample(uint64_t start_s, uint64_t last_s, uint64_t confirmed)
{
	return (struct flow_sample){ start_s * NS_PER_S, last_s * NS_PER_S, .sent = confirmed,
				     .confirmed = confirmed };
}

TEST(lanes_span_from_the_first_start_to_the_last_end_in_any_order)
{
	const struct flow_sample lanes[] = { sample(1, 4, 10), sample(2, 9, 20), sample(3, 5, 30) };

	for (size_t first = 0; first < COUNT_OF(lanes); first++) {
		struct flow_sample total = { 0 }, expected = sample(1, 9, 60);

		for (size_t i = 0; i < COUNT_OF(lanes); i++)
			flow_sample_add(&total, &lanes[(first + i) % COUNT_OF(lanes)]);
		assert_memory_equal(&total, &expected, sizeof(total));
	}
}

TEST(each_direction_has_the_rate_of_its_own_sender)
{
	const struct flow_sample sent[ENDS] = {
		[CLIENT] = sample(1, 3, 100), [SERVER] = sample(7, 11, 40)
	};
	struct figures figures;

	figures_set_traffic(&figures, &(struct spec){ .test = TEST_BW, .bidirectional = true }, 8,
			    sent);
	assert_true(figures.forward.bytes_per_s == 400);
	assert_true(figures.reverse.bytes_per_s == 80);
	assert_true(figures.total.bytes_per_s == 480);
}

TEST(each_percentile_is_of_its_own_share_of_the_round_trips)
{
	static const struct {
		uint64_t count, us;
	} round_trips[] = { { 1, 2 }, { 7000, 20 }, { 2950, 200 }, { 45, 2000 }, { 4, 20000 } };
	static struct histogram histogram;
	const struct clock nanoseconds = { .ns_per_tick_q32 = UINT64_C(1) << 32 };

	for (size_t i = 0; i < COUNT_OF(round_trips); i++)
		for (uint64_t n = 0; n < round_trips[i].count; n++)
			histogram_record(&histogram, 1000 * round_trips[i].us);

	struct latency latency = latency_of(&(struct spec){ .test = TEST_LAT, .op = OP_SEND },
					    &histogram, &nanoseconds);
	const double found[] = { latency.min, latency.p50, latency.p99, latency.p99_9,
				 latency.max };

	for (size_t i = 0; i < COUNT_OF(found); i++)
		assert_true(fabs(2 * found[i] / (double)round_trips[i].us - 1) < 0.01);
}

/*
 * A flow from 1 s to 31 s that has a message confirmed each `gap_ms`, except while it is blocked.
 */
static double stall_of(uint64_t gap_ms, uint64_t from_ms, uint64_t for_ms, uint64_t sample_ms)
{
	struct flow_sample reading = { NS_PER_S, NS_PER_S, .sent = 1 };
	struct stall_watch watch = { .bunch = 2 };

	for (uint64_t now_ms = 1000, moving_ms = 0; now_ms <= 31000; now_ms++) {
		if ((now_ms <= from_ms || now_ms > from_ms + for_ms) && ++moving_ms % gap_ms == 0) {
			reading.confirmed = reading.sent++;
			reading.last_ns = now_ms * NS_PER_MS;
		}
		if (now_ms % sample_ms == 0)
			stall_watch_add(&watch, &reading, now_ms * NS_PER_MS);
	}
	return stall_watch_longest_seconds(&watch);
}

TEST(a_block_of_over_a_second_is_a_stall_wherever_it_falls_between_readings)
{
	for (uint64_t from_ms = 5000; from_ms < 5100; from_ms++) {
		assert_in_range(1000 * stall_of(1, from_ms, 1002, 100), 1000, 1102);
		assert_in_range(1000 * stall_of(1, from_ms, 3500, 250), 3450, 3700);
	}
	assert_in_range(1000 * stall_of(1, 0, 3000, 100), 2000, 2100);
	assert_in_range(1000 * stall_of(1, 29000, 5000, 100), 1990, 2000);
}

TEST(a_block_of_under_0_8_s_is_no_stall_however_rare_the_readings_are)
{
	for (uint64_t sample_ms = 50; sample_ms < 5000; sample_ms += 137)
		for (uint64_t from_ms = 5000; from_ms < 6000; from_ms += 93)
			assert_true(stall_of(1, from_ms, 798, sample_ms) < STALL_SECONDS);
}

TEST(a_steady_flow_has_no_stall_however_slow_it_is)
{
	for (uint64_t gap_ms = 1; gap_ms < 10000; gap_ms *= 3)
		assert_true(stall_of(gap_ms, 0, 0, 250) == 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lanes_span_from_the_first_start_to_the_last_end_in_any_order),
		cmocka_unit_test(each_direction_has_the_rate_of_its_own_sender),
		cmocka_unit_test(each_percentile_is_of_its_own_share_of_the_round_trips),
		cmocka_unit_test(
			a_block_of_over_a_second_is_a_stall_wherever_it_falls_between_readings),
		cmocka_unit_test(a_block_of_under_0_8_s_is_no_stall_however_rare_the_readings_are),
		cmocka_unit_test(a_steady_flow_has_no_stall_however_slow_it_is),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
