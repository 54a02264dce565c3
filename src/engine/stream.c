/*
 * Bandwidth over a reliable transport. A message counts only once it is known to have arrived:
 * by a credit from the receiver or, where the target sees nothing, by a completion that proves
 * delivery. The window runs ahead of that count, and the clock stops with it.
 */
#include "engine/flow.h"

/* Under --verify, only an unbroken run of messages frees the buffers that they used. */
ALWAYS_INLINE uint64_t creditable(const struct loop *loop, const struct flow *flow,
				  const struct variant v)
{
	return !v.plain && loop->run.verify && !op_fetches(v.op) ? flow->arrivals.missing
								 : flow->arrived;
}

ALWAYS_INLINE int give_credit(struct loop *loop, struct flow *flow, const struct variant v)
{
	uint64_t arrived = creditable(loop, flow, v), step = loop->run.credit;

	while (arrived - flow->credited >= step ||
	       (arrived == loop->run.count && arrived != flow->credited)) {
		int sent = flow_send_credit(loop, flow);

		if (sent <= 0)
			return sent;
		flow->credited += MIN(step, arrived - flow->credited);
	}
	return 0;
}

/* A timed run ends on a whole credit, and on a write that has a fence. */
static uint64_t last_goal(const struct loop *loop, const struct flow *flow)
{
	return round_up(flow->sent + (loop->op == OP_WRITE && flow->fenced < flow->sent),
			loop->run.credit);
}

static void confirm(struct loop *loop, struct flow *flow, uint64_t confirmed)
{
	uint64_t now = loop_now(loop);

	if (!flow->limit)
		flow_begin(loop, flow, now);
	if (flow_is_due_to_end(loop, flow, now))
		flow->goal = MIN(flow->goal, last_goal(loop, flow));
	flow->confirmed = confirmed = MIN(confirmed, flow->sent);
	flow->limit = MIN(flow->goal, confirmed + loop->run.window);

	/* A paced message has its whole period, or a short run would seem faster than its pace. */
	if (loop->ticks_per_message > 0)
		now = MAX(now, flow_due_at(loop, flow, confirmed));
	counters_publish(flow->counters, now, confirmed, confirmed, 0);
}

/* Space the fences by the rate since the last confirmation, so that a period holds many. */
static void space_fences(const struct loop *loop, struct flow *flow)
{
	uint64_t now = loop_now(loop), ticks = now - MIN(flow->counters->last, now - 1);
	double writes = (double)(flow->delivered - flow->confirmed) * (double)loop->fence_ticks /
			(double)ticks;

	flow->fence_every = (uint64_t)CLAMP(writes, 1.0, (double)loop->fence_every);
}

ALWAYS_INLINE void take_credit(struct loop *loop, struct flow *flow, const struct variant v)
{
	bool by_credit = op_is_seen(v.op) || (!v.plain && loop->checks_writes);

	if (!flow->credits)
		return;
	uint64_t confirmed = by_credit ? (flow->credits - 1) * loop->run.credit : flow->delivered;

	if (v.op == OP_WRITE && loop->fence_ticks && confirmed > flow->confirmed)
		space_fences(loop, flow);
	if (MIN(confirmed, flow->sent) > flow->confirmed || unlikely(!flow->limit))
		confirm(loop, flow, confirmed);
}

/* Gives 1 if it posted anything, 0 if not, and -1 on an error. */
ALWAYS_INLINE int fill_window_plain(struct loop *loop, struct flow *flow, const struct variant v)
{
	uint64_t sent = flow->sent, limit = flow->limit;
	ssize_t rc = 0;

	/* Only one-sided posts read the count, so for the others it can stay in a register. */
	while (sent < limit && likely(!(rc = flow_post_plain(loop, flow, v)))) {
		sent++;
		if (!op_is_seen(v.op))
			flow->sent = sent;
	}
	flow->sent = sent;
	return flow_outcome(loop, flow, rc);
}

static int ask_for_check(struct loop *loop, struct flow *flow)
{
	if (flow->delivered < flow->limit || flow->announced == flow->delivered)
		return 0;
	int sent = flow_ask_for_check(loop, flow);

	if (sent > 0)
		flow->announced = flow->delivered;
	return sent;
}

static int fill_window_general(struct loop *loop, struct flow *flow, uint64_t *wake_at)
{
	uint64_t limit = flow->limit, batch = MAX(loop->spec->batch, 1), before = flow->sent;
	int went = 1;

	if (loop->ticks_per_message > 0 && flow->sent < limit) {
		uint64_t due = flow_due_by(loop, flow, loop_now(loop));

		if (due < limit) {
			limit = due;
			*wake_at = MIN(*wake_at, flow_due_at(loop, flow, due));
		}
	}
	for (; flow->sent < limit && went > 0; flow->sent += went > 0) {
		bool more = flow->sent + 1 < limit && (flow->sent + 1) % batch;

		if (loop->run.verify && verify_fill_next(loop, flow))
			return -1;
		went = flow_outcome(loop, flow, flow_post_general(loop, flow, more ? FI_MORE : 0));
	}
	if (went < 0 || (loop->checks_writes && ask_for_check(loop, flow) < 0))
		return -1;
	return flow->sent > before;
}

static void rest(const struct loop *loop)
{
	for (uint64_t until = loop_now(loop) + loop->rest_ticks; loop_now(loop) < until;)
		;
}

/* One turn for one flow. Gives whether anything moved, or -1. */
ALWAYS_INLINE int step(struct loop *loop, struct flow *flow, struct fi_cq_data_entry *entries,
		       uint64_t *wake_at, const struct variant v)
{
	int posted = v.plain ? fill_window_plain(loop, flow, v)
			     : fill_window_general(loop, flow, wake_at);
	ssize_t reaped = posted < 0 ? -1 : flow_reap(loop, flow, entries, v);

	if (unlikely(reaped < 0 || flow_replenish(loop, flow, v)))
		return -1;
	if (flow->initiates) {
		if (reaped)
			take_credit(loop, flow, v);
		return posted || reaped;
	}
	if (unlikely(give_credit(loop, flow, v)))
		return -1;
	flow_hear(loop, flow);
	if (op_is_seen(v.op) && reaped < REAP_MAX / 2 && loop->rest_ticks)
		rest(loop);
	return posted || reaped;
}

ALWAYS_INLINE int stream(struct loop *loop, bool until_stopped, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	bool finished = false;

	while (!finished && !loop_stopped(loop)) {
		uint64_t wake_at = UINT64_MAX;
		bool moved = false;

		finished = !until_stopped;
		for (struct flow *flow = loop->flows; flow < loop->flows + loop->count; flow++) {
			int rc = step(loop, flow, entries, &wake_at, v);

			if (unlikely(rc < 0))
				return -1;
			moved |= rc;
			finished &= flow->confirmed >= flow->goal;
			if (!v.plain && finished) /* the last paced message has its period too */
				finished = loop_now(loop) >= flow->counters->last;
		}
		if (!v.plain && !moved && !finished)
			loop_idle(loop, wake_at);
	}
	return 0;
}

int stream_run(struct loop *loop, bool until_stopped)
{
	return SPECIALISE(stream, loop, until_stopped);
}
