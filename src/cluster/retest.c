#include "cluster/retest.h"

#include <stdlib.h>
#include <string.h>

#include "cluster/locations.h"

struct plan {
	struct cluster_run *run;
	struct rail *rail;
	const struct past *past;
	bool *is_suspect;      /* for each rank: it was one, alone or in a group, on this rail */
	size_t *partners;      /* for each rank */
	struct flow_map pairs; /* that are scheduled or inherited */
};

static const struct fleet_column *column_of(const struct plan *plan, size_t test)
{
	struct fleet_column like = test_case_column(&plan->run->tests.each[test], FORTH);

	return past_column(plan->past, &like);
}

/* A pair that was good under other options or limits says nothing of these. */
static bool has_same_options(const struct variables *now, const struct fleet_column *then)
{
	bool is_same = then && then->options.count == now->count;

	list_for_each(option, *now)
		is_same = is_same &&
			  !strcmp(option->value, variables_get(&then->options, option->name));
	return is_same;
}

/* Returns false if the pair is there already. */
static bool enter(struct plan *plan, struct flow pair)
{
	if (pair.from == pair.to || pair.from == NOBODY || pair.to == NOBODY ||
	    flow_map_get(&plan->pairs, flow_pair(pair)) != NOBODY)
		return false;
	flow_map_put(&plan->pairs, flow_pair(pair), 0);
	plan->partners[pair.from]++;
	plan->partners[pair.to]++;
	return true;
}

static void schedule(struct plan *plan, struct flow pair)
{
	if (enter(plan, pair))
		schedule_add(&plan->rail->schedule, pair.from, pair.to);
}

static void take_suspect(struct plan *plan, const struct fleet_suspect *suspect)
{
	if (suspect->rail != NOT_SET && suspect->rail != plan->past->rail)
		return;
	if (suspect->culprit.kind == SUSPECT_LINK) {
		schedule(plan, (struct flow){ past_member(plan->past, suspect, 0),
					      past_member(plan->past, suspect, 1) });
		return;
	}
	for (size_t i = 0; i < suspect->nodes.count; i++)
		if (past_member(plan->past, suspect, i) != NOBODY)
			plan->is_suspect[past_member(plan->past, suspect, i)] = true;
}

static void inherit(const struct plan *plan, struct flow pair)
{
	list_for_each(test, plan->rail->tests) {
		for (enum way way = FORTH; way < section_ways(plan->run->tests.each[*test].section);
		     way++) {
			struct flow flow = way == FORTH ? pair : flow_turned(pair);
			struct observation observation = {
				flow, (uint32_t)*test, .company = 1, .purpose = PURPOSE_INHERIT,
				.value = past_figure(plan->past, column_of(plan, *test), flow)
			};

			if (observation.value > 0)
				log_append(&plan->run->judge.log,
					   (struct observations){ &observation, 1 });
		}
	}
}

/* A fault of the rail that was not located may have been at any pair. */
static void take_pairs(struct plan *plan)
{
	const struct past *past = plan->past;

	list_for_each(old, past->fleet->pairs) {
		struct flow pair = { past->ranks[old->a], past->ranks[old->b] };

		if (old->rail != past->rail || pair.from == NOBODY || pair.to == NOBODY)
			continue;
		if (plan->rail->has_other_tests || *past->fleet->rails.each[past->rail].reason ||
		    !pair_status_is_good(old->status) || plan->is_suspect[pair.from] ||
		    plan->is_suspect[pair.to])
			schedule(plan, pair);
		else if (enter(plan, pair))
			inherit(plan, pair);
	}
}

/* The job may lack a suspect's old partners, or have nodes that are new. */
static void find_partners(struct plan *plan)
{
	size_t nodes = plan->run->hosts.count;
	uint64_t random = plan->run->pairing.seed;

	for (uint32_t node = 0; node < nodes; node++)
		if (!plan->partners[node] || plan->is_suspect[node])
			while (plan->partners[node] < MIN(DEFAULT_PARTNERS, nodes - 1))
				schedule(plan,
					 (struct flow){ node,
							(uint32_t)(random_next(&random) % nodes) });
}

void retest_plan(struct cluster_run *run, struct rail *rail)
{
	struct plan plan = { run, rail, &rail->earlier, allocate(run->hosts.count, sizeof(bool)),
			     .partners = allocate(run->hosts.count, sizeof(size_t)) };

	/* A few suspects are no fleet, so they are held to the earlier one's median. */
	list_for_each(index, rail->tests) {
		const struct fleet_column *column = column_of(&plan, *index);
		struct test_log *test = &run->judge.log.tests.each[*index];

		rail->has_other_tests |=
			!has_same_options(&run->tests.each[*index].options, column);
		test->usual = column ? known_or(column->usual, 0) : 0;
		test->keeps_usual = test->usual > 0;
		if (column && rail->placement.leaves)
			locations_load_distances(test, column);
	}
	if (rail->has_other_tests)
		cluster_warn(run,
			     "the earlier run had other tests or limits over %s, so none of its "
			     "pairs there is carried over",
			     rail_name(rail).s);
	list_for_each(suspect, plan.past->fleet->suspects)
		take_suspect(&plan, suspect);
	take_pairs(&plan);
	find_partners(&plan);
	schedule_pack(&rail->schedule, run->hosts.count, run->pairing.concurrency);
	flow_map_free(&plan.pairs);
	free(plan.is_suspect);
	free(plan.partners);
}
