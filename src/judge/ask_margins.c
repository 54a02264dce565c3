/*
 * Would a screen that only just passed pass the long test too? The closest get it first, side by
 * side. Where a whole fleet is close to a limit, the rest are left once those have been good.
 */
#include <stdlib.h>

#include "judge/inquiry.h"

#define SCREEN_ERROR 0.03 /* the most by which a screen reads better than the long test */

enum { GOOD_STEPS_ENOUGH = 8 };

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
		if (each->is_brief && observation_is_figure(each) && !each->reading.marks &&
		    each->reading.room < SCREEN_ERROR && inquiry_may_run(inquiry, each->flow) &&
		    flow_map_get(&had_long, test_key(inquiry->test, each->flow)) == NOBODY)
			*LIST_ADD(close) = *each;
	if (close.count)
		qsort(close.each, close.count, sizeof(*close.each), closest_first);
	flow_map_free(&had_long);
	return close;
}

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
