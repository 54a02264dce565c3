/*
 * Is it what lies between a group and the rest? Pairs that are good both ways join their nodes
 * into islands. Neighbours that are still apart are tried with each other. An island that is good
 * within, and bad with the largest one, is a group.
 */
#include <stdlib.h>

#include "judge/inquiry.h"

enum { PASSES = 4, CROSSINGS = 3, GROUPS_MAX = 16 };

struct chart {
	struct inquiry *inquiry;
	uint32_t since_experiment; /* the fault was there from then on */
	struct flow_map latest;
	uint32_t *parents, *sizes; /* disjoint sets, each known by its lowest node */
	uint32_t mainland;
};

static uint32_t island_of(const struct chart *chart, uint32_t node)
{
	while (chart->parents[node] != node)
		node = chart->parents[node] = chart->parents[chart->parents[node]];
	return node;
}

static const struct observation *latest_of(const struct chart *chart, struct flow flow)
{
	uint32_t place = flow_map_get(&chart->latest, test_key(chart->inquiry->test, flow));

	return place == NOBODY ? NULL : &chart->inquiry->judge->log.observations.each[place];
}

static bool is_good(const struct chart *chart, struct flow flow)
{
	const struct observation *latest = latest_of(chart, flow);

	return inquiry_is_good(chart->inquiry, latest) && latest->width == 1;
}

/* Of two islands of one size, the mainland is the one that was good with a node now out. */
static void choose_mainland(struct chart *chart)
{
	const struct inquiry *inquiry = chart->inquiry;
	double *weights = allocate(inquiry->judge->log.nodes, sizeof(*weights));

	log_for_each(observation, &inquiry->judge->log, inquiry->test)
		for (enum side side = SENDER; side < SIDES; side++)
			if (inquiry_is_good(inquiry, observation) &&
			    inquiry->places[flow_end(observation->flow, !side)] == NOBODY)
				weights[island_of(chart, flow_end(observation->flow, side))] = 0.5;
	chart->mainland = 0;
	for (uint32_t node = 0; node < inquiry->judge->log.nodes; node++)
		if (chart->sizes[node] + weights[node] >
		    chart->sizes[chart->mainland] + weights[chart->mainland])
			chart->mainland = node;
	free(weights);
}

static void draw(struct chart *chart)
{
	struct inquiry *inquiry = chart->inquiry;

	flow_map_free(&chart->latest);
	chart->latest = inquiry_map_latest(inquiry, chart->since_experiment);
	for (uint32_t node = 0; node < inquiry->judge->log.nodes; node++) {
		chart->parents[node] = node;
		chart->sizes[node] = inquiry->places[node] != NOBODY;
	}
	log_for_each(observation, &inquiry->judge->log, inquiry->test) {
		struct flow flow = observation->flow;
		uint32_t a = island_of(chart, flow.from), b = island_of(chart, flow.to);

		if (a == b || !chart->sizes[a] || !chart->sizes[b] || !is_good(chart, flow) ||
		    !is_good(chart, flow_turned(flow)))
			continue;
		chart->parents[MAX(a, b)] = MIN(a, b);
		chart->sizes[MIN(a, b)] += chart->sizes[MAX(a, b)];
	}
	choose_mainland(chart);
}

/* A pair that was bad only among the planned flows, or that was not measured, is asked for. */
static void introduce(const struct chart *chart, struct flow flow, struct flows *flows)
{
	const struct observation *both[] = { latest_of(chart, flow),
					     latest_of(chart, flow_turned(flow)) };

	if (!inquiry_may_run(chart->inquiry, flow) ||
	    island_of(chart, flow.from) == island_of(chart, flow.to))
		return;
	for (size_t i = 0; i < COUNT_OF(both); i++)
		if (inquiry_is_open(both[i]) && both[i]->purpose == PURPOSE_CONFIRM &&
		    both[i]->company == 1)
			return;
	if (!is_good(chart, flow))
		*LIST_ADD(*flows) = flow;
	if (!is_good(chart, flow_turned(flow)))
		*LIST_ADD(*flows) = flow_turned(flow);
}

static struct counts members_of(const struct chart *chart, uint32_t island)
{
	struct counts members = { 0 };

	list_for_each(node, chart->inquiry->order)
		if (island_of(chart, *node) == island)
			*LIST_ADD(members) = *node;
	return members;
}

/* After the neighbours, each island meets the next one and a node of the mainland. */
static void explore(struct chart *chart, size_t pass)
{
	struct counts mainland = members_of(chart, chart->mainland);
	struct flows flows = { 0 };
	uint32_t before = NOBODY;

	list_for_each(node, chart->inquiry->order) {
		if (pass && island_of(chart, *node) == chart->mainland)
			continue;
		if (before != NOBODY)
			introduce(chart, (struct flow){ before, *node }, &flows);
		if (pass && mainland.count && island_of(chart, *node) == *node)
			introduce(
				chart,
				(struct flow){ *node, (uint32_t)mainland.each[(flows.count + pass) %
									      mainland.count] },
				&flows);
		before = *node;
	}
	inquiry_run_each(chart->inquiry, flows);
	free(mainland.each);
	draw(chart);
}

/* A flow within the group runs between those across, so a fault that has ended is not named. */
static const struct observation *cross(struct inquiry *inquiry, const struct counts *members,
				       const struct counts *mainland, bool group_sends)
{
	const struct observation *proof = NULL;

	for (size_t i = 0; i < CROSSINGS; i++) {
		size_t at = i * members->count / CROSSINGS;
		uint32_t member = (uint32_t)members->each[at];
		struct flow within = { member, (uint32_t)members->each[(at + 1) % members->count] };
		struct flow out = { member,
				    (uint32_t)mainland->each[i * mainland->count / CROSSINGS] };

		if (!inquiry_may_run(inquiry, out) || !inquiry_may_run(inquiry, within) ||
		    (i && !inquiry_is_good(
				  inquiry,
				  inquiry_run_alone(inquiry,
						    group_sends ? within : flow_turned(within)))))
			return NULL;
		proof = inquiry_run_alone(inquiry, group_sends ? out : flow_turned(out));
		if (!inquiry_is_open(proof))
			return NULL;
	}
	return proof;
}

static bool name_island(const struct chart *chart, uint32_t island)
{
	struct inquiry *inquiry = chart->inquiry;
	struct counts members = members_of(chart, island),
		      mainland = members_of(chart, chart->mainland);
	const struct observation *proof = cross(inquiry, &members, &mainland, true);

	if (!proof && inquiry->test->is_directed)
		proof = cross(inquiry, &members, &mainland, false);
	if (proof)
		finding_prove(inquiry->judge, COMPONENT_GROUP, SHOWS_ALWAYS, members, proof);
	free(members.each);
	free(mainland.each);
	return proof;
}

/* If most nodes are cut off from each other, the fault is above them all, and no group's. */
bool ask_about_groups(struct inquiry *inquiry, uint32_t since_experiment)
{
	size_t nodes = inquiry->judge->log.nodes, named = 0, tried = 0;
	struct chart chart = { inquiry, since_experiment,
			       .parents = allocate(nodes, sizeof(uint32_t)),
			       .sizes = allocate(nodes, sizeof(uint32_t)) };

	draw(&chart);
	for (size_t pass = 0; pass < PASSES; pass++)
		explore(&chart, pass);
	for (uint32_t node = 0; node < nodes && tried < GROUPS_MAX; node++) {
		if (2 * chart.sizes[chart.mainland] < inquiry->order.count ||
		    node == chart.mainland || island_of(&chart, node) != node ||
		    chart.sizes[node] < 2)
			continue;
		tried++;
		named += name_island(&chart, node);
	}
	flow_map_free(&chart.latest);
	free(chart.parents);
	free(chart.sizes);
	return named;
}
