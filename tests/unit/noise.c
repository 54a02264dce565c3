/* Which bad figures are more than noise, in made-up logs whose faults are known. */
#include "judge/noise.h"

#include <stdlib.h>

#include "unit.h"

#define LEAST_GOOD_SHARE 0.9

/* A fault leaves its node `share` of the rate in every `period`th of its rounds. */
struct fault {
	uint32_t node, first_round, rounds, period;
	double share;
};

struct trial {
	uint64_t seed;
	uint32_t nodes, rounds;
	double noise; /* the scale of each figure's loss, which has Pareto's distribution */
	float seconds;
	struct fault fault;
};

/* The bad figures that the fault caused, and the others. */
struct outcome {
	struct tally {
		size_t bad, excess;
	} of_fault, of_noise;
};

static bool is_struck(const struct fault *fault, uint32_t round, struct flow flow)
{
	return round >= fault->first_round && round < fault->first_round + fault->rounds &&
	       (round - fault->first_round) % fault->period == 0 &&
	       (flow.from == fault->node || flow.to == fault->node);
}

/* As in the simulator: 9 times the scale comes once in 100 figures, and 99 times once in 10,000. */
static double noisy_share(struct trial *trial)
{
	double uniform = (double)((random_next(&trial->seed) >> 11) + 1) / 0x1p53;

	return 1 / (1 + trial->noise * (1 / sqrt(uniform) - 1));
}

/* Each node is in one flow, and has every other node as its partner in turn. */
static void add_round(struct log *log, struct trial *trial, uint32_t round)
{
	struct observations flows = { 0 };
	uint32_t ring = trial->nodes - 1;

	for (uint32_t i = 0; i < trial->nodes / 2; i++) {
		struct flow flow = { i ? (round + i) % ring : ring, (round + ring - i) % ring };
		double share = is_struck(&trial->fault, round, flow) ? trial->fault.share : 1;

		*LIST_ADD(flows) =
			(struct observation){ flow, .purpose = PURPOSE_SCREEN,
					      .value = (float)(share * noisy_share(trial)),
					      .seconds = trial->seconds };
	}
	log_append(log, flows);
	free(flows.each);
}

/* A healthy figure is 1, so each figure is its own share. */
static void open_judge(struct judge *judge, struct trial trial)
{
	*judge = (struct judge){ 0 };
	log_open(&judge->log, trial.nodes);
	LIST_ADD(judge->log.tests)->metric = &metrics[METRIC_BANDWIDTH];
	for (uint32_t round = 0; round < trial.rounds; round++)
		add_round(&judge->log, &trial, round);
	list_for_each(observation, judge->log.observations) {
		observation->reading.share = observation->value;
		if (observation->value < LEAST_GOOD_SHARE)
			observation->reading.marks =
				observation->value > 0 ? MARK_OUTLIER : MARK_FAILED;
	}
}

static struct outcome outcome_of(struct trial trial)
{
	struct outcome outcome = { 0 };
	struct judge judge;

	open_judge(&judge, trial);

	struct counts open = noise_list_open(&judge);
	bool *is_excess = noise_find_excess(&judge, &open);

	for (size_t i = 0; i < open.count; i++) {
		const struct observation *bad = &judge.log.observations.each[open.each[i]];
		struct tally *tally = is_struck(&trial.fault, bad->experiment - 1, bad->flow)
					      ? &outcome.of_fault
					      : &outcome.of_noise;

		tally->bad++;
		tally->excess += is_excess[i];
	}
	free(is_excess);
	free(open.each);
	judge_close(&judge);
	return outcome;
}

/* From 2 to 64 nodes, with short tests and noise of up to 0.5%, as in the simulator. */
static struct trial healthy_trial(uint64_t seed, uint32_t rounds)
{
	struct trial trial = { .rounds = rounds, .seconds = 0.1F };

	trial.nodes = 2 + 2 * (uint32_t)(random_next(&seed) % 32);
	trial.noise = 0.001 * (double)(1 + random_next(&seed) % 5);
	trial.fault.node = (uint32_t)(random_next(&seed) % trial.nodes);
	trial.fault.first_round = (uint32_t)(random_next(&seed) % (rounds / 2));
	trial.fault.period = 1;
	trial.seed = seed;
	return trial;
}

TEST(the_open_figures_are_the_bad_ones_with_no_cause_and_no_excuse_in_the_order_of_time)
{
	const uint8_t marks[] = { 0, MARK_LIMIT, MARK_OUTLIER, MARK_OUTLIER | MARK_STARVED,
				  MARK_OUTLIER | MARK_SHARED };
	struct counts expected = { 0 };
	struct judge judge;
	uint64_t seed = 0;

	open_judge(&judge, healthy_trial(seed, 100));
	for (size_t i = 0; i < judge.log.observations.count; i++) {
		struct reading *reading = &judge.log.observations.each[i].reading;

		reading->marks = marks[random_next(&seed) % COUNT_OF(marks)];
		reading->cause = random_next(&seed) % 2 ? NOBODY : 0;
		if (reading->cause == NOBODY &&
		    (reading->marks == MARK_LIMIT || reading->marks == MARK_OUTLIER))
			*LIST_ADD(expected) = i;
	}

	struct counts open = noise_list_open(&judge);

	assert_int_equal(open.count, expected.count);
	assert_memory_equal(open.each, expected.each, open.count * sizeof(*open.each));
	free(open.each);
	free(expected.each);
	judge_close(&judge);
}

TEST(noise_alone_is_taken_for_a_fault_in_at_most_one_run_of_1000_short_or_long)
{
	size_t bad = 0, alarms = 0;

	for (uint64_t seed = 0; seed < 1000; seed++) {
		struct outcome outcome = outcome_of(healthy_trial(seed, seed % 10 ? 20 : 2000));

		bad += outcome.of_noise.bad;
		alarms += outcome.of_noise.excess > 0;
	}
	assert_true(bad > 1000);
	assert_in_range(alarms, 0, 1);
}

TEST(a_node_at_half_its_rate_in_three_rounds_running_is_more_than_noise)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		struct trial trial = healthy_trial(seed, 40);

		trial.fault.rounds = 3;
		trial.fault.share = 0.5;
		assert_int_equal(outcome_of(trial).of_fault.excess, 3);
	}
}

TEST(a_deep_dip_in_one_round_of_100_adds_up_over_a_long_run)
{
	for (uint64_t seed = 0; seed < 10; seed++) {
		struct trial trial = healthy_trial(seed, 2000);

		trial.fault.rounds = 1000;
		trial.fault.period = 100;
		trial.fault.share = 0.1;
		assert_int_equal(outcome_of(trial).of_fault.excess, 10);
	}
}

TEST(one_bad_figure_is_more_than_noise_only_if_its_flow_broke_or_lost_a_second)
{
	static const struct {
		double share;
		float seconds;
		size_t excess;
	} cases[] = { { 0.1, 0.1F, 0 }, { 0.8, 10, 0 }, { 0.1, 2, 1 }, { 0, 0.1F, 1 } };

	for (uint64_t seed = 0; seed < 100; seed++) {
		struct trial trial = healthy_trial(seed, 20);

		trial.noise = 0;
		trial.fault.rounds = 1;
		trial.fault.share = cases[seed % COUNT_OF(cases)].share;
		trial.seconds = cases[seed % COUNT_OF(cases)].seconds;

		struct tally tally = outcome_of(trial).of_fault;

		assert_int_equal(tally.bad, 1);
		assert_int_equal(tally.excess, cases[seed % COUNT_OF(cases)].excess);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			the_open_figures_are_the_bad_ones_with_no_cause_and_no_excuse_in_the_order_of_time),
		cmocka_unit_test(
			noise_alone_is_taken_for_a_fault_in_at_most_one_run_of_1000_short_or_long),
		cmocka_unit_test(
			a_node_at_half_its_rate_in_three_rounds_running_is_more_than_noise),
		cmocka_unit_test(a_deep_dip_in_one_round_of_100_adds_up_over_a_long_run),
		cmocka_unit_test(
			one_bad_figure_is_more_than_noise_only_if_its_flow_broke_or_lost_a_second),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
