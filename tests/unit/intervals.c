/* Periods of a simulated link, whose two ends have clocks that disagree. */
#include "run/intervals.h"

#include <stdlib.h>

#include "unit.h"

enum { CREDIT = 32, SECONDS = 20 };

struct link {
	double messages_per_s; /* over all lanes */
	uint64_t lanes;
	double down_from, down_to; /* in seconds */
	enum op op;
	bool reverse;
};

static const uint64_t clock_at_start_ns[ENDS] = { 5000 * NS_PER_S, 70 * NS_PER_S };

static uint64_t on_clock(enum end end, double seconds)
{
	return clock_at_start_ns[end] + (uint64_t)(seconds * 1e9);
}

/* A lane's messages that are whole at `now`, in multiples of `step`, and when the last was. */
static uint64_t count_at(const struct link *link, uint64_t lane, uint64_t step, double now,
			 double *last)
{
	double outage = link->down_to - link->down_from;
	double up = now < link->down_to ? fmin(now, link->down_from) : now - outage;
	double each = (double)link->lanes / link->messages_per_s;
	double lag = each * (double)lane / (double)link->lanes;
	uint64_t count = (uint64_t)(fmax(up - lag, 0) / each) / step * step;

	*last = lag + (double)count * each;
	*last += *last > link->down_from ? outage : 0;
	return count;
}

static void take_samples(struct test *test, const struct link *link, double now)
{
	enum end sender = link->reverse ? SERVER : CLIENT;
	uint64_t step = op_is_seen(link->op) ? CREDIT : 1;
	struct flow_sample totals[ENDS] = { 0 };

	for (uint64_t lane = 0; lane < link->lanes; lane++) {
		struct flow_sample sent = { .start_ns = on_clock(sender, 0) };
		struct flow_sample received = { .ready_ns = on_clock(!sender, 0) };
		double last;

		sent.sent = sent.confirmed = count_at(link, lane, step, now, &last);
		sent.last_ns = on_clock(sender, last);
		received.arrived = op_is_seen(link->op) ? count_at(link, lane, 1, now, &last) : 0;
		received.arrived_ns = on_clock(!sender, last);
		flow_sample_add(&totals[sender], &sent);
		flow_sample_add(&totals[!sender], &received);
	}
	for (enum end end = CLIENT; end < ENDS; end++) {
		record_clear(&sample_record, &test->samples[end]);
		*LIST_ADD(test->samples[end].readings) = totals[end];
		test->samples[end].now_ns = on_clock(end, now);
	}
}

/* With --interval 1s. The samples are up to 30 ms late. */
static void simulate(const struct link *link, struct result *result)
{
	struct coordinator coordinator = { 0 };
	struct step step = { .coordinator = &coordinator, .most_flows = 2 };
	struct intervals intervals = { 0 };
	struct spec spec;
	struct test test = { &step, .spec = &spec, .run = { .size = 1, .credit = CREDIT } };
	uint64_t seed = 1;

	spec_init(&spec, TEST_BW);
	spec.interval_ns = NS_PER_S;
	spec.lanes = link->lanes;
	spec.op = link->op;
	spec.reverse = link->reverse;
	result_init(result, &spec, "tcp", ENDPOINT_MSG, 1);
	for (enum end end = CLIENT; end < ENDS; end++)
		record_init(&sample_record, &test.samples[end]);
	for (int second = 1; second <= SECONDS; second++) {
		double now = second + (double)(random_next(&seed) % 30) / 1000;

		take_samples(&test, link, now);
		intervals_close(&intervals, &test, (uint64_t)(now * 1e9), result);
	}
	for (enum end end = CLIENT; end < ENDS; end++)
		record_clear(&sample_record, &test.samples[end]);
}

TEST(a_steady_link_has_neither_dips_nor_peaks)
{
	uint64_t seed = 2;

	for (int i = 0; i < 2000; i++) {
		const struct link link = {
			.messages_per_s = 0.3 + (double)random_magnitude(&seed, 20) / 7,
			.lanes = 1 + random_magnitude(&seed, 3),
			.op = (enum op[]){ OP_SEND, OP_WRITE }[random_next(&seed) % 2],
			.reverse = random_next(&seed) % 2,
		};
		struct result result;

		simulate(&link, &result);
		list_for_each(period, result.intervals) {
			const struct traffic *total = &period->figures.total;

			if (fabs(total->messages_per_s / link.messages_per_s - 1) > 0.02)
				fail_msg("link %d carries %g, not %g", i, link.messages_per_s,
					 total->messages_per_s);
			assert_true(total->seconds < period->to_seconds - period->from_seconds + 4);
		}
		assert_true(link.messages_per_s < 20000 || result.intervals.count == SECONDS);
		result_clear(&result);
	}
}

TEST(a_period_is_lengthened_until_it_holds_enough_messages)
{
	struct result result;

	simulate(&(struct link){ .messages_per_s = 4.2, .lanes = 1 }, &result);
	assert_int_equal(result.intervals.count, SECONDS / 4);
	assert_int_equal(result.warnings.count, 1);
	assert_contains(*result.warnings.each, "too short to hold 16 messages");
	result_clear(&result);
}

TEST(the_few_messages_at_the_edge_of_an_outage_do_not_make_the_interval_too_short)
{
	struct result result;

	simulate(&(struct link){ 100, 1, 4.04, 7.95, .op = OP_SEND }, &result);
	assert_int_equal(result.intervals.count, SECONDS - 1);
	assert_int_equal(result.warnings.count, 0);
	result_clear(&result);
}

TEST(an_outage_is_not_lengthened_away)
{
	for (enum op op = OP_SEND; op_names[op]; op++) {
		struct result result;

		simulate(&(struct link){ 400, 1, 4.04, 7.5, .op = op }, &result);
		assert_int_equal(result.intervals.count, SECONDS);
		assert_int_equal(result.warnings.count, 0);
		list_for_each(period, result.intervals) {
			double from = period->from_seconds, to = period->to_seconds;
			double down = fmax(fmin(to, 7.5) - fmax(from, 4.04), 0);

			assert_true(fabs(period->figures.total.messages_per_s -
					 400 * (1 - down / (to - from))) < 2);
		}
		result_clear(&result);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_steady_link_has_neither_dips_nor_peaks),
		cmocka_unit_test(a_period_is_lengthened_until_it_holds_enough_messages),
		cmocka_unit_test(an_outage_is_not_lengthened_away),
		cmocka_unit_test(
			the_few_messages_at_the_edge_of_an_outage_do_not_make_the_interval_too_short),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
