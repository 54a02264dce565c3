#include "cluster/repairs.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/history.h"
#include "cluster/ports.h"

struct review {
	const struct cluster_run *run;
	const struct fleet *earlier;
	const uint32_t *ranks; /* now, of the earlier nodes */
};

static uint32_t rank_of(const struct review *review, const struct fleet_suspect *suspect,
			size_t member)
{
	return member < suspect->nodes.count &&
			       suspect->nodes.each[member] < review->earlier->nodes.count
		       ? review->ranks[suspect->nodes.each[member]]
		       : NOBODY;
}

static enum repair_state review_link(const struct review *review,
				     const struct fleet_suspect *suspect, const struct rail *rail)
{
	uint32_t index = matrix_find(&rail->matrix, rank_of(review, suspect, 0),
				     rank_of(review, suspect, 1));
	enum pair_status status =
		index == NO_PAIR ? STATUS_PAIR_UNTESTED : rail_pair_status(rail, index);

	if (pair_status_is_bad(status))
		return REPAIR_STILL_BAD;
	return pair_status_is_good(status) ? REPAIR_FIXED : REPAIR_NOT_RETESTED;
}

static enum repair_state review_node(const struct review *review, uint32_t rank,
				     const struct rail *rail)
{
	const struct fleet *now = &review->run->cluster->document->fleet;

	if (rank == NOBODY)
		return REPAIR_NOT_RETESTED;
	uint64_t number = now->nodes.each[rank].suspect;
	enum node_status status = rail_node_status(rail, rank);

	if (status == NODE_FAILED || ports_have_trouble(review->run, rail, rank) ||
	    (number != NOT_SET && now->suspects.each[number].absent &&
	     now->suspects.each[number].rail == NOT_SET))
		return REPAIR_STILL_BAD;
	return status == NODE_OK ? REPAIR_FIXED : REPAIR_NOT_RETESTED;
}

static enum repair_state review_on(const struct review *review, const struct fleet_suspect *suspect,
				   const struct rail *rail)
{
	enum repair_state worst = rail->has_other_tests ? REPAIR_NOT_RETESTED : REPAIR_FIXED;

	if (suspect->culprit.kind == SUSPECT_LINK)
		return MAX(worst, review_link(review, suspect, rail));
	for (size_t i = 0; i < suspect->nodes.count; i++)
		worst = MAX(worst, review_node(review, rank_of(review, suspect, i), rail));
	return worst;
}

static enum repair_state review_suspect(const struct review *review,
					const struct fleet_suspect *suspect)
{
	enum repair_state worst = REPAIR_FIXED;
	bool was_run = false;

	/* A rank that never came has no name, so only a job that is whole again clears it. */
	if (!suspect->culprit.hosts.count)
		return review->run->coordinator.present >= review->earlier->nodes.count
			       ? REPAIR_FIXED
			       : REPAIR_NOT_RETESTED;
	list_for_each(rail, review->run->rails) {
		if (suspect->rail != NOT_SET &&
		    history_rail(review->earlier, rail) != suspect->rail)
			continue;
		was_run = true;
		worst = MAX(worst, review_on(review, suspect, rail));
	}
	return was_run ? worst : REPAIR_NOT_RETESTED;
}

/* What was not good, and was nobody's fault, is cleared only by running it. */
static size_t count_pairs_left_out(const struct review *review)
{
	const struct fleet_node *nodes = review->earlier->nodes.each;
	size_t count = 0;

	list_for_each(pair, review->earlier->pairs)
		count += !pair_status_is_good(pair->status) &&
			 (review->ranks[pair->a] == NOBODY || review->ranks[pair->b] == NOBODY) &&
			 nodes[pair->a].suspect == NOT_SET && nodes[pair->b].suspect == NOT_SET;
	return count;
}

static bool missed(const struct document *earlier, const char *name)
{
	list_for_each(result, earlier->results)
		list_for_each(check, result->checks)
			if (!strcmp(check->name, name) && check->verdict != CHECK_PASS)
				return true;
	return false;
}

static bool failed_under_other_tests(const struct cluster_run *run)
{
	bool has_other_tests = false;

	list_for_each(rail, run->rails)
		has_other_tests |= rail->has_other_tests;
	return has_other_tests && run->cluster->earlier.origin.verdict == VERDICT_FAIL;
}

void repairs_add(const struct cluster_run *run)
{
	const struct document *earlier = &run->cluster->earlier;
	uint32_t *ranks = history_ranks(&earlier->fleet, &run->coordinator);
	const struct review review = { run, &earlier->fleet, ranks };
	size_t left_out = 0;

	list_for_each(suspect, earlier->fleet.suspects) {
		struct repair *repair = RECORD_ADD(run->cluster->document->fleet.repairs, repair);

		repair->state = review_suspect(&review, suspect);
		record_copy(&culprit_record, &repair->culprit, &suspect->culprit);
		left_out += repair->state == REPAIR_NOT_RETESTED;
	}
	if (left_out)
		cluster_add_shortfall(
			run,
			"%zu of the earlier suspects could not be retested; give the job "
			"their hosts, and at least two good ones",
			left_out);
	if (failed_under_other_tests(run))
		cluster_add_shortfall(run, "the earlier run failed under other tests or limits, "
					   "which this one cannot clear; give it the same");
	left_out = count_pairs_left_out(&review);
	if (left_out)
		cluster_add_shortfall(run,
				      "%zu pairs that the earlier run left untested or bad have a "
				      "host that this job lacks",
				      left_out);
	if (missed(earlier, UNDER_LOAD_CHECK))
		cluster_add_shortfall(run, "the earlier run missed its limits under load, which "
					   "only --pairs bisection can test again");
	if (missed(earlier, limit_names[LIMIT_OVERSUBSCRIPTION]))
		cluster_add_shortfall(run, "the earlier run did not meet max-oversubscription, "
					   "which only a run without --retest can test again");
	free(ranks);
}
