/* What does the long test make of a screen that was bad, or that only just passed? */
#include <stdlib.h>

#include "judge/inquiry.h"
#include "judge/outliers.h"

#define SCREEN_ERROR 0.03 /* the most by which a screen reads better than the long test */

/* More doubtful screens than these, on one rail, have a cause that its own inquiry must find. */
#define SCATTERED_SHARE 0.03

enum { SCATTERED_AT_NODE = 8, GOOD_STEPS_ENOUGH = 8 };

static bool is_close(const struct observation *observation)
{
	return observation->is_brief && observation_is_figure(observation) &&
	       !observation->reading.marks && observation->reading.room < SCREEN_ERROR;
}

static bool is_doubtful(const struct observation *observation)
{
	return is_close(observation) ||
	       (observation->is_brief && observation_is_open(observation) &&
		!observation_has_failed(observation));
}

/* A flow of a joint test, and the one member that it is to run. */
struct doubts {
	struct doubt {
		struct flow flow;
		uint32_t part;
	} * each;
	size_t count;
};

static void add_scattered(struct inquiry *inquiry, unsigned number, struct doubts *doubts)
{
	const struct log *log = &inquiry->judge->log;
	struct test_log *member = &log->tests.each[inquiry->test->members.each[number]];
	size_t *at_node = allocate(log->nodes, sizeof(*at_node)), count = 0;

	outliers_mark_test(inquiry->judge, member);
	log_for_each(each, log, member) {
		count += is_doubtful(each);
		for (enum side side = SENDER; side < SIDES; side++)
			at_node[flow_end(each->flow, side)] += is_doubtful(each);
	}
	log_for_each(each, log, member)
		if ((double)count <= SCATTERED_SHARE * (double)member->observations.count &&
		    each->purpose == PURPOSE_SCREEN && is_doubtful(each) &&
		    MAX(at_node[each->flow.from], at_node[each->flow.to]) <= SCATTERED_AT_NODE &&
		    inquiry_may_run(inquiry, each->flow))
			*LIST_ADD(*doubts) = (struct doubt){ each->flow, 1U << number };
	free(at_node);
}

/* Noise leaves a few on every rail. They run side by side, and each node on only one rail. */
void ask_about_scattered(struct inquiry *inquiry)
{
	struct doubts doubts = { 0 };

	for (unsigned i = 0; inquiry->test->screens && i < inquiry->test->members.count; i++)
		add_scattered(inquiry, i, &doubts);
	while (doubts.count && !inquiry->is_over) {
		bool *is_busy = allocate(inquiry->judge->log.nodes, sizeof(bool));
		struct experiment experiment = { .purpose = PURPOSE_CONFIRM,
						 .parts =
							 allocate(doubts.count, sizeof(uint32_t)) };
		size_t left = 0;

		list_for_each(doubt, doubts) {
			if (experiment.flows.count == inquiry->width || is_busy[doubt->flow.from] ||
			    is_busy[doubt->flow.to]) {
				doubts.each[left++] = *doubt;
				continue;
			}
			is_busy[doubt->flow.from] = is_busy[doubt->flow.to] = true;
			experiment.parts[experiment.flows.count] = doubt->part;
			*LIST_ADD(experiment.flows) = doubt->flow;
		}
		doubts.count = left;
		inquiry_run(inquiry, experiment);
		free(experiment.flows.each);
		free(experiment.parts);
		free(is_busy);
	}
	free(doubts.each);
}

static int closest_first(const void *left, const void *right)
{
	const struct observation *a = left, *b = right;

	if (a->reading.room != b->reading.room)
		return a->reading.room < b->reading.room ? -1 : 1;
	return a->ordinal < b->ordinal ? -1 : 1;
}

/* Returns the close screens of flows that have had no long test. They borrow their results. */
static struct observations list_close(struct inquiry *inquiry)
{
	const struct log *log = &inquiry->judge->log;
	struct observations close = { 0 };
	struct flow_map had_long = { 0 };

	inquiry_list_nodes(inquiry);
	log_for_each(each, log, inquiry->test)
		if (!each->is_brief && observation_is_figure(each))
			flow_map_put(&had_long, test_key(inquiry->test, each->flow), 0);
	log_for_each(each, log, inquiry->test)
		if (is_close(each) && inquiry_may_run(inquiry, each->flow) &&
		    flow_map_get(&had_long, test_key(inquiry->test, each->flow)) == NOBODY)
			*LIST_ADD(close) = *each;
	if (close.count)
		qsort(close.each, close.count, sizeof(*close.each), closest_first);
	flow_map_free(&had_long);
	return close;
}

/* Where a whole fleet is close to a limit, the rest are left once the closest have been good. */
bool ask_about_margins(struct inquiry *inquiry)
{
	while (inquiry->test->screens && inquiry->good_margins < GOOD_STEPS_ENOUGH) {
		struct observations close = list_close(inquiry);
		struct observations outcomes = inquiry_run_batch(inquiry, &close, false);
		bool has_bad = false;

		free(close.each);
		list_for_each(outcome, outcomes)
			has_bad |= observation_is_open(outcome);
		if (has_bad || !outcomes.count)
			return has_bad;
		inquiry->good_margins++;
	}
	return false;
}
