#include "judge/past.h"

#include <stdlib.h>
#include <string.h>

#include "judge/baseline.h"
#include "judge/checks.h"
#include "spec/host_index.h"
#include "spec/hostlist.h"

/* Several ranks of one host take its nodes in their order. */
static void match_hosts(struct past *past, const struct strings *hosts)
{
	struct set index = { 0 };

	for (size_t rank = 0; rank < hosts->count; rank++) {
		host_index_add(&index, hosts->each[rank], rank);
		past->nodes[rank] = NOBODY;
	}
	for (uint32_t node = 0; node < past->fleet->nodes.count; node++) {
		const char *host = past->fleet->nodes.each[node].host;
		size_t rank = *host ? host_index_find(&index, host) : NOT_SET;

		while (rank < hosts->count &&
		       (past->nodes[rank] != NOBODY || !host_is(hosts->each[rank], host)))
			rank++;
		past->ranks[node] = rank < hosts->count ? (uint32_t)rank : NOBODY;
		if (rank < hosts->count)
			past->nodes[rank] = node;
	}
	set_free(&index);
}

void past_open(struct past *past, const struct fleet *fleet, const struct strings *hosts,
	       const char *provider, const char *domain)
{
	*past = (struct past){ fleet, NOT_SET, allocate(fleet->nodes.count, sizeof(uint32_t)),
			       .nodes = allocate(hosts->count, sizeof(uint32_t)) };
	match_hosts(past, hosts);
	list_for_each(old, fleet->rails)
		if (past->rail == NOT_SET && !strcmp(old->domain, domain) &&
		    !strcmp(provider_core(old->provider).s, provider_core(provider).s))
			past->rail = (uint64_t)(old - fleet->rails.each);
	list_for_each(pair, fleet->pairs) {
		struct flow flow = { past->ranks[pair->a], past->ranks[pair->b] };

		if (pair->rail == past->rail && flow.from != NOBODY && flow.to != NOBODY)
			flow_map_put(&past->rows, flow_pair(flow),
				     (uint32_t)(pair - fleet->pairs.each));
	}
}

void past_close(struct past *past)
{
	free(past->ranks);
	free(past->nodes);
	flow_map_free(&past->rows);
}

const struct fleet_column *past_column(const struct past *past, const struct fleet_column *like)
{
	if (past->rail == NOT_SET)
		return NULL;
	list_for_each(column, past->fleet->rails.each[past->rail].columns)
		if (!strcmp(column->section, like->section) && column->test == like->test &&
		    column->op == like->op && column->size == like->size &&
		    column->lanes == like->lanes && column->direction == like->direction)
			return column;
	return NULL;
}

/* A test that has a direction has a second column, for the way back. */
static size_t place_of(const struct past *past, const struct fleet_column *column, bool is_back)
{
	return (size_t)(column - past->fleet->rails.each[past->rail].columns.each) +
	       (is_back && column->direction == DIRECTION_FORWARD);
}

float past_figure(const struct past *past, const struct fleet_column *column, struct flow flow)
{
	uint32_t row = flow_map_get(&past->rows, flow_pair(flow));

	if (!column || row == NOBODY)
		return 0;

	const struct fleet_pair *pair = &past->fleet->pairs.each[row];
	size_t place = place_of(past, column, pair->a != past->nodes[flow.from]);

	return (float)known_or(column_value(&pair->values, place), 0);
}

static double worse_of(const struct fleet_column *column, double a, double b)
{
	return column->test == TEST_LAT ? MAX(a, b) : MIN(a, b);
}

/* One screen may have been lucky, so it asks no more of its pair than the ends' medians do. */
float past_baseline(const struct past *past, const struct fleet_column *column, struct flow flow)
{
	if (!column)
		return 0;

	uint32_t row = flow_map_get(&past->rows, flow_pair(flow));
	float own = past_figure(past, column, flow);
	bool stands = own > 0 && (column->test == TEST_LAT ||
				  past->fleet->pairs.each[row].status != STATUS_PAIR_CROWDED);

	if (stands && !column->screened)
		return own;

	double sent = fleet_node_median(past->fleet, past->nodes[flow.from], past->rail,
					place_of(past, column, false));
	double received = fleet_node_median(past->fleet, past->nodes[flow.to], past->rail,
					    place_of(past, column, true));

	if (!is_known(sent + received))
		return own;
	return (float)worse_of(column, worse_of(column, sent, received), stands ? own : sent);
}

uint32_t past_member(const struct past *past, const struct fleet_suspect *suspect, size_t member)
{
	return member < suspect->nodes.count &&
			       suspect->nodes.each[member] < past->fleet->nodes.count
		       ? past->ranks[suspect->nodes.each[member]]
		       : NOBODY;
}

const struct setup *past_setup(const struct past *past, uint32_t rank)
{
	const struct node_rail *own = fleet_node_rail(past->fleet, past->nodes[rank], past->rail);

	return own ? &own->setup : NULL;
}

bool past_judge_pattern(const struct document *baseline, double tolerance, struct result *result)
{
	const struct metric *metric = &metrics[result->test == TEST_BW ? METRIC_TOTAL : METRIC_P50];

	list_for_each(old, baseline->results) {
		if (!results_are_of_one_test(old, result) || old->flows != result->flows ||
		    !result_is_whole(old))
			continue;

		double was = metric_value(metric, old, NULL);
		struct check check =
			check_of("baseline", metric, limit_within(metric, was, tolerance),
				 metric_value(metric, result, NULL));

		check.baseline = was;
		checks_add(result, check);
		return true;
	}
	return false;
}
