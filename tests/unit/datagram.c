/* The latency and bandwidth loops over a provider that loses and repeats messages. */
#include "loops.h"

static const char *const commands[] = { "lat -S 100", "bw -S 100 --window 16" };

static struct script with_fault(enum fault fault, uint64_t at)
{
	return (struct script){ .datagrams = true, .fault = fault, .fault_at = at };
}

TEST(nothing_is_lost_on_a_good_link)
{
	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome outcome =
			loops_run(with_fault(FAULT_NONE, 0), "%s -I 203", commands[test]);

		assert_carried(outcome, 203);
		assert_count(outcome, client.traffic.most_in_flight, test == TEST_BW ? 16 : 1);
		assert_count(outcome, round_trips->count, test == TEST_BW ? 0 : 203);
	}
}

TEST(one_lost_datagram_is_one_loss_wherever_it_is)
{
	static const uint64_t places[] = { 1, 16, 17, 50 };

	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		for (size_t i = 0; i < COUNT_OF(places); i++) {
			struct outcome outcome = loops_run(with_fault(FAULT_DROP, places[i]),
							   "%s -I 50", commands[test]);

			assert_count(outcome, client.reading.sent, 50);
			assert_count(outcome, client.reading.lost, 1);
			assert_count(outcome, round_trips->count, test == TEST_BW ? 0 : 49);
		}
	}
}

TEST(a_repeated_datagram_is_counted_once)
{
	const struct script twice = { .datagrams = true, .repeat_percent = 100 };

	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome outcome =
			loops_run(twice, "%s -I 50 --receive-depth 64 --verify", commands[test]);

		assert_carried(outcome, 50);
		assert_count(outcome, server.traffic.posted, test == TEST_BW ? 0 : 50);
	}
}

TEST(a_slow_link_is_not_taken_for_a_lossy_one)
{
	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome outcome =
			loops_run(with_fault(FAULT_DELAY, 48), "%s -I 50", commands[test]);

		assert_carried(outcome, 50);
	}
}

/* Whether or not a credit for the last ones crosses the first query on its way. */
TEST(a_datagram_that_was_overtaken_by_the_last_probe_is_not_lost)
{
	for (uint64_t count = 45; count <= 52; count++) {
		struct script script = with_fault(FAULT_DELAY, count - 1);

		script.reorders_transfers = true;

		struct outcome outcome =
			loops_run(script, "%s -I %" PRIu64, commands[TEST_BW], count);

		assert_carried(outcome, count);
	}
}

TEST(a_provider_that_is_busy_loses_nothing)
{
	const struct script busy = { .datagrams = true, .busy_percent = 50 };

	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome outcome = loops_run(busy, "%s -I 50", commands[test]);

		assert_carried(outcome, 50);
	}
}

TEST(a_late_answer_is_timed_from_its_own_ping)
{
	struct outcome outcome = loops_run(with_fault(FAULT_DELAY, 5), "lat -S 100 -I 20");

	assert_carried(outcome, 20);
	assert_in_range(outcome.round_trips->max, LATE_NS + 2 * DELAY_NS, LATE_NS + 4 * DELAY_NS);
	assert_in_range(histogram_min(outcome.round_trips), 2 * DELAY_NS, 3 * DELAY_NS);
}

/* Patience starts at 2 ms and doubles, and the link is dead for 20 ms. */
TEST(a_dead_link_is_not_flooded)
{
	struct outcome stream =
		loops_run(with_fault(FAULT_STALL, 41), "%s -I 200", commands[TEST_BW]);
	struct outcome pings =
		loops_run(with_fault(FAULT_STALL, 41), "%s -I 200", commands[TEST_LAT]);

	assert_count(stream, client.reading.confirmed, 40);
	assert_count(stream, client.traffic.posted, 40 + 16);
	assert_count(stream, client.traffic.control_messages, 1 + 3);
	assert_count(pings, client.reading.confirmed, 40);
	assert_count(pings, client.reading.lost, 3);
}

TEST(a_stop_takes_nothing_in_flight_for_lost)
{
	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome outcome =
			loops_run(with_fault(FAULT_STOP, 40), "%s -I 200", commands[test]);

		assert_count(outcome, client.err.status, 0);
		assert_in_range(outcome.client.reading.confirmed, 40 - 16, 39);
		assert_count(outcome, client.reading.lost, 0);
	}
}

TEST(an_error_is_not_taken_for_a_loss)
{
	for (enum test_kind test = TEST_LAT; test <= TEST_BW; test++) {
		struct outcome refused =
			loops_run(with_fault(FAULT_POST, 40), "%s -I 200", commands[test]);
		struct outcome failed =
			loops_run(with_fault(FAULT_COMPLETION, 40), "%s -I 200", commands[test]);
		struct outcome corrupted = loops_run(with_fault(FAULT_CORRUPT, 40),
						     "%s -I 200 --verify", commands[test]);

		assert_contains(refused.client.err.text, "Connection reset by peer");
		assert_contains(failed.client.err.text, "Connection timed out");
		assert_contains(corrupted.server.err.text, "in message 40, byte 99 ");
	}
}

TEST(the_loss_that_is_reported_is_the_loss_that_happened)
{
	static const unsigned sizes[] = { 1, 2, 8, 40, 100 };
	uint64_t seed = 1, lost = 0;

	for (int i = 0; i < 150; i++) {
		struct script script = random_script(&seed);
		enum test_kind test = random_next(&seed) % 2;
		unsigned size = sizes[random_next(&seed) % COUNT_OF(sizes)];
		unsigned count = 1 + random_next(&seed) % (test == TEST_BW ? 400 : 20);
		struct text window =
			text_format("--window %u", 8 + (unsigned)random_magnitude(&seed, 6));

		script.datagrams = true;
		script.needs_prefix = random_next(&seed) % 2;
		script.loss_percent = random_next(&seed) % 3 ? 0 : 5;
		script.repeat_percent = random_next(&seed) % 2 ? 0 : 10;

		struct outcome outcome = loops_run(
			script, "%s -S %u -I %u --warmup 30us %s %s", test_names[test], size, count,
			test == TEST_BW ? window.s : "", random_next(&seed) % 2 ? "--verify" : "");

		assert_no_error(outcome);
		assert_count(outcome, client.traffic.posted, count);
		assert_count(outcome, client.reading.sent, count);
		assert_count(outcome, client.reading.lost,
			     outcome.client.traffic.lost + outcome.server.traffic.lost);
		lost += outcome.client.reading.lost;
	}
	assert_true(lost > 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(nothing_is_lost_on_a_good_link),
		cmocka_unit_test(one_lost_datagram_is_one_loss_wherever_it_is),
		cmocka_unit_test(a_repeated_datagram_is_counted_once),
		cmocka_unit_test(a_slow_link_is_not_taken_for_a_lossy_one),
		cmocka_unit_test(a_datagram_that_was_overtaken_by_the_last_probe_is_not_lost),
		cmocka_unit_test(a_provider_that_is_busy_loses_nothing),
		cmocka_unit_test(a_late_answer_is_timed_from_its_own_ping),
		cmocka_unit_test(a_dead_link_is_not_flooded),
		cmocka_unit_test(a_stop_takes_nothing_in_flight_for_lost),
		cmocka_unit_test(an_error_is_not_taken_for_a_loss),
		cmocka_unit_test(the_loss_that_is_reported_is_the_loss_that_happened),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
