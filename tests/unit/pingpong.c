/* The latency loops over a reliable provider. */
#include "loops.h"

enum { ROUND_TRIP_NS = 2 * DELAY_NS, POLLING_NS = 6 * POLL_NS };

static const struct script orderly;

static struct outcome ping(struct script script, enum op op, const char *more)
{
	return loops_run(script, "lat --op %s -S 8 %s", op_names[op], more);
}

TEST(each_round_trip_is_timed_once_and_takes_what_the_link_does)
{
	static const char *const variants[] = { "-I 50", "-I 50 --inject-limit 0",
						"-I 50 --verify" };

	for (enum op op = OP_SEND; op_names[op]; op++) {
		for (size_t i = 0; i < COUNT_OF(variants); i++) {
			struct outcome outcome = ping(orderly, op, variants[i]);

			assert_carried(outcome, 50);
			assert_count(outcome, server.traffic.arrived, op_fetches(op) ? 0 : 50);
			assert_count(outcome, round_trips->count, 50);
			assert_true(histogram_min(outcome.round_trips) >= ROUND_TRIP_NS);
			assert_true(outcome.round_trips->max <= ROUND_TRIP_NS + POLLING_NS);
		}
	}
}

TEST(round_trips_back_to_back_add_up_to_the_whole_time)
{
	uint64_t seed = 1;

	for (int i = 0; i < 200; i++) {
		struct script script = i < 2 ? orderly : random_script(&seed);

		script.real_time = true;

		struct outcome outcome = ping(script, i % 2 ? OP_SEND : OP_TAGGED, "-I 20");

		assert_carried(outcome, 20);
		assert_count(outcome, round_trips->count, 20);
		assert_count(outcome, round_trips->sum, span_ns(&outcome.client.reading));
	}
}

TEST(a_timed_test_ends_with_the_round_trip_that_crosses_its_deadline)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = ping(orderly, op, "--duration 1ms");

		assert_carried(outcome, outcome.round_trips->count);
		assert_in_range(span_ns(&outcome.client.reading), NS_PER_MS,
				NS_PER_MS + ROUND_TRIP_NS + POLLING_NS);
	}
}

TEST(a_warm_up_is_part_of_the_run_and_none_of_its_round_trips_is_counted)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome =
			ping((struct script){ .fault = FAULT_DELAY, .fault_at = 7 }, op,
			     "-I 20 --warmup 7");

		assert_carried(outcome, 20);
		assert_count(outcome, client.traffic.posted, 27);
		assert_count(outcome, round_trips->count, 20);
		assert_true(outcome.round_trips->max <= ROUND_TRIP_NS + POLLING_NS);
		assert_in_range(outcome.client.reading.warmup_ns, LATE_NS, LATE_NS + NS_PER_MS);
	}
}

TEST(a_screen_takes_3_ms_on_a_short_link_and_more_only_for_64_round_trips)
{
	struct script script = { .is_screen = true };
	struct outcome outcome = ping(script, OP_SEND, "");

	assert_in_range(outcome.client.reading.warmup_ns + span_ns(&outcome.client.reading),
			3 * NS_PER_MS, 3 * NS_PER_MS + 3 * ROUND_TRIP_NS);
	script.more_delay_ns = 100 * NS_PER_US;
	outcome = ping(script, OP_SEND, "");
	assert_carried(outcome, 64);
	script.more_delay_ns = 15 * NS_PER_MS;
	outcome = ping(script, OP_SEND, "");
	assert_carried(outcome, 4); /* the fourth crosses 100 ms */
}

TEST(a_gap_is_kept_and_is_not_timed)
{
	static const char *const variants[] = { "-I 10 --gap 100us",
						"-I 10 --gap 100us --wait block" };

	for (size_t i = 0; i < COUNT_OF(variants); i++) {
		struct outcome outcome = ping(orderly, OP_SEND, variants[i]);

		assert_carried(outcome, 10);
		assert_true(outcome.round_trips->max <= ROUND_TRIP_NS + POLLING_NS);
		assert_in_range(span_ns(&outcome.client.reading) - outcome.round_trips->sum,
				900 * NS_PER_US, 901 * NS_PER_US);
	}
}

/* The second ping is due after 1 ms, and cannot start before the first ends after 10 ms. */
TEST(a_paced_ping_that_starts_late_is_timed_from_when_it_was_due)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome =
			ping((struct script){ .fault = FAULT_DELAY, .fault_at = 1 }, op,
			     "-I 2 --rate 1000msg/s");
		uint64_t second = outcome.round_trips->sum - (LATE_NS + ROUND_TRIP_NS);
		uint64_t halved = op_fetches(op) ? second : second / 2;

		assert_carried(outcome, 2);
		assert_in_range(halved, 9 * NS_PER_MS, 9 * NS_PER_MS + 3 * ROUND_TRIP_NS);
	}
}

/* The marker that is polled for is one byte, so it comes round again. */
TEST(polling_memory_takes_no_old_write_for_a_new_one)
{
	struct outcome outcome = ping(orderly, OP_WRITE, "-I 600 --poll-memory --verify");

	assert_carried(outcome, 600);
	assert_true(histogram_min(outcome.round_trips) >= ROUND_TRIP_NS);
}

TEST(a_ping_that_is_not_answered_is_not_counted)
{
	static const enum fault faults[] = { FAULT_STOP, FAULT_STALL, FAULT_POST,
					     FAULT_COMPLETION };
	static const char *const causes[] = { "", "", "reset by peer", "timed out" };

	for (enum op op = OP_SEND; op_names[op]; op++) {
		for (size_t i = 0; i < 2 * COUNT_OF(faults); i++) {
			const struct script script = { .real_time = i % 2,
						       .fault = faults[i / 2],
						       .fault_at = 8 };
			struct outcome outcome = ping(script, op, "-I 20");

			assert_count(outcome, client.err.status, *causes[i / 2] ? STATUS_ERROR : 0);
			assert_contains(outcome.client.err.text, causes[i / 2]);
			assert_count(outcome, client.reading.confirmed, 7);
			assert_count(outcome, round_trips->count, 7);
		}
	}
}

TEST(verify_names_the_ping_that_was_corrupted)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome =
			ping((struct script){ .fault = FAULT_CORRUPT, .fault_at = 8 }, op,
			     "-I 20 --verify");
		const struct error *err =
			op_fetches(op) ? &outcome.client.err : &outcome.server.err;

		assert_int_equal(err->status, STATUS_CORRUPT);
		assert_contains(err->text, op_is_atomic(op) ? "atomic 8 " : " 8, byte 7 ");
		assert_count(outcome, client.reading.confirmed, 7);
	}
}

TEST(every_round_trip_is_counted_once_whatever_the_provider_does)
{
	static const unsigned sizes[] = { 1, 2, 3, 8, 100 };
	uint64_t seed = 1;

	for (int i = 0; i < 1000; i++) {
		struct script script = random_script(&seed);
		enum op op = random_next(&seed) % (OP_CSWAP + 1);
		const char *const features[] = {
			"",
			"--verify",
			"--wait block",
			"--gap 5us",
			"--rate 20000msg/s",
			op_is_atomic(op) ? "" : "--footprint 64k",
			op == OP_WRITE ? "--poll-memory" : "",
		};
		const char *feature = features[random_next(&seed) % COUNT_OF(features)];
		unsigned size = op_is_atomic(op) ? 8 : sizes[random_next(&seed) % COUNT_OF(sizes)];
		unsigned count = 1 + random_next(&seed) % 12;
		struct outcome outcome =
			loops_run(script, "lat --op %s -S %u -I %u --warmup 30us %s", op_names[op],
				  size, count, feature);

		assert_carried(outcome, count);
		assert_count(outcome, round_trips->count, count);
		assert_true(histogram_min(outcome.round_trips) >= ROUND_TRIP_NS);
		assert_count(outcome, server.counter,
			     op_is_atomic(op) ? outcome.client.traffic.posted : 0);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_round_trip_is_timed_once_and_takes_what_the_link_does),
		cmocka_unit_test(round_trips_back_to_back_add_up_to_the_whole_time),
		cmocka_unit_test(a_timed_test_ends_with_the_round_trip_that_crosses_its_deadline),
		cmocka_unit_test(
			a_warm_up_is_part_of_the_run_and_none_of_its_round_trips_is_counted),
		cmocka_unit_test(
			a_screen_takes_3_ms_on_a_short_link_and_more_only_for_64_round_trips),
		cmocka_unit_test(a_gap_is_kept_and_is_not_timed),
		cmocka_unit_test(a_paced_ping_that_starts_late_is_timed_from_when_it_was_due),
		cmocka_unit_test(polling_memory_takes_no_old_write_for_a_new_one),
		cmocka_unit_test(a_ping_that_is_not_answered_is_not_counted),
		cmocka_unit_test(verify_names_the_ping_that_was_corrupted),
		cmocka_unit_test(every_round_trip_is_counted_once_whatever_the_provider_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
