/*
 * Bandwidth over a reliable transport. A message counts only once it is known to have arrived:
 * by a credit from the receiver or, where the target sees nothing, by a completion that proves
 * delivery. The window runs ahead of that count, and the clock stops with it.
 */
#include "engine/flow.h"

/* Under --verify, only an unbroken run of messages frees the buffers that they used. */
ALWAYS_INLINE uint64_t creditable(const struct run *run, const struct flow *flow,
				  const struct variant v)
{
	return !v.plain && run->pass.verify && !op_fetches(v.op) ? flow->ledger.missing
								 : flow->arrived;
}

ALWAYS_INLINE int give_credit(struct run *run, struct flow *flow, const struct variant v)
{
	uint64_t arrived = creditable(run, flow, v), step = run->pass.credit;

	while (arrived - flow->credited >= step ||
	       (arrived == run->pass.count && arrived != flow->credited)) {
		int sent = flow_send_credit(run, flow);

		if (sent <= 0)
			return sent;
		flow->credited += MIN(step, arrived - flow->credited);
	}
	return 0;
}

static void confirm(struct run *run, struct flow *flow, uint64_t confirmed)
{
	uint64_t now = run_now(run);

	if (!flow->limit)
		flow_begin(run, flow, now);
	if (now >= flow->deadline)
		flow->goal = MIN(flow->goal, round_up(flow->sent, run->pass.credit));
	flow->confirmed = confirmed = MIN(confirmed, flow->sent);
	flow->limit = MIN(flow->goal, confirmed + run->pass.window);

	/* A paced message has its whole period, or a short run would seem faster than its pace. */
	if (run->ticks_per_message > 0)
		now = MAX(now, flow_due_at(run, flow, confirmed));
	tally_publish(flow->tally, now, confirmed, confirmed, 0);
}

ALWAYS_INLINE void take_credit(struct run *run, struct flow *flow, const struct variant v)
{
	bool by_credit = op_is_seen(v.op) || (!v.plain && run->checks_writes);

	if (!flow->credits)
		return;
	uint64_t confirmed = by_credit ? (flow->credits - 1) * run->pass.credit : flow->delivered;

	if (MIN(confirmed, flow->sent) > flow->confirmed || unlikely(!flow->limit))
		confirm(run, flow, confirmed);
}

/* Gives 1 if it posted anything, 0 if not, and -1 on an error. */
ALWAYS_INLINE int fill_window_plain(struct run *run, struct flow *flow, const struct variant v)
{
	uint64_t sent = flow->sent, limit = flow->limit;
	ssize_t rc = 0;

	/* Only one-sided posts read the count, so for the others it can stay in a register. */
	while (sent < limit && likely(!(rc = flow_post_plain(run, flow, v)))) {
		sent++;
		if (!op_is_seen(v.op))
			flow->sent = sent;
	}
	flow->sent = sent;
	return flow_outcome(run, flow, rc);
}

static int ask_for_check(struct run *run, struct flow *flow)
{
	if (flow->delivered < flow->limit || flow->announced == flow->delivered)
		return 0;
	int sent = flow_ask_for_check(run, flow);

	if (sent > 0)
		flow->announced = flow->delivered;
	return sent;
}

static int fill_window_general(struct run *run, struct flow *flow, uint64_t *wake_at)
{
	uint64_t limit = flow->limit, batch = MAX(run->spec->batch, 1), before = flow->sent;
	int went = 1;

	if (run->ticks_per_message > 0 && flow->sent < limit) {
		uint64_t due = flow_due_by(run, flow, run_now(run));

		if (due < limit) {
			limit = due;
			*wake_at = MIN(*wake_at, flow_due_at(run, flow, due));
		}
	}
	for (; flow->sent < limit && went > 0; flow->sent += went > 0) {
		bool more = flow->sent + 1 < limit && (flow->sent + 1) % batch;

		flow_fill(run, flow, flow->sent);
		went = flow_outcome(run, flow, flow_post_general(run, flow, more ? FI_MORE : 0));
	}
	if (went < 0 || (run->checks_writes && ask_for_check(run, flow) < 0))
		return -1;
	return flow->sent > before;
}

static void rest(const struct run *run)
{
	for (uint64_t until = run_now(run) + run->rest_ticks; run_now(run) < until;)
		;
}

/* One turn for one flow. Gives whether anything moved, or -1. */
ALWAYS_INLINE int step(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries,
		       uint64_t *wake_at, const struct variant v)
{
	int posted =
		v.plain ? fill_window_plain(run, flow, v) : fill_window_general(run, flow, wake_at);
	ssize_t reaped = posted < 0 ? -1 : flow_reap(run, flow, entries, v);

	if (unlikely(reaped < 0 || flow_replenish(run, flow, v)))
		return -1;
	if (!flow->initiates && unlikely(give_credit(run, flow, v)))
		return -1;
	if (reaped) {
		TALLY_STORE(flow->tally->heard, flow->arrived);
		if (flow->initiates)
			take_credit(run, flow, v);
	}
	if (op_is_seen(v.op) && run->rest_ticks && !flow->initiates && reaped < REAP_MAX / 2)
		rest(run);
	return posted || reaped;
}

ALWAYS_INLINE int stream(struct run *run, bool until_stopped, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	bool finished = false;

	while (!finished && !run_stopped(run)) {
		uint64_t wake_at = UINT64_MAX;
		bool moved = false;

		finished = !until_stopped;
		for (struct flow *flow = run->flows; flow < run->flows + run->count; flow++) {
			int rc = step(run, flow, entries, &wake_at, v);

			if (unlikely(rc < 0))
				return -1;
			moved |= rc;
			finished &= flow->confirmed >= flow->goal;
			if (!v.plain && finished) /* the last paced message has its period too */
				finished = run_now(run) >= flow->tally->last;
		}
		if (!v.plain && !moved && !finished)
			run_idle(run, wake_at);
	}
	return 0;
}

int stream_run(struct run *run, bool until_stopped)
{
	return SPECIALISE(stream, run, until_stopped);
}
