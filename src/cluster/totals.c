/* A pattern's bandwidth: the total of each step, the slowest flow, and each node's share. */
#include "cluster/pattern_case.h"

#include <stdlib.h>

struct rates {
	double *each;
	size_t count;
};

/* One for each rank. */
struct node_rates {
	double sent, received;		     /* in the step in progress */
	struct rates all_sent, all_received; /* in each step */
};

struct totals {
	const struct pattern_run *pattern_run;
	struct node_rates *nodes;
	struct rates flows;
};

static void add_rate(struct totals *totals, uint32_t from, uint32_t to, double bytes_per_s)
{
	struct flow_rate *slowest = &totals->pattern_run->result->slowest_flow;

	if (!is_known(bytes_per_s))
		return;
	totals->nodes[from].sent += bytes_per_s;
	totals->nodes[to].received += bytes_per_s;
	*LIST_ADD(totals->flows) = bytes_per_s;
	if (bytes_per_s >= slowest->bytes_per_s)
		return;
	slowest->bytes_per_s = bytes_per_s;
	string_set(&slowest->from, rank_name(totals->pattern_run->run, from));
	string_set(&slowest->to, rank_name(totals->pattern_run->run, to));
}

static void close_node(struct node_rates *node)
{
	if (node->sent > 0)
		*LIST_ADD(node->all_sent) = node->sent;
	if (node->received > 0)
		*LIST_ADD(node->all_received) = node->received;
	node->sent = node->received = 0;
}

static void add_flows(struct totals *totals, const struct flow *flows,
		      const struct results *results)
{
	for (size_t i = 0; i < results->count; i++) {
		const struct figures *figures = &results->each[i].figures;

		add_rate(totals, flows[i].from, flows[i].to,
			 known_or(figures->forward.bytes_per_s, figures->total.bytes_per_s));
		add_rate(totals, flows[i].to, flows[i].from, figures->reverse.bytes_per_s);
		pattern_add_flow(totals->pattern_run, flows[i], &results->each[i]);
	}
	for (size_t i = 0; i < results->count; i++) {
		close_node(&totals->nodes[flows[i].from]);
		close_node(&totals->nodes[flows[i].to]);
	}
}

/* The result has the lowest total, of the steps that have the most flows. */
static void add_total(struct result *summary, size_t flows, double total)
{
	summary->steps = known_or(summary->steps, 0) + 1;
	if ((double)flows < summary->flows ||
	    ((double)flows == summary->flows && total >= summary->total_bytes_per_s))
		return;
	summary->flows = (double)flows;
	summary->total_bytes_per_s = total;
}

static int measure_steps(struct totals *totals, const struct schedule *schedule)
{
	const struct pattern_run *pattern_run = totals->pattern_run;
	const struct match *end = schedule->matches + schedule->count;
	int rc = 0;

	for (const struct match *first = schedule->matches; !rc && first < end;) {
		pattern_begin_step(pattern_run, first->round, schedule->rounds);
		struct flows flows = pattern_list_flows(pattern_run, first, end);
		struct staging staging = { 0 };

		rc = pattern_run_flows(pattern_run, flows, PURPOSE_SCREEN, &staging);
		if (!rc) {
			add_flows(totals, flows.each, &staging.results);
			add_total(pattern_run->result, flows.count, staging.total);
		}
		pace_end_step(pattern_run->run);
		first += flows.count;
		results_free(&staging.results);
		free(flows.each);
	}
	return rc;
}

/* What an incast's senders get is only their part of the receiver's link, so it is no total. */
static void put_shares(const struct totals *totals, struct result *summary)
{
	const struct pattern_run *pattern_run = totals->pattern_run;
	const struct pattern *pattern = &pattern_run->pattern;

	for (const uint32_t *rank = pattern->order; rank < pattern->order + pattern->count;
	     rank++) {
		struct node_rates *node = &totals->nodes[*rank];
		struct node_share *share = pattern_add_share(pattern_run, *rank);

		if (pattern->kind != PATTERN_INCAST)
			share->sent_bytes_per_s =
				median_of(node->all_sent.each, node->all_sent.count);
		share->received_bytes_per_s =
			median_of(node->all_received.each, node->all_received.count);
		summary->least_node_bytes_per_s =
			fmin(summary->least_node_bytes_per_s,
			     fmin(share->sent_bytes_per_s, share->received_bytes_per_s));
		free(node->all_sent.each);
		free(node->all_received.each);
	}
}

int totals_measure(const struct pattern_run *pattern_run)
{
	struct totals totals = { pattern_run, .nodes = allocate(pattern_run->run->coordinator.count,
								sizeof(struct node_rates)) };
	struct result *summary = pattern_run->result;
	struct traffic *typical = &summary->figures.total;
	struct schedule schedule;

	pattern_make(&schedule, &pattern_run->pattern);

	int rc = measure_steps(&totals, &schedule);

	put_shares(&totals, summary);
	typical->bytes_per_s = median_of(totals.flows.each, totals.flows.count);
	typical->messages_per_s = typical->bytes_per_s / (double)summary->size;
	schedule_close(&schedule);
	free(totals.nodes);
	free(totals.flows.each);
	return rc;
}
