/* The simulator's fabric, on whose account of each flow the oracle relies. */
#include "../simulator/fabric.h"

#include "unit.h"

#include <stdlib.h>

#define MBIT (1e6 / 8)

enum { FLOWS = 24, SIZE = 1024 };

struct bed {
	struct scenario scenario;
	struct fabric fabric;
	struct flow flows[FLOWS];
	size_t count;
};

static void open_bed(struct bed *bed, const char *lines)
{
	struct error err;
	char *text;

	*bed = (struct bed){ .count = 0 };
	assert_true(asprintf(&text, "%s\ncluster", lines) > 0);
	if (scenario_parse(&bed->scenario, text, &err))
		fail_msg("%s", err.text);
	fabric_open(&bed->fabric, &bed->scenario.blueprint, bed->scenario.faults.each,
		    bed->scenario.faults.count, 1);
	free(text);
}

static struct flow *start_flow(struct bed *bed, uint32_t from, uint32_t to, uint64_t duration_ns)
{
	struct flow *flow = &bed->flows[bed->count++];

	*flow = (struct flow){ from, to, .size = SIZE };
	fabric_connect(&bed->fabric, flow);
	fabric_start(&bed->fabric, flow, &(struct run){ SIZE, .duration_ns = duration_ns });
	return flow;
}

static void close_bed(struct bed *bed)
{
	while (bed->count)
		fabric_disconnect(&bed->fabric, &bed->flows[--bed->count]);
	fabric_close(&bed->fabric);
	scenario_close(&bed->scenario);
}

/* On the wire, as the scenario gives its rates. */
static double mbits(const struct flow *flow)
{
	return (double)(flow->confirmed * SIZE) / ((double)(flow->last_ns - flow->start_ns) / 1e9) /
	       PAYLOAD_SHARE / MBIT;
}

static void assert_near(double value, double expected)
{
	if (!(fabs(value / expected - 1) < 0.002))
		fail_msg("%g is not %g", value, expected);
}

TEST(what_a_slow_sender_leaves_of_an_uplink_goes_to_the_others)
{
	struct bed bed;

	open_bed(&bed, "fabric nodes=6 leaf=3 uplink=120Mbit/s\nfault slow=20% host=n1 way=out");
	for (uint32_t host = 0; host < 3; host++)
		start_flow(&bed, host, host + 3, NS_PER_S);
	start_flow(&bed, 3, 0, NS_PER_S);
	fabric_advance(&bed.fabric, 2 * NS_PER_S);
	assert_near(mbits(&bed.flows[0]), 20);
	assert_near(mbits(&bed.flows[1]), 50);
	assert_near(mbits(&bed.flows[2]), 50);
	assert_near(mbits(&bed.flows[3]), 100);
	assert_near(bed.flows[0].messages.actual / bed.flows[0].messages.sound, 20.0 / 40);
	assert_near(bed.flows[0].messages.alone / bed.flows[0].messages.ideal, 0.2);
	assert_null(bed.flows[1].culprit);
	close_bed(&bed);
}

/* Whether the flow's link at this hop is full, and no flow through it has more. */
static bool is_bottleneck(const struct bed *bed, const struct flow *flow, enum hop hop,
			  double capacity)
{
	double sum = 0, most = 0;

	for (const struct flow *other = bed->flows; other < bed->flows + bed->count; other++) {
		if (!flow->links[hop] || other->links[hop] != flow->links[hop])
			continue;
		sum += mbits(other);
		most = fmax(most, mbits(other));
	}
	assert_true(sum < 1.001 * capacity);
	return sum > 0.999 * capacity && mbits(flow) > 0.999 * most;
}

/* That is the definition of max-min fairness. */
TEST(no_link_is_overfull_and_each_flow_has_a_full_one_on_which_none_has_more)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		uint64_t random = seed;
		struct bed bed;

		open_bed(&bed, "fabric nodes=12 leaf=4 spines=2 uplink=130Mbit/s");
		for (size_t count = 1 + random_next(&random) % FLOWS; count; count--) {
			uint32_t from = random_next(&random) % 12;

			start_flow(&bed, from, (from + 1 + random_next(&random) % 11) % 12, 0);
		}
		fabric_advance(&bed.fabric, 10 * NS_PER_S);
		for (const struct flow *flow = bed.flows; flow < bed.flows + bed.count; flow++)
			assert_true(is_bottleneck(&bed, flow, HOP_PORT_OUT, 100) +
				    is_bottleneck(&bed, flow, HOP_UP, 130) +
				    is_bottleneck(&bed, flow, HOP_DOWN, 130) +
				    is_bottleneck(&bed, flow, HOP_PORT_IN, 100));
		close_bed(&bed);
	}
}

TEST(a_timed_run_outlasts_a_stall_and_has_the_rate_of_its_whole_length)
{
	struct bed bed;

	open_bed(&bed, "fabric\nfault dead host=n2 from=500ms for=1500ms");

	const struct flow *flow = start_flow(&bed, 0, 1, NS_PER_S);

	fabric_advance(&bed.fabric, 1900 * NS_PER_MS);
	assert_false(flow->has_finished);
	fabric_advance(&bed.fabric, 3 * NS_PER_S);
	assert_true(flow->has_finished);
	assert_int_equal(flow->longest_stall_ns, 1500 * NS_PER_MS);
	assert_near(mbits(flow), 25);
	close_bed(&bed);
}

TEST(noise_has_the_tail_that_the_manual_gives)
{
	size_t past_9 = 0, past_99 = 0;
	struct bed bed;

	open_bed(&bed, "fabric noise=1%");

	struct flow *flow = start_flow(&bed, 0, 1, 0);

	for (int run = 0; run < 1000000; run++) {
		fabric_stop(&bed.fabric, flow);
		fabric_start(&bed.fabric, flow, &flow->run);
		past_9 += 1 / flow->luck - 1 > 0.09;
		past_99 += 1 / flow->luck - 1 > 0.99;
	}
	assert_in_range(past_9, 9500, 10500);
	assert_in_range(past_99, 70, 130);
	close_bed(&bed);
}

TEST(a_fault_changes_at_just_the_times_that_it_foretells)
{
	uint64_t random = 1;

	for (int trial = 0; trial < 1000; trial++) {
		struct fault fault = { .from_ns = random_next(&random) % 20,
				       .for_ns = trial % 3 ? 1 + random_next(&random) % 9 : NEVER };

		fault.every_ns =
			trial % 3 == 2 ? fault.for_ns + 1 + random_next(&random) % 9 : NEVER;
		for (uint64_t at = 0; at < 50; at++) {
			uint64_t change = at + 1;

			while (change < 100 &&
			       fault_is_on(&fault, change) == fault_is_on(&fault, at))
				change++;
			assert_int_equal(MIN(fault_next_change_ns(&fault, at), 100), change);
		}
	}
}

TEST(a_scenario_that_makes_no_sense_is_refused_with_its_line_and_word)
{
	static const char *const cases[][2] = {
		{ "cluster", "line 1: the first line, and no other, describes the fabric" },
		{ "fabric nodes=5000", "line 1: nodes=5000: must be from 2 to 4096" },
		{ "fabric\n\nfault dead host=n5", "line 3: host=n5: the fabric has no host n5" },
		{ "fabric\nfault dead pair=n1", "pair=n1: a pair is two hosts" },
		{ "fabric\nfault host=n1", "a fault needs an effect" },
		{ "fabric\nfault slow=4% dead host=n1", "dead: a fault has one effect" },
		{ "fabric\nfault dead host=n1 bus=n2", "bus=n2: a fault has one component" },
		{ "fabric\nfault dead", "a fault needs a component" },
		{ "fabric\nfault dead host=n1 every=1s", "shorter than every=" },
		{ "fabric\nfault frozen leaf=leaf1", "only a whole host can be frozen" },
		{ "fabric", "no line that begins with cluster" },
	};
	struct scenario scenario;
	struct error err;

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_int_equal(scenario_parse(&scenario, cases[i][0], &err), -1);
		assert_contains(err.text, cases[i][1]);
		scenario_close(&scenario);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_a_slow_sender_leaves_of_an_uplink_goes_to_the_others),
		cmocka_unit_test(
			no_link_is_overfull_and_each_flow_has_a_full_one_on_which_none_has_more),
		cmocka_unit_test(a_timed_run_outlasts_a_stall_and_has_the_rate_of_its_whole_length),
		cmocka_unit_test(noise_has_the_tail_that_the_manual_gives),
		cmocka_unit_test(a_fault_changes_at_just_the_times_that_it_foretells),
		cmocka_unit_test(a_scenario_that_makes_no_sense_is_refused_with_its_line_and_word),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
