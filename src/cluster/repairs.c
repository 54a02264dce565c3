/* What became of each suspect of the run that --retest names. */
#include <stdlib.h>
#include <string.h>

#include "cluster/retest.h"
#include "judge/baseline.h"

/* The roles in which a node has given a good figure, and whether it has given a bad one. */
struct showing {
	bool is_good[SIDES], is_bad;
};

/* A link is tried by its own pair, and a group by pairs that lead out of it. */
static bool tries(enum suspect_kind kind, const struct counts *ranks, struct flow flow)
{
	size_t ends = counts_have(ranks, flow.from) + counts_have(ranks, flow.to);

	return ends == (kind == SUSPECT_LINK ? 2 : 1);
}

static bool has_direction(const struct cluster_run *run, const struct counts *rail)
{
	list_for_each(test, run->judge.log.tests)
		if (test->is_directed && rails_overlap(&test->rails, rail))
			return true;
	return false;
}

/* Returns one for each rank. Free them. */
static struct showing *find_showings(const struct cluster_run *run, enum suspect_kind kind,
				     const struct counts *ranks, const struct counts *rail)
{
	struct showing *showings = allocate(run->hosts.count, sizeof(*showings));
	bool needs_direction = has_direction(run, rail);

	list_for_each(observation, run->judge.log.observations) {
		const struct test_log *test = &run->judge.log.tests.each[observation->test];
		const struct finding *cause = cause_of(&run->judge, observation);

		if (observation->purpose == PURPOSE_INHERIT ||
		    !tries(kind, ranks, observation->flow) || !rails_overlap(&test->rails, rail))
			continue;
		for (enum side side = SENDER; side < SIDES; side++) {
			struct showing *own = &showings[flow_end(observation->flow, side)];

			own->is_bad |= observation->reading.exceeds_noise ||
				       (cause && finding_is_fault(cause) &&
					cause->component == COMPONENT_FABRIC);
			if (!observation_is_figure(observation) || observation->is_unjudged ||
			    (observation->reading.marks && !(cause && !finding_is_fault(cause))))
				continue;
			own->is_good[side] |= test->is_directed || !needs_direction;
			own->is_good[!side] |= !needs_direction;
		}
	}
	return showings;
}

/* A link that is found beside a node does not make that node bad. */
static bool is_found_again(const struct cluster_run *run, enum suspect_kind kind,
			   const struct counts *ranks, const struct counts *rail)
{
	list_for_each(finding, run->judge.findings) {
		size_t shared = 0;

		list_for_each(rank, *ranks)
			shared += counts_have(&finding->nodes, *rank);
		if (finding_is_fault(finding) && rails_overlap(&finding->rails, rail) &&
		    (finding->component == COMPONENT_LINK ? kind == SUSPECT_LINK && shared == 2
							  : shared))
			return true;
	}
	return false;
}

/* A pattern may run a link in one direction only, which is then that of its fault. */
static enum repair_state review_on(const struct cluster_run *run, const struct rail *rail,
				   const struct fleet_suspect *suspect)
{
	enum repair_state state = rail->has_other_tests ? REPAIR_NOT_RETESTED : REPAIR_FIXED;
	const struct counts rails = { &(uint64_t){ cluster_rail_number(run, rail) }, 1 };
	enum suspect_kind kind = suspect->culprit.kind;
	struct counts ranks = { 0 };

	for (size_t i = 0; i < suspect->nodes.count; i++)
		counts_insert(&ranks, past_member(&rail->earlier, suspect, i));

	struct showing *showings = find_showings(run, kind, &ranks, &rails);

	list_for_each(rank, ranks) {
		const struct showing *own =
			*rank == NOBODY ? &(struct showing){ 0 } : &showings[*rank];
		int roles = own->is_good[SENDER] + own->is_good[RECEIVER];

		if (own->is_bad)
			state = REPAIR_STILL_BAD;
		else if (roles < (kind != SUSPECT_NODE && !rail->tests.count ? 1 : SIDES))
			state = MAX(state, REPAIR_NOT_RETESTED);
	}
	if (is_found_again(run, kind, &ranks, &rails))
		state = REPAIR_STILL_BAD;
	free(showings);
	free(ranks.each);
	return state;
}

/* Each rail that the suspect was on must be in this run. */
static enum repair_state review(const struct cluster_run *run, const struct fleet_suspect *suspect)
{
	const struct fleet *earlier = &run->cluster->earlier.fleet;
	enum repair_state worst = REPAIR_FIXED;
	size_t rails = 0;

	/* A rank that never came has no name, so only a job that is whole again clears it. */
	if (!suspect->culprit.hosts.count)
		return run->coordinator.present >= earlier->nodes.count ? REPAIR_FIXED
									: REPAIR_NOT_RETESTED;
	list_for_each(rail, run->rails) {
		if (suspect->rail != NOT_SET && rail->earlier.rail != suspect->rail)
			continue;
		rails += rail->earlier.rail != NOT_SET;
		worst = MAX(worst, review_on(run, rail, suspect));
	}
	if (!run->rails.count || rails < (suspect->rail == NOT_SET ? earlier->rails.count : 1))
		return MAX(worst, REPAIR_NOT_RETESTED);
	return worst;
}

/* An episode with no device is of the whole node, and so of every rail. */
static size_t count_episodes(const struct node_history *history, const char *device)
{
	size_t count = 0;

	list_for_each(episode, history->episodes)
		count += !*episode->device || !strcmp(episode->device, device);
	return count;
}

/* Whether the suspect was good between its bad times in a burn-in, as it may be in a retest. */
static bool came_and_went(const struct document *earlier, const struct fleet_suspect *suspect)
{
	const struct burn_in *burn_in = &earlier->burn_in;

	if (!document_is_burn_in(earlier))
		return false;
	list_for_each(node, suspect->nodes)
		list_for_each(device, suspect->culprit.domains)
			if (*node < burn_in->nodes.count &&
			    count_episodes(&burn_in->nodes.each[*node], *device) > 1)
				return true;
	return suspect->intermittent;
}

/* What was not good, and was nobody's fault, is cleared only by running it. */
static size_t count_pairs_left_out(const struct cluster_run *run)
{
	const struct fleet *earlier = &run->cluster->earlier.fleet;
	const struct fleet_node *nodes = earlier->nodes.each;
	size_t count = 0;

	list_for_each(pair, earlier->pairs) {
		bool is_run = false;

		list_for_each(rail, run->rails)
			is_run |= rail->earlier.rail == pair->rail &&
				  rail->earlier.ranks[pair->a] != NOBODY &&
				  rail->earlier.ranks[pair->b] != NOBODY;
		count += !is_run &&
			 (!pair_status_is_good(pair->status) ||
			  *earlier->rails.each[pair->rail].reason) &&
			 nodes[pair->a].suspect == NOT_SET && nodes[pair->b].suspect == NOT_SET;
	}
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

/* A retest has the patterns run again whole, and only that can clear what they missed. */
static void check_patterns(const struct cluster_run *run)
{
	list_for_each(old, run->cluster->earlier.results) {
		bool is_repeated = false;

		list_for_each(now, run->results)
			is_repeated |= results_are_of_one_test(old, now) &&
				       now->shares.count >= old->shares.count &&
				       now->checks.count >= old->checks.count;
		if (result_is_of_pattern(old) && old->status == RESULT_FAILED && !is_repeated)
			cluster_add_error(
				run, STATUS_ERROR,
				"the earlier run failed [%s], which only the same test and limits "
				"on as many nodes can clear",
				old->section);
	}
}

void repairs_add(struct cluster_run *run)
{
	const struct document *earlier = &run->cluster->earlier;
	size_t suspects = 0, pairs = count_pairs_left_out(run);
	bool has_other_tests = false;

	list_for_each(suspect, earlier->fleet.suspects) {
		struct repair *repair = RECORD_ADD(run->cluster->document->fleet.repairs, repair);

		repair->state = review(run, suspect);
		record_copy(&culprit_record, &repair->culprit, &suspect->culprit);
		suspects += repair->state == REPAIR_NOT_RETESTED;
		if (repair->state == REPAIR_FIXED && came_and_went(earlier, suspect)) {
			repair->state = REPAIR_NOT_RETESTED;
			cluster_add_error(run, STATUS_ERROR,
					  "the fault of %s came and went in the earlier burn-in, "
					  "so only another burn-in can clear it",
					  suspect->culprit.hostlist);
		}
		if (repair->state == REPAIR_FIXED &&
		    (suspect->intermittent || document_is_burn_in(earlier)))
			cluster_warn(
				run,
				"a retest may be too short to meet a fault that comes and goes; "
				"to be sure of what is fixed, run a burn-in");
	}
	list_for_each(rail, run->rails)
		has_other_tests |= rail->has_other_tests;
	if (suspects)
		cluster_add_error(run, STATUS_ERROR,
				  "%zu of the earlier suspects could not be retested; give the job "
				  "their hosts, and at least two good ones",
				  suspects);
	if (has_other_tests && earlier->origin.verdict == VERDICT_FAIL)
		cluster_add_error(
			run, STATUS_ERROR,
			"the earlier run failed under other tests or limits, which this one "
			"cannot clear; give it the same");
	if (pairs)
		cluster_add_error(
			run, STATUS_ERROR,
			"%zu pairs that the earlier run left untested or bad have a host or a "
			"rail that this job lacks",
			pairs);
	if (missed(earlier, UNDER_LOAD_CHECK))
		cluster_add_error(
			run, STATUS_ERROR,
			"the earlier run missed its limits under load, which only --pairs "
			"bisection can test again");
	if (missed(earlier, limit_names[LIMIT_OVERSUBSCRIPTION]))
		cluster_add_error(
			run, STATUS_ERROR,
			"the earlier run did not meet max-oversubscription, which only a run "
			"without --retest can test again");
	check_patterns(run);
}
