/* What a burn-in keeps of its cycles. */
#include "unit.h"

#include "judge/burn_in.h"
#include "judge/checks.h"

#define DAY_S 86400.0

static void add(struct burn_in_log *log, enum health state, double from_s, double to_s)
{
	burn_in_log_episode(log, 0, &(struct episode){ state, from_s, to_s - from_s, "", "" });
}

TEST(test_episodes_that_touch_are_one_and_the_map_shows_when)
{
	struct burn_in_log log;
	struct burn_in record;
	char text[256];

	burn_in_log_open(&log, 48 * NS_PER_S, 1);
	burn_in_log_good(&log, 0, 0, 4.9);
	add(&log, HEALTH_DOWN, 1, 1.2);
	add(&log, HEALTH_DOWN, 2, 2.4);
	add(&log, HEALTH_DOWN, 1.2, 2);
	add(&log, HEALTH_SLOW, 2.4, 3.4);
	burn_in_log_summarise(&log, 5.2, &record);
	assert_string_equal(record.nodes.each->map, "ooXXXssooo.");
	node_history_describe(record.nodes.each, text, sizeof(text));
	assert_string_equal(text,
			    "was down for 1.4 s from 0:00:01.0; was slow for 1.0 s from 0:00:02.4");
	record_clear(&burn_in_record, &record);
	burn_in_log_close(&log);
}

TEST(test_ten_days_of_outages_are_all_counted_and_the_longest_is_listed)
{
	struct burn_in_log log;
	struct burn_in record;

	burn_in_log_open(&log, (uint64_t)(10 * DAY_S) * NS_PER_S, 1);
	for (int minute = 0; minute < 14400; minute++)
		add(&log, HEALTH_DOWN, 60 * minute, 60 * minute + (minute == 7 ? 30 : 2));
	burn_in_log_summarise(&log, 10 * DAY_S, &record);

	const struct node_history *node = record.nodes.each;

	assert_int_equal(node->down.count, 14400);
	assert_int_equal(node->down.seconds, 2 * 14399 + 30);
	assert_int_equal(node->episodes.count, EPISODES_MAX);
	assert_int_equal(node->episodes.each->from_seconds, 420);
	assert_in_range(strlen(node->map), MAP_CELLS_MAX / 2, MAP_CELLS_MAX);
	record_clear(&burn_in_record, &record);
	burn_in_log_close(&log);
}

static const struct spec spec = { .test = TEST_BW };

static void run(struct burn_in_log *log, int cycle, double bytes_per_s, double lost)
{
	struct result result;

	result_init(&result, &spec, "tcp", ENDPOINT_RDM, 1);
	result.figures.total = (struct traffic){ 1, 1, bytes_per_s, bytes_per_s, lost };
	checks_add(&result, check_of("min-bandwidth", &metrics[METRIC_BANDWIDTH], 50, bytes_per_s));
	checks_add(&result, check_of("max-loss", &metrics[METRIC_LOST], 0, lost));
	checks_settle(&result);

	struct part period = burn_in_period(&result, cycle, cycle + 1);

	burn_in_log_period(log, &result, &period);
	burn_in_log_result(log, &result);
	result_clear(&result);
}

TEST(test_a_limit_that_one_cycle_missed_fails_though_another_was_slower)
{
	struct burn_in_log log;

	burn_in_log_open(&log, NS_PER_S, 1);
	run(&log, 0, 100, 3);
	run(&log, 1, 60, 0);
	run(&log, 2, 90, 1);

	struct results results = burn_in_log_results(&log, &spec);

	assert_int_equal(results.count, 1);
	assert_int_equal(results.each->figures.total.bytes_per_s, 60);
	assert_int_equal(result_exit_status(results.each), STATUS_MISSED);
	assert_int_equal(results.each->checks.each[1].measured, 3);
	assert_int_equal(results.each->timeline.count, 3);
	results_free(&results);
	burn_in_log_close(&log);
}

TEST(test_a_pattern_keeps_one_check_of_a_limit_whichever_flow_was_the_worst)
{
	struct burn_in_log log;

	burn_in_log_open(&log, NS_PER_S, 1);
	for (int cycle = 0; cycle < 9; cycle++) {
		struct check check = check_of("min-bandwidth", &metrics[METRIC_BANDWIDTH], 50,
					      cycle == 4 ? 40 : 60);
		struct text flow = text_format("n%d to n9", cycle);
		struct result result;

		result_init(&result, &spec, "tcp", ENDPOINT_RDM, 1);
		string_set(&result.pattern, "ring");
		result.total_bytes_per_s = 1000 - cycle % 7;
		check.where = flow.s;
		checks_add(&result, check);
		checks_settle(&result);
		burn_in_log_result(&log, &result);
		result_clear(&result);
	}
	struct results results = burn_in_log_results(&log, &spec);

	assert_int_equal(results.each->checks.count, 1);
	assert_string_equal(results.each->checks.each->where, "n4 to n9");
	assert_int_equal(result_exit_status(results.each), STATUS_MISSED);
	results_free(&results);
	burn_in_log_close(&log);
}

static int status_of_broken_ring(struct burn_in_log *log)
{
	struct results results = burn_in_log_results(log, &spec);
	int status = result_exit_status(results.each);

	results_free(&results);
	return status;
}

TEST(test_a_pattern_that_broke_off_is_incomplete_until_it_has_run_and_then_a_failure)
{
	struct burn_in_log log;
	struct result result;
	struct error why;

	burn_in_log_open(&log, NS_PER_S, 1);
	result_init(&result, &spec, "tcp", ENDPOINT_RDM, 1);
	string_set(&result.pattern, "ring");
	error_describe(&why, STATUS_ERROR, "no progress");
	result_fail(&result, &why);
	burn_in_log_result(&log, &result);
	assert_int_equal(status_of_broken_ring(&log), STATUS_ERROR);
	run(&log, 1, 100, 0);
	assert_int_equal(status_of_broken_ring(&log), STATUS_MISSED);
	result_clear(&result);
	burn_in_log_close(&log);
}

/* With 3% of noise, and one cycle in 50 at a tenth of the rate. */
static enum answer drifts(uint64_t seed, int cycles, double loss)
{
	struct burn_in_log log;
	struct burn_in record;

	burn_in_log_open(&log, NS_PER_S, 1);
	for (int i = 0; i < cycles; i++)
		run(&log, i,
		    (i % 50 == 9 ? 0.1 : 1) * (1 - loss * i / cycles) *
			    (double)(970 + random_next(&seed) % 61),
		    0);
	burn_in_log_summarise(&log, cycles, &record);

	enum answer drifted = record.drift.each->drifted;

	record_clear(&burn_in_record, &record);
	burn_in_log_close(&log);
	return drifted;
}

TEST(test_a_steady_loss_is_a_drift_and_noise_and_dips_are_not)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		assert_int_equal(drifts(seed, 200, 0), NO);
		assert_int_equal(drifts(seed, 200, 0.15), YES);
	}
	assert_int_equal(drifts(0, 3, 0.5), UNKNOWN);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_episodes_that_touch_are_one_and_the_map_shows_when),
		cmocka_unit_test(
			test_ten_days_of_outages_are_all_counted_and_the_longest_is_listed),
		cmocka_unit_test(
			test_a_limit_that_one_cycle_missed_fails_though_another_was_slower),
		cmocka_unit_test(
			test_a_pattern_keeps_one_check_of_a_limit_whichever_flow_was_the_worst),
		cmocka_unit_test(
			test_a_pattern_that_broke_off_is_incomplete_until_it_has_run_and_then_a_failure),
		cmocka_unit_test(test_a_steady_loss_is_a_drift_and_noise_and_dips_are_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
