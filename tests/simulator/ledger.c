#include "ledger.h"

#include <stdlib.h>
#include <string.h>

#define CONTENDED_SHARE 0.9
#define CPU_WAIT_MARGIN 0.05

static const struct scenario_test *find_test(const struct scenario *scenario, const char *name)
{
	list_for_each(test, scenario->tests)
		if (!strcmp(*test->words.each, name))
			return test;
	return NULL;
}

static void put_figures(struct entry *entry, const struct flow *flow)
{
	double seconds = (double)(flow->last_ns - flow->start_ns) / 1e9;
	double moving_us = (seconds * 1e9 - (double)flow->stalled_ns) / 1e3;
	double cpu_wait = (flow->waited_ns[0] + flow->waited_ns[1]) / 1e9 / seconds;

	if (flow->is_ping)
		entry->latency_us = moving_us / 2 / (double)flow->confirmed;
	else
		entry->bytes_per_s = (double)(flow->confirmed * flow->size) / seconds;
	entry->share = flow->messages.actual / flow->messages.sound;
	entry->share_alone = flow->messages.alone / flow->messages.ideal;
	entry->is_contended = flow->shared_hops & (1 << HOP_UP | 1 << HOP_DOWN) &&
			      flow->messages.actual < CONTENDED_SHARE * flow->messages.alone;
	entry->is_starved = cpu_wait > 0 && entry->share >= 1 - cpu_wait - CPU_WAIT_MARGIN;
}

/* What a fault does to a pair's rails at one time is one piece of evidence. */
static void find_echoes(struct entry *entries, size_t count)
{
	for (struct entry *entry = entries; entry < entries + count; entry++)
		for (struct entry *other = entries; other < entry; other++)
			if (other->culprit == entry->culprit && other->rail != entry->rail &&
			    !other->is_echo && !entry->is_echo)
				(entry->share < other->share ? other : entry)->is_echo = true;
}

/* A test with its rails together has one figure, which the entry of its worst rail stands for. */
static void join_rails(struct entry *entries, const struct connection *connection)
{
	struct entry *worst = entries;
	double actual = 0, sound = 0;

	list_for_each(flow, connection->flows) {
		struct entry *entry = &entries[flow - connection->flows.each];

		actual += flow->messages.actual;
		sound += flow->messages.sound;
		entry->joint_share = 1;
		worst = entry->share < worst->share ? entry : worst;
	}
	worst->joint_share = actual / sound;
}

void ledger_note(struct ledger *ledger, const struct fabric *fabric,
		 const struct connection *connection, const struct result *result, uint64_t step_ns)
{
	const struct step *step = connection->test->step;
	const struct scenario_test *test = find_test(ledger->scenario, result->section);
	bool is_one_figure = connection->rail_count > 1 && test && test->has_rails_together;

	ledger->timeout_ns = coordinator_silence_limit_ns(step->coordinator);
	list_for_each(flow, connection->flows) {
		const struct fault *culprit = flow->culprit;
		struct entry *entry = LIST_ADD(ledger->entries);

		*entry = (struct entry){
			flow->from,
			flow->to,
			flow->rail,
			flow->size,
			test,
			step_ns,
			flow->last_ns,
			fabric->now_ns,
			.is_ping = flow->is_ping,
			.is_whole = result_is_whole(result),
			.is_corrupt = flow->is_corrupt,
			.is_of_overlap = step->counts_overlap,
			.is_load = step->meanwhile,
			.is_only_flow = step->most_flows == 1 && !is_one_figure,
			.is_beside_rails = connection->rail_count > 1 && !is_one_figure,
			.bytes_per_s = ABSENT,
			.latency_us = ABSENT,
			.screen_luck = connection->test->spec->is_screen ? flow->luck : 1,
			.share = ABSENT,
			.share_alone = ABSENT,
			.stall_ns = flow->longest_stall_ns,
			.starts_late = step->counts_overlap && flow->delay_ns &&
				       flow->delay_ns == flow->stalled_ns,
		};
		if (entry->is_whole)
			put_figures(entry, flow);
		if (!entry->is_whole || entry->stall_ns)
			culprit = flow_disruption(flow, step_ns, fabric->now_ns);
		entry->culprit = culprit ? (uint64_t)(culprit - fabric->faults.each) : NOT_SET;
		entry->joint_share = entry->share;
	}

	struct entry *added =
		ledger->entries.each + ledger->entries.count - connection->flows.count;

	if (is_one_figure)
		join_rails(added, connection);
	else
		find_echoes(added, connection->flows.count);
}

void ledger_finish(struct ledger *ledger, const struct agents *agents, const struct fabric *fabric)
{
	ledger->hosts = allocate(fabric->blueprint->nodes, sizeof(*ledger->hosts));
	list_for_each(rank, agents->ranks)
		ledger->hosts[rank->host.number] = (struct ledger_host){ true, rank->given_up_ns };
	list_for_each(fault, fabric->faults)
		*LIST_ADD(ledger->faults) = *fault;
	ledger->end_ns = fabric->now_ns;
}

void ledger_close(struct ledger *ledger)
{
	free(ledger->entries.each);
	free(ledger->faults.each);
	free(ledger->hosts);
}
