/*
 * Bandwidth over a reliable transport. A message counts only once it is known to have arrived:
 * by a credit from the receiver or, where the target sees nothing, by a completion that proves
 * delivery. The window runs ahead of that count, and the clock stops with it.
 */
#include "engine/flow.h"

#include <math.h>

#define BARRIER_NAP_NS (20 * NS_PER_US)

/* A fitted window aims this share of the time past the deadline, so that it stays full until then.
 */
enum { OVERRUN_SHARE = 32 };

/* Under --verify, only an unbroken run of messages frees the buffers that they used. */
ALWAYS_INLINE uint64_t creditable(const struct loop *loop, const struct flow *flow,
				  const struct variant v)
{
	return !v.plain && loop->run.verify && !op_fetches(v.op) ? flow->arrivals.missing
								 : flow->arrived;
}

/* The first credit says that this end is ready, and one more answers the sender's hail. */
ALWAYS_INLINE int give_credit(struct loop *loop, struct flow *flow, const struct variant v)
{
	while (flow->handled <= flow->credits || creditable(loop, flow, v) >= flow->credit_due) {
		int sent = flow_send_credit(loop, flow);

		if (sent <= 0)
			return sent;
		if (flow->handled <= flow->credits)
			flow->handled++;
		else
			flow->credit_due = loop_credit_boundary(loop, flow->credit_due + 1);
	}
	return 0;
}

/* The first count at which a stream can drain: a whole credit, and a write that has a fence. */
static uint64_t next_stop(const struct loop *loop, const struct flow *flow)
{
	return loop_credit_boundary(
		loop, flow->sent + (loop->op == OP_WRITE && flow->fenced < flow->sent));
}

static double messages_per_tick(const struct flow *flow, uint64_t now)
{
	return (double)flow->confirmed / (double)MAX(now - flow->first_start, 1);
}

/* A stretched phase ends when it has had enough messages, which on a fast link is at its earliest.
 */
static void move_deadline(struct flow *flow, uint64_t now)
{
	double missing = (double)(flow->enough - MIN(flow->confirmed, flow->enough));
	double ticks = fmin(ceil(missing / messages_per_tick(flow, now)), 0x1p62);

	flow->deadline = CLAMP(now + (uint64_t)ticks, flow->earliest, flow->latest);
}

/*
 * The window at most doubles in a round trip, since a shaper's burst looks like a fast link. It
 * holds what can drain by the deadline, and two round trips more, which keep a long link full.
 */
static uint64_t fitted_window(const struct loop *loop, const struct flow *flow, uint64_t now)
{
	uint64_t ticks = flow->deadline - MIN(now, flow->deadline) + 2 * flow->round_trip +
			 (flow->deadline - flow->start) / OVERRUN_SHARE;
	uint64_t most = loop->run.first_window + flow->confirmed;
	double drained = messages_per_tick(flow, now) * (double)ticks;

	if (loop->checks_writes) /* the target checks one credit's worth at a time */
		return 1;
	return flow->confirmed && drained < (double)most ? (uint64_t)drained + 1 : most;
}

static void fit_limit(const struct loop *loop, struct flow *flow, uint64_t now)
{
	uint64_t window = fitted_window(loop, flow, now);

	if (window < loop->run.window) {
		uint64_t stop = MAX(loop_credit_boundary(loop, flow->confirmed + window),
				    next_stop(loop, flow));

		flow->fence_at = flow->limit = MIN(flow->limit, stop);
	} else if (window >= 2 * loop->run.window && now < flow->earliest) {
		flow->refit_at = now + (flow->earliest - now) / 2;
	}
	if (loop->op == OP_WRITE && !loop->fence_ticks) /* a window holds several fences */
		flow->fence_every =
			CLAMP((flow->limit - flow->confirmed) / 4, 1, loop->fence_every);
	if (flow->limit - flow->confirmed > flow->counters->window)
		COUNTER_STORE(flow->counters->window, flow->limit - flow->confirmed);
}

static void confirm(struct loop *loop, struct flow *flow, uint64_t confirmed, uint64_t now)
{
	flow->confirmed = confirmed;
	if (flow->earliest < flow->latest && confirmed)
		move_deadline(flow, now);
	if (flow_is_due_to_end(loop, flow, now) && flow->sent > flow->uncounted)
		flow->goal = MIN(flow->goal, next_stop(loop, flow));
	flow->fence_at = flow->goal;
	flow->limit = MIN(flow->goal, confirmed + loop->run.window);
	if (loop->run.first_window && now >= flow->refit_at)
		fit_limit(loop, flow, now);

	/* A paced message has its whole period, or a short run would seem faster than its pace. */
	if (loop->ticks_per_message > 0)
		now = MAX(now, flow_due_at(loop, flow, confirmed));
	counters_publish(flow->counters, now, confirmed, confirmed, 0);
	if (unlikely(flow->is_warming_up) && confirmed >= flow->goal) {
		flow->is_warming_up = false;
		flow->goal = UINT64_MAX;
		flow->limit = 0;
		++*flow->warm_lanes;
	}
}

/*
 * Start the next phase, if it may start. A fitted window needs the round trip of the empty link,
 * so it first hails the receiver. The lanes of a device share one figure, so they all wait for the
 * last to warm up. Gives whether it started, or -1.
 */
static COLD int try_to_begin(struct loop *loop, struct flow *flow, uint64_t *wake_at)
{
	uint64_t now = loop_now(loop), greetings = loop->run.first_window ? 2 : 1;

	if (flow->credits && flow->credits < greetings && !flow->hailed_at) {
		int sent = flow_send_credit(loop, flow);

		flow->hailed_at = sent > 0 ? now : 0;
		return sent;
	}
	if (flow->credits < greetings)
		return 0;
	if (!flow->sent) {
		flow->handled = greetings;
		flow->round_trip = flow->hailed_at ? now - flow->hailed_at : 0;
	} else if (*flow->warm_lanes < spec_total_lanes(loop->spec) / spec_rails(loop->spec)) {
		*wake_at = MIN(*wake_at, now + clock_ticks_in(&loop->clock, BARRIER_NAP_NS));
		return 0;
	}
	flow_begin(loop, flow, now);
	confirm(loop, flow, flow->confirmed, now);
	return 1;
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
	uint64_t confirmed = by_credit ? flow->confirmed : flow->delivered;

	for (; by_credit && flow->handled < flow->credits; flow->handled++)
		confirmed = loop_credit_boundary(loop, confirmed + 1);
	if (v.op == OP_WRITE && loop->fence_ticks && confirmed > flow->confirmed)
		space_fences(loop, flow);
	if (MIN(confirmed, flow->sent) > flow->confirmed)
		confirm(loop, flow, MIN(confirmed, flow->sent), loop_now(loop));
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
		if (reaped && likely(flow->limit))
			take_credit(loop, flow, v);
		if (unlikely(!flow->limit) && (posted = try_to_begin(loop, flow, wake_at)) < 0)
			return -1;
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
