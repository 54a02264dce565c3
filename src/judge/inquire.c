/* The order of the questions. */
#include <stdlib.h>

#include "judge/excuses.h"

#define SPARE_SHARE 0.75 /* of the number of the test's planned experiments */

enum { SMALL_SWEEP = 1024 }; /* figures, as all pairs of 32 nodes have */

struct plan_size {
	size_t steps, figures;
};

static struct plan_size measure_plan(const struct judge *judge, const struct test_log *test)
{
	struct plan_size size = { 0 };
	uint32_t experiment = 0;

	log_for_each(observation, &judge->log, test) {
		bool is_planned = observation->purpose == PURPOSE_SCREEN ||
				  observation->purpose == PURPOSE_VARY;

		size.figures += is_planned || observation->purpose == PURPOSE_INHERIT;
		size.steps += is_planned && observation->experiment != experiment;
		experiment = observation->experiment;
	}
	return size;
}

/* Each new finding explains figures, so the questions are then asked again of the rest. */
static bool ask_each(struct inquiry *inquiry)
{
	if (!inquiry_has_doubts(inquiry))
		return false;
	if (ask_about_fleet(inquiry))
		return true;
	ask_about_nodes(inquiry);
	if (ask_about_usual(inquiry))
		return true;
	ask_about_totals(inquiry);
	ask_about_contention(inquiry);
	if (ask_about_flows(inquiry) || ask_about_usual(inquiry))
		return true;

	/* The retests of the flows may have met contention that the plan did not. */
	bool had_contention = inquiry->has_contention;

	ask_about_contention(inquiry);
	return inquiry->has_contention != had_contention;
}

static void ask_all(struct inquiry *inquiry)
{
	size_t known = inquiry->judge->findings.count;

	ask_about_usual(inquiry);
	while ((ask_each(inquiry) || ask_about_margins(inquiry)) && !inquiry->is_over)
		continue;
	ask_about_oversubscription(inquiry);
	excuse_contended(inquiry);
	ask_about_undecided(inquiry);
	ask_about_other_links(inquiry);
	for (; known < inquiry->judge->findings.count; known++)
		ask_about_conditions(inquiry, &inquiry->judge->findings.each[known]);
}

void judge_inquire(struct judge *judge, size_t test_index, const struct tester *tester)
{
	struct test_log *test = &judge->log.tests.each[test_index];
	size_t nodes = judge->log.nodes;
	struct plan_size plan = measure_plan(judge, test);
	struct inquiry inquiry = {
		judge,
		test,
		tester,
		.places = allocate(nodes, sizeof(uint32_t)),
		.spare_steps = SPARE_SHARE * (double)plan.steps,
		.can_retest_all = !test->is_pattern && plan.figures <= SMALL_SWEEP,
		.width = tester->concurrency ? tester->concurrency : nodes / 2,
		.starved = allocate(nodes, sizeof(uint8_t)),
	};

	inquiry_mark_all(&inquiry);
	inquiry_list_nodes(&inquiry);
	if (test->members.count)
		ask_about_scattered(&inquiry);
	else
		ask_all(&inquiry);
	flow_map_free(&inquiry.settled);
	free(inquiry.order.each);
	free(inquiry.places);
	free(inquiry.starved);
}
