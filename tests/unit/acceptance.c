/* The acceptance file's reader, and the arithmetic behind a verdict. */
#include "unit.h"

#include <stdlib.h>

#include "judge/limits.h"
#include "judge/ranking.h"
#include "judge/repeats.h"
#include "spec/acceptance.h"

TEST(test_the_command_line_beats_a_section_which_beats_the_defaults)
{
	static const char text[] = "[defaults]\nduration = 2s\nsize = 8\nlanes = 2\nmax-p50 = 3us\n"
				   "timeout = 4s\n[a]\ntest = lat\niterations = 7\nlanes = 3\n"
				   "[b]\ntest = bw\nwindow = 5\n";
	char *const argv[] = { "check", "--window", "6", NULL };
	struct acceptance file;
	struct operands operands;
	struct options options;
	struct error err;

	options_init(&options, TEST_LAT);
	assert_int_equal(options_parse(&options, FOR_RUNS, argv, &operands, &err), 0);
	assert_int_equal(acceptance_parse(&file, "f", text, strlen(text), &options, FOR_RUNS, &err),
			 0);

	const struct section *a = &file.sections[0], *b = &file.sections[1];

	assert_true(a->spec.iterations == 7 && !a->spec.duration_ns && a->spec.lanes == 3);
	assert_true(a->limits.each[LIMIT_P50].value == 3 && !a->spec.window);
	assert_true(b->spec.duration_ns == 2000000000 && b->spec.lanes == 2 && b->spec.window == 6);
	assert_false(limits_any(&b->limits));
	assert_int_equal(options.contact.timeout_ns, 4000000000);
	acceptance_close(&file);
}

TEST(test_only_a_key_that_is_switched_on_overrules_its_rival)
{
	static const char text[] = "[defaults]\ntest = bw\nbidirectional = yes\nrate = 5msg/s\n"
				   "[a]\nreverse = no\n[b]\nreverse = yes\n"
				   "[c]\ntest = lat\ngap = 0\n[d]\ntest = lat\ngap = 1ms\n";
	struct acceptance file;
	struct options options;
	struct error err;

	options_init(&options, TEST_LAT);
	assert_int_equal(acceptance_parse(&file, "f", text, strlen(text), &options, FOR_RUNS, &err),
			 0);
	assert_true(file.sections[0].spec.bidirectional && !file.sections[0].spec.reverse);
	assert_true(!file.sections[1].spec.bidirectional && file.sections[1].spec.reverse);
	assert_true(spec_is_paced(&file.sections[2].spec));
	assert_false(spec_is_paced(&file.sections[3].spec));
	acceptance_close(&file);
}

static struct result stream(const char *provider, double bytes_per_s, int errors)
{
	struct result result;
	struct spec spec;

	spec_init(&spec, TEST_BW);
	result_init(&result, &spec, provider, ENDPOINT_RDM, 8);
	result.figures.total = (struct traffic){ 1000, 1, bytes_per_s, bytes_per_s / 8, 10 };
	RECORD_ADD(result.ends[CLIENT].devices, port)->counters.of_kind[COUNTER_ERRORS] = 0;
	RECORD_ADD(result.ends[SERVER].devices, port)->counters.of_kind[COUNTER_ERRORS] = errors;
	return result;
}

static int judge(enum limit_kind kind, struct limit limit, struct result result)
{
	struct limits limits = { 0 };

	limits.each[kind] = limit;
	limits_judge(&limits, &result);

	int status = result_exit_status(&result);

	result_clear(&result);
	return status;
}

TEST(test_a_limit_is_met_up_to_and_at_its_value)
{
	for (int step = -1; step <= 1; step++) {
		assert_int_equal(judge(LIMIT_BANDWIDTH,
				       (struct limit){ UNIT_BYTES_PER_S, 1e6 + step },
				       stream("a", 1e6, 0)),
				 step > 0);
		assert_int_equal(judge(LIMIT_LOSS, (struct limit){ UNIT_SHARE, 0.01 + step * 1e-5 },
				       stream("a", 1, 0)),
				 step < 0);
		assert_int_equal(judge(LIMIT_LINK_ERRORS, (struct limit){ UNIT_COUNT, 3 + step },
				       stream("a", 1, 3)),
				 step < 0);
	}
}

static struct result merge(const char *provider, const double *rates, size_t count, size_t wanted)
{
	struct results runs = { 0 };
	struct result merged;

	for (size_t i = 0; i < count; i++)
		*LIST_ADD(runs) = stream(provider, rates[i], i == 0);
	repeats_merge(&merged, &runs, wanted, &(struct error){ .status = STATUS_ERROR });
	results_free(&runs);
	return merged;
}

TEST(test_repeats_give_the_middle_of_any_order_and_forget_no_link_error)
{
	unsigned short seed[3] = { 7 };
	double rates[40];

	for (size_t count = 1; count <= COUNT_OF(rates); count++) {
		for (size_t i = 0; i < count; i++) { /* 1 to count, shuffled */
			size_t other = (size_t)nrand48(seed) % (i + 1);

			rates[i] = other < i ? rates[other] : 0;
			rates[other] = (double)i + 1;
		}
		struct result merged = merge("a", rates, count, count);
		double middle = ((double)count + 1) / 2;

		assert_true(merged.figures.total.bytes_per_s == middle);
		assert_true(merged.repeats.spread == ((double)count - 1) / middle);
		assert_int_equal(judge(LIMIT_LINK_ERRORS, (struct limit){ UNIT_COUNT, 0 }, merged),
				 STATUS_MISSED);
	}
}

TEST(test_no_limit_passes_if_one_repeat_took_another_device)
{
	for (size_t astray = 0; astray < 3; astray++) {
		struct results runs = { 0 };
		struct result merged;

		for (size_t i = 0; i < 3; i++) {
			*LIST_ADD(runs) = stream("a", 5 + (double)i, 0);
			runs.each[i].traffic = i == astray ? TRAFFIC_ELSEWHERE : TRAFFIC_CONFIRMED;
		}
		repeats_merge(&merged, &runs, 3, NULL);
		results_free(&runs);
		assert_int_equal(
			judge(LIMIT_BANDWIDTH, (struct limit){ UNIT_BYTES_PER_S, 1 }, merged),
			STATUS_ERROR);
	}
}

TEST(test_too_few_repeats_do_not_pass)
{
	assert_int_equal(judge(LIMIT_BANDWIDTH, (struct limit){ UNIT_BYTES_PER_S, 1 },
			       merge("a", (double[]){ 5, 6 }, 2, 3)),
			 STATUS_ERROR);
}

TEST(test_a_port_with_a_stuck_counter_can_miss_a_limit_but_not_meet_it)
{
	for (int errors = 3; errors <= 4; errors++) {
		struct result result = stream("a", 1, errors);

		string_set(&result.ends[SERVER].devices.each->counters.uncounted, "it is stuck");
		assert_int_equal(judge(LIMIT_LINK_ERRORS, (struct limit){ UNIT_COUNT, 3 }, result),
				 errors > 3 ? STATUS_MISSED : STATUS_ERROR);
	}
}

TEST(test_lost_pings_are_not_among_the_round_trips_that_a_percentile_needs)
{
	for (int lost = 0; lost <= 1; lost++) {
		struct result result = stream("a", 1, 0);

		result.test = TEST_LAT;
		result.figures.total.lost = lost;
		result.figures.latency_us.p99_9 = 1;
		assert_int_equal(judge(LIMIT_P99_9, (struct limit){ UNIT_US, 2 }, result),
				 lost ? STATUS_ERROR : STATUS_OK);
	}
}

TEST(test_an_optional_test_is_excused_a_failure_but_not_corruption)
{
	struct result result = stream("a", 1, 0);

	result.optional = true;
	result_fail(&result, &(struct error){ .status = STATUS_ERROR });
	assert_true(result_is_excused(&result));
	result_fail(&result, &(struct error){ .status = STATUS_CORRUPT });
	assert_false(result_is_excused(&result));
	result_clear(&result);
}

TEST(test_providers_whose_rounds_overlap_are_tied)
{
	static const enum place places[] = { PLACE_TIE, PLACE_TIE, PLACE_BEHIND };
	static const double ratios[] = { 1, 0.8, 0.5 };
	struct document document;

	record_init(&document_record, &document);
	*LIST_ADD(document.results) = merge("a", (double[]){ 90, 100, 110 }, 3, 3);
	*LIST_ADD(document.results) = merge("b", (double[]){ 70, 80, 91 }, 3, 3);
	*LIST_ADD(document.results) = merge("c", (double[]){ 40, 50, 89 }, 3, 3);
	ranking_put(&document);
	for (size_t i = 0; i < COUNT_OF(ratios); i++) {
		const struct standing *bandwidth = &document.comparison.each[i].standings[2];

		assert_int_equal(bandwidth->standing, places[i]);
		assert_float_equal(bandwidth->ratio, ratios[i], 1e-6);
	}
	document_clear(&document);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_the_command_line_beats_a_section_which_beats_the_defaults),
		cmocka_unit_test(test_only_a_key_that_is_switched_on_overrules_its_rival),
		cmocka_unit_test(test_a_limit_is_met_up_to_and_at_its_value),
		cmocka_unit_test(
			test_repeats_give_the_middle_of_any_order_and_forget_no_link_error),
		cmocka_unit_test(test_no_limit_passes_if_one_repeat_took_another_device),
		cmocka_unit_test(test_too_few_repeats_do_not_pass),
		cmocka_unit_test(test_a_port_with_a_stuck_counter_can_miss_a_limit_but_not_meet_it),
		cmocka_unit_test(
			test_lost_pings_are_not_among_the_round_trips_that_a_percentile_needs),
		cmocka_unit_test(test_an_optional_test_is_excused_a_failure_but_not_corruption),
		cmocka_unit_test(test_providers_whose_rounds_overlap_are_tied),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
