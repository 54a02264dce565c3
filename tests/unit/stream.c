/* The bandwidth loop over a reliable provider. */
#include "loops.h"

static const struct script orderly;

static const char *size_for(enum op op, const char *size)
{
	return op_is_atomic(op) ? "8" : size;
}

static struct outcome stream(struct script script, enum op op, const char *more)
{
	return loops_run(script, "bw --op %s -S %s --window 16 %s", op_names[op],
			 size_for(op, "100"), more);
}

TEST(the_window_is_filled_and_each_message_is_counted_once)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(orderly, op, "-I 203");

		assert_carried(outcome, 203);
		assert_count(outcome, client.traffic.most_in_flight, 16);
		assert_count(outcome, server.traffic.posted, 0);
		assert_count(outcome, server.counter, op_is_atomic(op) ? 203 : 0);
	}
}

TEST(the_clock_runs_until_the_last_message_has_arrived)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(
			(struct script){ .fault = FAULT_DELAY, .fault_at = 50 }, op, "-I 50");

		assert_carried(outcome, 50);
		assert_in_range(outcome.client.reading.last_ns -
					outcome.client.traffic.last_arrival_ns,
				0, 2 * DELAY_NS);
		assert_in_range(span_ns(&outcome.client.reading), LATE_NS, LATE_NS + 20 * DELAY_NS);
	}
}

TEST(a_credit_confirms_a_quarter_of_the_window)
{
	/* One says that the receiver is ready, and the last is for the 3 that are left over. */
	assert_int_equal(stream(orderly, OP_SEND, "-I 203").server.traffic.control_messages, 52);
	assert_int_equal(stream(orderly, OP_READ, "-I 203").server.traffic.control_messages, 1);
}

TEST(only_ordered_writes_share_a_proof_of_delivery)
{
	const struct script unordered = { .reorders_transfers = true };

	assert_int_equal(stream(orderly, OP_WRITE, "-I 203").client.traffic.delivery_complete, 51);
	assert_int_equal(stream(unordered, OP_WRITE, "-I 203").client.traffic.delivery_complete,
			 203);
}

TEST(the_receiver_counts_each_arrival_and_notes_when_the_last_came)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(
			(struct script){ .fault = FAULT_DELAY, .fault_at = 50 }, op, "-I 50");
		const struct flow_sample *seen = &outcome.server.reading;

		assert_count(outcome, server.reading.arrived, op_is_seen(op) ? 50 : 0);
		if (!op_is_seen(op))
			continue;
		assert_in_range(seen->arrived_ns - outcome.client.traffic.last_arrival_ns, 0,
				DELAY_NS / 2);
		assert_in_range(outcome.client.reading.start_ns - seen->ready_ns, 0, 2 * DELAY_NS);
	}
}

TEST(writes_are_confirmed_more_often_only_where_a_period_needs_it)
{
	const char *const command = "bw --op write -S 400 --window 16 -I 400 --interval 10ms";
	struct outcome quick = loops_run(orderly, "%s", command);
	struct outcome slow =
		loops_run((struct script){ .fault = FAULT_DELAY, .fault_at = 200 }, "%s", command);

	assert_count(quick, client.traffic.delivery_complete, 400 / 4);
	assert_true(slow.client.traffic.delivery_complete > 400 / 4);
}

TEST(a_timed_stream_of_writes_ends_wherever_its_fences_fall)
{
	/* At the deadline it has sent four whole credits, and the last 20 have no fence. */
	struct outcome outcome =
		loops_run((struct script){ .fault = FAULT_DELAY, .fault_at = 1 },
			  "bw --op write -S 400 --window 180 -D 1ms --interval 10ms");

	assert_carried(outcome, 225);
}

TEST(messages_are_injected_up_to_the_limit)
{
	const char *const command = "bw -I 10 -S";

	assert_int_equal(loops_run(orderly, "%s %d", command, INJECT_BYTES).client.traffic.injected,
			 10);
	assert_int_equal(
		loops_run(orderly, "%s %d", command, INJECT_BYTES + 1).client.traffic.injected, 0);
	assert_int_equal(
		loops_run(orderly, "%s 8 --inject-limit 0", command).client.traffic.injected, 0);
}

TEST(a_batch_is_closed_even_when_it_is_short)
{
	struct outcome outcome = stream(orderly, OP_SEND, "-I 202 --batch 4");

	assert_carried(outcome, 202);
	assert_count(outcome, client.traffic.with_more, 50 * 3 + 1);
}

TEST(only_every_nth_send_asks_for_a_completion)
{
	struct outcome outcome = stream(orderly, OP_SEND, "-I 203 --signal-every 8");

	assert_carried(outcome, 203);
	assert_count(outcome, client.traffic.signalled, 25);
}

TEST(a_timed_stream_drains_its_window_after_the_deadline)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(orderly, op, "--duration 1ms");

		assert_carried(outcome, outcome.client.traffic.posted);
		assert_in_range(span_ns(&outcome.client.reading), NS_PER_MS,
				NS_PER_MS + 6 * DELAY_NS);
	}
}

static struct outcome fitted(struct script script, enum op op, const char *more)
{
	script.first_window = 1;

	struct outcome outcome =
		loops_run(script, "bw --op %s -S %s %s", op_names[op], size_for(op, "100"), more);

	assert_carried(outcome, outcome.client.reading.confirmed);
	return outcome;
}

static void assert_pace(const struct outcome *outcome, uint64_t ns_per_message, double tolerance)
{
	const struct flow_sample *reading = &outcome->client.reading;
	double ratio = (double)(reading->confirmed * ns_per_message) / (double)span_ns(reading);

	if (fabs(ratio - 1) > tolerance)
		fail_msg("%s: it read %.3f of the link's rate", outcome->title, ratio);
}

static uint64_t whole_ns(const struct outcome *outcome)
{
	return outcome->client.reading.warmup_ns + span_ns(&outcome->client.reading);
}

/* The default window would take this link 128 ms to drain. */
TEST(a_slow_link_ends_its_warm_up_and_its_measurement_on_time)
{
	const struct script slow = { .ns_per_message = NS_PER_MS };

	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = fitted(slow, op, "--warmup 10ms -D 50ms");

		assert_in_range(outcome.client.reading.warmup_ns, 10 * NS_PER_MS, 12 * NS_PER_MS);
		assert_in_range(span_ns(&outcome.client.reading), 50 * NS_PER_MS, 56 * NS_PER_MS);
		assert_pace(&outcome, NS_PER_MS, 0.01);
		assert_in_range(outcome.client.reading.window,
				outcome.client.traffic.most_in_flight,
				outcome.client.traffic.most_in_flight + 1);
	}
}

TEST(a_window_that_was_given_is_filled_however_slow_the_link)
{
	struct outcome outcome = fitted((struct script){ .ns_per_message = NS_PER_MS }, OP_SEND,
					"--window 64 -D 5ms");

	assert_count(outcome, client.traffic.most_in_flight, 64);
}

/* It takes 50 messages to fill this link. The first round trip of the 20 brings nothing. */
TEST(a_long_link_is_full_from_the_first_counted_message_to_the_last)
{
	const struct script far = { .ns_per_message = 200 * NS_PER_US,
				    .more_delay_ns = 5 * NS_PER_MS,
				    .has_default_warmup = true };

	for (enum op op = OP_SEND; op <= OP_READ; op++) {
		struct outcome outcome = fitted(far, op, "-D 200ms");

		assert_pace(&outcome, 200 * NS_PER_US, 0.05);
		assert_true(outcome.client.reading.warmup_ns >= 120 * NS_PER_MS);

		/* However short the test, the link is idle for no more than that round trip. */
		outcome = fitted(far, op, "-D 25ms");
		assert_in_range(span_ns(&outcome.client.reading) -
					outcome.client.reading.confirmed * far.ns_per_message,
				0, 11 * NS_PER_MS);
	}
}

TEST(a_screen_of_a_fast_link_takes_10_ms_and_reads_its_rate)
{
	const struct script fast = { .ns_per_message = 300, .is_screen = true };

	for (enum op op = OP_SEND; op <= OP_READ; op++) {
		struct outcome outcome = fitted(fast, op, "");

		assert_in_range(whole_ns(&outcome), 9 * NS_PER_MS, 10 * NS_PER_MS);
		assert_pace(&outcome, 300, 0.01);
	}
}

TEST(a_screen_of_a_slow_link_is_the_long_test_and_does_not_count_a_burst)
{
	static const char *const shapes[] = { "", "--lanes 3" };

	for (uint64_t burst = 0; burst <= 40; burst += 20) {
		for (size_t i = 0; i < COUNT_OF(shapes); i++) {
			const struct script slow = { .ns_per_message = NS_PER_MS,
						     .burst_messages = burst,
						     .is_screen = true };
			struct outcome outcome = fitted(slow, OP_SEND, shapes[i]);

			assert_in_range(whole_ns(&outcome), 350 * NS_PER_MS, 600 * NS_PER_MS);
			assert_pace(&outcome, NS_PER_MS, 0.01);
		}
	}
}

TEST(a_screen_whose_first_message_is_held_up_still_uses_up_the_burst)
{
	const struct script held_up = { .ns_per_message = NS_PER_MS,
					.burst_messages = 20,
					.is_screen = true,
					.fault = FAULT_DELAY,
					.fault_at = 1 };
	struct outcome outcome = fitted(held_up, OP_SEND, "");

	assert_pace(&outcome, NS_PER_MS, 0.01);
}

TEST(a_screen_needs_only_one_message_if_that_takes_long)
{
	const struct script slow = { .ns_per_message = 300 * NS_PER_MS, .is_screen = true };
	struct outcome outcome = fitted(slow, OP_SEND, "");

	assert_count(outcome, client.traffic.posted, 2);
	assert_pace(&outcome, 300 * NS_PER_MS, 0.01);
}

TEST(a_run_that_is_stopped_in_its_warm_up_has_counted_nothing)
{
	struct outcome outcome = stream((struct script){ .fault = FAULT_STOP, .fault_at = 40 },
					OP_SEND, "--warmup 1ms -D 1ms");

	assert_true(outcome.client.reading.uncounted > 0);
	assert_count(outcome, client.reading.sent, 0);
	assert_count(outcome, client.reading.confirmed, 0);
}

TEST(a_paced_stream_takes_a_whole_period_for_each_message)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(orderly, op, "--duration 2ms --rate 10000msg/s");

		assert_carried(outcome, 20);
		assert_int_equal(span_ns(&outcome.client.reading), 2 * NS_PER_MS);
		assert_count(outcome, client.traffic.most_in_flight, 1);
		outcome = stream(orderly, op, "--duration 2ms --rate 10000msg/s --warmup 1ms");
		assert_carried(outcome, 20);
		assert_int_equal(span_ns(&outcome.client.reading), 2 * NS_PER_MS);
	}
	assert_int_equal(stream(orderly, OP_SEND, "-I 20 --rate 10000msg/s --burst 5")
				 .client.traffic.most_in_flight,
			 5);
}

TEST(a_stop_in_mid_window_counts_only_what_was_confirmed)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(
			(struct script){ .fault = FAULT_STOP, .fault_at = 40 }, op, "-I 200");

		assert_no_error(outcome);
		assert_true(outcome.client.traffic.arrived < outcome.client.traffic.posted);
		assert_in_range(outcome.client.reading.confirmed, 40 - 16,
				outcome.client.traffic.arrived);
	}
}

TEST(a_dead_link_gets_one_window_and_no_more)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = stream(
			(struct script){ .fault = FAULT_STALL, .fault_at = 41 }, op, "-I 200");

		assert_count(outcome, client.reading.confirmed, 40);
		assert_count(outcome, client.traffic.posted, 40 + 16);
	}
}

TEST(a_failed_post_or_completion_ends_the_stream_with_its_cause)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome refused = stream(
			(struct script){ .fault = FAULT_POST, .fault_at = 40 }, op, "-I 200");
		struct outcome failed = stream(
			(struct script){ .fault = FAULT_COMPLETION, .fault_at = 40 }, op, "-I 200");

		assert_contains(refused.client.err.text, "Connection reset by peer");
		assert_count(refused, client.traffic.posted, 39);
		assert_contains(failed.client.err.text, "Connection timed out");
		assert_count(failed, client.err.status, STATUS_ERROR);
	}
}

TEST(verify_names_the_message_that_was_corrupted)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct outcome outcome = loops_run(
			(struct script){ .fault = FAULT_CORRUPT, .fault_at = 40 },
			"bw --op %s -S %s -I 40 --verify", op_names[op], size_for(op, "100"));
		const struct error *err =
			op_fetches(op) ? &outcome.client.err : &outcome.server.err;

		assert_int_equal(err->status, STATUS_CORRUPT);
		assert_contains(err->text, op_is_atomic(op) ? "atomic 40 " : " 40, byte 99 ");
	}
}

TEST(verify_finds_a_read_that_brought_nothing)
{
	for (uint64_t at = 1; at <= 100; at += 33) {
		struct outcome outcome =
			stream((struct script){ .fault = FAULT_IGNORE, .fault_at = at }, OP_READ,
			       "-I 100 --verify");

		assert_count(outcome, client.err.status, STATUS_CORRUPT);
	}
}

TEST(verify_finds_an_atomic_that_had_no_effect)
{
	struct outcome outcome = stream((struct script){ .fault = FAULT_IGNORE, .fault_at = 40 },
					OP_FADD, "-I 200 --verify");

	assert_count(outcome, client.err.status, STATUS_CORRUPT);
	assert_contains(outcome.client.err.text, "atomic 41 ");
}

TEST(a_short_message_is_corruption_even_without_verify)
{
	struct outcome outcome = stream((struct script){ .fault = FAULT_TRUNCATE, .fault_at = 40 },
					OP_SEND, "-I 200");

	assert_count(outcome, server.err.status, STATUS_CORRUPT);
	assert_contains(outcome.server.err.text, "message 40 arrived with a length of 99 B");
}

static const char *random_feature(uint64_t *seed, enum op op, unsigned window)
{
	const char *const features[] = {
		"",
		"--wait block",
		"--rate 500000msg/s",
		op != OP_CSWAP || window == 1 ? "--verify" : "",
		op_is_atomic(op) ? "" : "--footprint 64k",
		op_is_atomic(op) || window < 3 ? "" : "--batch 3",
		op_fetches(op) || window < 3 ? "" : "--signal-every 3",
	};

	return features[random_next(seed) % COUNT_OF(features)];
}

TEST(every_payload_is_intact_with_no_spare_buffers_whatever_the_provider_does)
{
	uint64_t seed = 2;

	for (int i = 0; i < 500; i++) {
		struct script script = random_script(&seed);
		enum op op = random_next(&seed) % (OP_READ + 1);
		struct text test =
			i % 4 ? text_format("bw --window %d%s", i % 4, i % 3 ? "" : " -b")
			      : text_format("lat");

		script.drops_spares = true;

		struct outcome outcome = loops_run(script, "%s --op %s -S 100 -I 30 --warmup 5 -c",
						   test.s, op_names[op]);

		assert_carried(outcome, 30);
		if (!script.busy_receive_percent)
			assert_count(outcome, server.traffic.unexpected, 0);
	}
}

TEST(every_message_is_counted_once_whatever_the_provider_does)
{
	static const char *const sizes[] = { "0", "1", "2", "3", "8", "100" };
	uint64_t seed = 1;

	for (int i = 0; i < 1000; i++) {
		struct script script = random_script(&seed);
		enum op op = random_next(&seed) % (OP_CSWAP + 1);
		unsigned window = 1 + random_magnitude(&seed, 6),
			 count = 1 + random_magnitude(&seed, 7);
		unsigned lanes = 1 + random_next(&seed) % 2;
		bool is_timed = random_next(&seed) % 8 == 0,
		     both_ways = random_next(&seed) % 4 == 0;
		struct text length = is_timed ? text_format("-D 1ms") : text_format("-I %u", count);
		const char *feature = random_feature(&seed, op, window);
		const char *size = size_for(op, sizes[random_next(&seed) % COUNT_OF(sizes)]);
		struct outcome outcome = loops_run(
			script, "bw --op %s -S %s --window %u --lanes %u --warmup 30us %s %s %s",
			op_names[op], size, window, lanes, length.s,
			both_ways ? "--bidirectional" : "", feature);
		uint64_t expected = is_timed ? outcome.client.reading.confirmed : count * lanes;

		assert_carried(outcome, expected);
		assert_count(outcome, server.traffic.posted,
			     outcome.server.reading.uncounted + outcome.server.reading.confirmed);
		if (op == OP_FADD)
			assert_count(outcome, server.counter, outcome.client.traffic.posted);
	}
}

TEST(a_fitted_window_counts_every_message_once_whatever_the_provider_does)
{
	static const char *const features[] = { "",	     "--verify",     "--wait block",
						"--lanes 3", "-b --lanes 2", "--interval 10ms" };
	uint64_t seed = 3;

	for (int i = 0; i < 300; i++) {
		struct script script = random_script(&seed);
		enum op op = random_next(&seed) % (OP_FADD + 1);
		const char *feature = features[random_next(&seed) % COUNT_OF(features)];

		script.ns_per_message = 1000 + random_magnitude(&seed, 18);
		script.burst_messages = random_magnitude(&seed, 5);

		struct outcome outcome =
			fitted(script, op,
			       text_format("--warmup 200us -D 1ms --receive-depth %d %s",
					   3 + (int)random_magnitude(&seed, 7), feature)
				       .s);

		assert_true(span_ns(&outcome.client.reading) >= NS_PER_MS);
		if (op == OP_FADD)
			assert_count(outcome, server.counter, outcome.client.traffic.posted);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_window_is_filled_and_each_message_is_counted_once),
		cmocka_unit_test(the_clock_runs_until_the_last_message_has_arrived),
		cmocka_unit_test(a_credit_confirms_a_quarter_of_the_window),
		cmocka_unit_test(only_ordered_writes_share_a_proof_of_delivery),
		cmocka_unit_test(the_receiver_counts_each_arrival_and_notes_when_the_last_came),
		cmocka_unit_test(writes_are_confirmed_more_often_only_where_a_period_needs_it),
		cmocka_unit_test(a_timed_stream_of_writes_ends_wherever_its_fences_fall),
		cmocka_unit_test(messages_are_injected_up_to_the_limit),
		cmocka_unit_test(a_batch_is_closed_even_when_it_is_short),
		cmocka_unit_test(only_every_nth_send_asks_for_a_completion),
		cmocka_unit_test(a_timed_stream_drains_its_window_after_the_deadline),
		cmocka_unit_test(a_slow_link_ends_its_warm_up_and_its_measurement_on_time),
		cmocka_unit_test(a_window_that_was_given_is_filled_however_slow_the_link),
		cmocka_unit_test(a_long_link_is_full_from_the_first_counted_message_to_the_last),
		cmocka_unit_test(a_screen_of_a_fast_link_takes_10_ms_and_reads_its_rate),
		cmocka_unit_test(
			a_screen_of_a_slow_link_is_the_long_test_and_does_not_count_a_burst),
		cmocka_unit_test(a_screen_whose_first_message_is_held_up_still_uses_up_the_burst),
		cmocka_unit_test(a_screen_needs_only_one_message_if_that_takes_long),
		cmocka_unit_test(a_run_that_is_stopped_in_its_warm_up_has_counted_nothing),
		cmocka_unit_test(a_paced_stream_takes_a_whole_period_for_each_message),
		cmocka_unit_test(a_stop_in_mid_window_counts_only_what_was_confirmed),
		cmocka_unit_test(a_dead_link_gets_one_window_and_no_more),
		cmocka_unit_test(a_failed_post_or_completion_ends_the_stream_with_its_cause),
		cmocka_unit_test(verify_names_the_message_that_was_corrupted),
		cmocka_unit_test(verify_finds_a_read_that_brought_nothing),
		cmocka_unit_test(verify_finds_an_atomic_that_had_no_effect),
		cmocka_unit_test(a_short_message_is_corruption_even_without_verify),
		cmocka_unit_test(
			every_payload_is_intact_with_no_spare_buffers_whatever_the_provider_does),
		cmocka_unit_test(every_message_is_counted_once_whatever_the_provider_does),
		cmocka_unit_test(
			a_fitted_window_counts_every_message_once_whatever_the_provider_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
