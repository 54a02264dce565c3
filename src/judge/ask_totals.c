/*
 * Is it a node that is slow only with many flows? One flow need not fill a link, so a node whose
 * total was low runs with as many partners again, and with nothing else running.
 */
#include <stdlib.h>

#include "judge/inquiry.h"

enum { CLEARED_MAX = 8 };

/* Its partners are the nodes that follow it in the order, or with a `step` of -1 precede it. */
static const struct observation *run_star(struct inquiry *inquiry, uint32_t node, enum side side,
					  size_t width, int step)
{
	size_t count = inquiry->order.count, place = inquiry->places[node], slow = 0;
	const struct observation *low = NULL;
	struct flows flows = { 0 };

	while (flows.count < MIN(width, count - 1)) {
		place = (place + (step > 0 ? 1 : count - 1)) % count;

		struct flow flow = { node, inquiry->order.each[place] };

		*LIST_ADD(flows) = side == SENDER ? flow : flow_turned(flow);
	}

	struct observations outcomes = inquiry_run_together(inquiry, flows);

	list_for_each(outcome, outcomes) {
		if (!observation_is_open(outcome) || outcome->value <= 0 || outcome->width < 2)
			continue;
		low = outcome;
		slow++;
	}
	free(flows.each);
	return slow > 1 ? low : NULL; /* one slow flow may be its link's fault */
}

/* Its neighbours on one side, at least, are behind no uplink. A neighbour is the control. */
static bool is_low_alone(struct inquiry *inquiry, uint32_t node, enum side side, size_t width)
{
	uint32_t control = inquiry->order.each[(inquiry->places[node] + 1) % inquiry->order.count];
	const struct observation *proof;

	if (!run_star(inquiry, node, side, width, 1) ||
	    run_star(inquiry, control, side, width, 1) ||
	    !(proof = run_star(inquiry, node, side, width, -1)))
		return false;
	finding_prove(inquiry->judge, COMPONENT_NODE, SHOWS_ALWAYS,
		      (struct counts){ &(uint64_t){ node }, 1 }, proof);
	inquiry_list_nodes(inquiry);
	return true;
}

static const struct observation *find_lowest(const struct inquiry *inquiry, const bool *is_tried,
					     enum side *low_side)
{
	const struct observation *lowest = NULL;

	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		for (enum side side = SENDER; side < SIDES; side++) {
			uint32_t node = flow_end(observation->flow, side);
			float total = observation->totals[side], other = observation->totals[!side];

			if (total <= 0 || (other > 0 && other < total) || is_tried[node] ||
			    !observation_is_open(observation) || inquiry->places[node] == NOBODY ||
			    (lowest && total >= lowest->totals[*low_side]))
				continue;
			lowest = observation;
			*low_side = side;
		}
	}
	return lowest;
}

void ask_about_totals(struct inquiry *inquiry)
{
	bool *is_tried = allocate(inquiry->judge->log.nodes, sizeof(bool));
	const struct observation *lowest;
	enum side side = SENDER;

	for (size_t cleared = 0; cleared < CLEARED_MAX && inquiry->order.count > 2 &&
				 (lowest = find_lowest(inquiry, is_tried, &side));) {
		uint32_t node = flow_end(lowest->flow, side);

		is_tried[node] = true;
		cleared += !is_low_alone(inquiry, node, side, lowest->width);
	}
	free(is_tried);
}
