#include "judge/inquiry.h"

#include <stdlib.h>

#include "judge/outliers.h"
#include "plan/schedule.h"

#define NOISY_SHARE 0.8 /* a control that is bad, but no worse than this, gets a second run */

enum { STEPS_MAX = 512 }; /* for one test in one cycle */

void inquiry_list_nodes(struct inquiry *inquiry)
{
	const struct tester *tester = inquiry->tester;
	bool *is_blamed = findings_flag_nodes(inquiry->judge, &inquiry->test->rails);

	inquiry->order.count = 0;
	for (size_t place = 0; place < inquiry->judge->log.nodes; place++) {
		uint32_t node = placement_node_at(inquiry->test->placement, place);

		inquiry->places[node] = NOBODY;
		if (is_blamed[node] ||
		    tester->is_out(tester->context, inquiry_test_index(inquiry), node))
			continue;
		inquiry->places[node] = (uint32_t)inquiry->order.count;
		*LIST_ADD(inquiry->order) = node;
	}
	free(is_blamed);
}

uint32_t inquiry_neighbour(const struct inquiry *inquiry, uint32_t node, int offset)
{
	int64_t place = (int64_t)inquiry->places[node] + offset;

	return place >= 0 && (size_t)place < inquiry->order.count ? inquiry->order.each[place]
								  : NOBODY;
}

bool inquiry_may_run(const struct inquiry *inquiry, struct flow flow)
{
	return flow.from != NOBODY && flow.to != NOBODY && flow.from != flow.to &&
	       inquiry->places[flow.from] != NOBODY && inquiry->places[flow.to] != NOBODY &&
	       inquiry->tester->may_meet(inquiry->tester->context, flow);
}

bool inquiry_has_doubts(const struct inquiry *inquiry)
{
	log_for_each(observation, &inquiry->judge->log, inquiry->test)
		if (observation->reading.marks && observation->reading.cause == NOBODY)
			return true;
	return false;
}

void inquiry_mark_all(struct inquiry *inquiry)
{
	outliers_mark_test(inquiry->judge, inquiry->test);
	findings_explain(inquiry->judge, 0);
}

struct observations inquiry_run(struct inquiry *inquiry, struct experiment experiment)
{
	struct judge *judge = inquiry->judge;
	size_t first = judge->log.observations.count;

	experiment.test = inquiry_test_index(inquiry);
	experiment.is_retest = true;
	if (experiment.flows.count && !inquiry->is_over) {
		inquiry->test->is_cut_short =
			inquiry->tester->run(inquiry->tester->context, &experiment);
		inquiry->is_over = inquiry->test->is_cut_short || ++inquiry->steps == STEPS_MAX;
	}
	if (first == judge->log.observations.count)
		return (struct observations){ 0 };

	struct observations added = { judge->log.observations.each + first,
				      judge->log.observations.count - first };

	list_for_each(observation, added)
		outliers_mark(judge, observation);
	findings_explain(judge, first);
	inquiry->spare_steps--;
	return added;
}

struct observations inquiry_run_together(struct inquiry *inquiry, struct flows flows)
{
	return inquiry_run(inquiry,
			   (struct experiment){ .purpose = PURPOSE_CONFIRM, .flows = flows });
}

struct observations inquiry_screen(struct inquiry *inquiry, struct flows flows)
{
	return inquiry_run(inquiry, (struct experiment){ .purpose = PURPOSE_CONFIRM,
							 .flows = flows,
							 .is_brief = inquiry->test->screens });
}

/* Whether the flow would cross a known group's link that the others already fill that way. */
static bool would_contend(const struct inquiry *inquiry, struct flows others, struct flow flow)
{
	list_for_each(finding, inquiry->judge->findings) {
		const struct contention *link = &finding->contention;
		bool sends = counts_have(&finding->nodes, flow.from);
		double sharing = 0;

		if (!finding_is_contention_in(finding, inquiry_test_index(inquiry)) ||
		    sends == counts_have(&finding->nodes, flow.to))
			continue;
		list_for_each(other, others)
			sharing += counts_have(&finding->nodes, other->from) == sends &&
				   counts_have(&finding->nodes, other->to) != sends;
		if (sharing > 0 && (link->is_random || (sharing + 1) * link->alone >
							       link->loaded * (double)link->flows))
			return true;
	}
	return false;
}

struct observations inquiry_run_batch(struct inquiry *inquiry, const struct observations *pending,
				      bool may_screen)
{
	bool *is_busy = allocate(inquiry->judge->log.nodes, sizeof(bool));
	struct flows flows = { 0 };

	list_for_each(each, *pending) {
		if (flows.count == inquiry->width || is_busy[each->flow.from] ||
		    is_busy[each->flow.to] ||
		    (inquiry->can_retest_all && would_contend(inquiry, flows, each->flow)))
			continue;
		is_busy[each->flow.from] = is_busy[each->flow.to] = true;
		*LIST_ADD(flows) = each->flow;
	}

	struct observations outcomes =
		(may_screen ? inquiry_screen : inquiry_run_together)(inquiry, flows);

	free(flows.each);
	free(is_busy);
	return outcomes;
}

const struct observation *inquiry_run_alone(struct inquiry *inquiry, struct flow flow)
{
	return inquiry_run_together(inquiry, (struct flows){ &flow, 1 }).each;
}

const struct observation *inquiry_run_control(struct inquiry *inquiry, struct flow flow)
{
	const struct observation *control = inquiry_run_alone(inquiry, flow);

	if (control && control->reading.share > NOISY_SHARE && !inquiry_is_good(inquiry, control))
		return inquiry_run_alone(inquiry, flow);
	return control;
}

size_t inquiry_run_each(struct inquiry *inquiry, struct flows flows)
{
	struct schedule schedule = { allocate(flows.count, sizeof(struct match)), .count = 0 };
	size_t good = 0;

	list_for_each(flow, flows) {
		struct flow key = test_key(inquiry->test, *flow);

		schedule.matches[schedule.count++] = (struct match){ key.from, key.to, 0 };
	}
	schedule_drop_repeats(&schedule);
	schedule_pack(&schedule, inquiry->judge->log.nodes, inquiry->tester->concurrency);
	for (size_t round = 0, i = 0; round < schedule.rounds; round++) {
		for (flows.count = 0; i < schedule.count && schedule.matches[i].round == round; i++)
			flows.each[flows.count++] =
				(struct flow){ schedule.matches[i].a, schedule.matches[i].b };

		struct observations outcomes = inquiry_run_together(inquiry, flows);

		list_for_each(outcome, outcomes)
			good += inquiry_is_good(inquiry, outcome);
	}
	schedule_close(&schedule);
	free(flows.each);
	return good;
}

bool inquiry_is_good(const struct inquiry *inquiry, const struct observation *observation)
{
	if (!observation || !observation_is_figure(observation))
		return false;

	const struct finding *cause = cause_of(inquiry->judge, observation);

	return !observation->reading.marks ||
	       (cause && cause->component == COMPONENT_FABRIC && cause->shows == SHOWS_ALWAYS &&
		!(observation->reading.marks & (MARK_OUTLIER | MARK_FAILED)));
}

struct flow_map inquiry_map_latest(const struct inquiry *inquiry, uint32_t since_experiment)
{
	const struct log *log = &inquiry->judge->log;
	struct flow_map latest = { 0 };

	log_for_each(observation, log, inquiry->test)
		if (observation->experiment >= since_experiment &&
		    observation->purpose < PURPOSE_VARY)
			flow_map_put(&latest, test_key(inquiry->test, observation->flow),
				     (uint32_t)(observation - log->observations.each));
	return latest;
}
