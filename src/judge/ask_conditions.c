/*
 * Under what conditions is a component slow? The flow that proved it runs again with one condition
 * taken away, and then as it was. If it is no longer bad as it was, the fault has ended meanwhile,
 * and the other runs say nothing.
 */
#include <stdlib.h>

#include "judge/inquiry.h"
#include "judge/outliers.h"

static void keep_run(struct inquiry *inquiry, struct experiment experiment,
		     struct observations *kept)
{
	experiment.purpose = PURPOSE_VARY;

	struct observations outcomes = inquiry_run(inquiry, experiment);

	if (outcomes.count && !observation_has_failed(outcomes.each))
		*LIST_ADD(*kept) = observation_copy(outcomes.each);
}

static void forget(struct observations *kept)
{
	list_for_each(observation, *kept)
		observation_clear(observation);
	kept->count = 0;
}

static bool is_still_bad(struct inquiry *inquiry, struct flow flow)
{
	const struct observation *again = inquiry_run_alone(inquiry, flow);

	return again && observation_is_bad(again);
}

/* Each rail's run is followed by one on all rails, as a fault may also come and go. */
static void try_rails_apart(struct inquiry *inquiry, struct finding *finding, struct flow flow)
{
	const struct counts *rails = &inquiry->test->rails;

	list_for_each(rail, *rails) {
		keep_run(inquiry, (struct experiment){ .flows = { &flow, 1 }, .only_rail = rail },
			 &finding->on_each_rail);
		if (!is_still_bad(inquiry, flow) ||
		    finding->on_each_rail.count != (size_t)(rail - rails->each) + 1) {
			forget(&finding->on_each_rail);
			return;
		}
	}
}

void ask_about_conditions(struct inquiry *inquiry, struct finding *finding)
{
	if (finding->symptom != SYMPTOM_SLOW || finding->shows != SHOWS_ALWAYS ||
	    finding->component == COMPONENT_FABRIC || finding->proofs.each->width > 1)
		return;

	struct flow flow = finding->proofs.each->flow;

	/*
	 * In a pattern, acknowledgements queue behind the data of the slow direction, and so slow
	 * the other direction too.
	 */
	if (inquiry->test->is_pattern && inquiry->test->is_directed &&
	    finding->component == COMPONENT_NODE)
		finding->is_one_way =
			inquiry_is_good(inquiry, inquiry_run_alone(inquiry, flow_turned(flow))) &&
			is_still_bad(inquiry, flow);
	if (inquiry->test->rails.count > 1)
		try_rails_apart(inquiry, finding, flow);
	if (!inquiry->test->uses_gpus)
		return;
	keep_run(inquiry, (struct experiment){ .flows = { &flow, 1 }, .in_host_memory = true },
		 &finding->in_host_memory);
	if (!is_still_bad(inquiry, flow))
		forget(&finding->in_host_memory);

	/* Host memory is good if its figure would have passed where the GPU's did not. */
	list_for_each(host, finding->in_host_memory) {
		host->purpose = PURPOSE_CONFIRM;
		outliers_mark(inquiry->judge, host);
	}
}
