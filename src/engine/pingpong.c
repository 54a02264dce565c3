/*
 * Latency over a reliable transport: one message in flight, and every round trip timed.
 * The bookkeeping for one round trip is done while the next one's message is on its way.
 */
#include "engine/flow.h"

#include <string.h>

enum { FAILED = -1, STOPPED, DONE };

/* Under --poll-memory, a write's last byte. Never 0, which the buffer starts with. */
static uint8_t marker(uint64_t index)
{
	return (uint8_t)(index % 255 + 1);
}

static int poll_memory(struct loop *loop, struct flow *flow)
{
	const char *payload = flow->lane->in.base;
	size_t last = loop->run.size - 1;

	if (__atomic_load_n((const uint8_t *)payload + last, __ATOMIC_ACQUIRE) !=
	    marker(flow->arrived))
		return 0;
	if (loop->run.verify && verify_payload(loop, payload, last, flow->arrived))
		return -1;
	flow->arrived++;
	return 0;
}

/* Poll until `*counter` reaches `target`. */
ALWAYS_INLINE int await(struct loop *loop, struct flow *flow, const uint64_t *counter,
			uint64_t target, struct fi_cq_data_entry *entries, const struct variant v)
{
	while (*counter < target) {
		if (unlikely(flow_replenish(loop, flow, v)))
			return FAILED;
		ssize_t count = lane_reap(flow->lane, entries, &loop->err);

		/* As a rule only one thing is under way, and the clock is running. */
		if (unlikely(count == 1 ? flow_take(loop, flow, entries, v)
					: flow_take_all(loop, flow, entries, count, v) < 0))
			return FAILED;
		if (!v.plain && loop->spec->poll_memory && poll_memory(loop, flow))
			return FAILED;
		if (!count && loop_stopped(loop))
			return STOPPED;
		if (!v.plain && !count)
			loop_idle(loop, UINT64_MAX);
	}
	return DONE;
}

ALWAYS_INLINE int await_answer(struct loop *loop, struct flow *flow,
			       struct fi_cq_data_entry *entries, const struct variant v)
{
	bool completes = op_fetches(v.op) || (v.op == OP_WRITE && loop->spec->await_delivery);

	return await(loop, flow, completes ? &flow->delivered : &flow->arrived, flow->sent, entries,
		     v);
}

static int fill(struct loop *loop, struct flow *flow)
{
	if (loop->run.verify && verify_fill_next(loop, flow))
		return -1;
	if (loop->spec->poll_memory && flow->lane->free)
		flow->lane->free->buffer[loop->run.size - 1] = (char)marker(flow->sent);
	return 0;
}

ALWAYS_INLINE int post(struct loop *loop, struct flow *flow, struct fi_cq_data_entry *entries,
		       const struct variant v)
{
	for (;;) {
		ssize_t rc =
			v.plain ? flow_post_plain(loop, flow, v) : flow_post_general(loop, flow, 0);

		if (likely(!rc)) {
			flow->sent++;
			return DONE;
		}
		if (flow_outcome(loop, flow, rc) < 0 || flow_reap(loop, flow, entries, v) < 0)
			return FAILED;
		if (loop_stopped(loop))
			return STOPPED;
		if (!v.plain && fill(loop, flow)) /* the first free slot may be another by now */
			return FAILED;
	}
}

/*
 * Wait for the next ping's turn, and give the tick from which to time it. A round trip is
 * reported halved, but a late start delays a message in full: so that counts twice.
 */
static uint64_t take_turn(struct loop *loop, struct flow *flow, uint64_t previous_end)
{
	bool paced = loop->ticks_per_message > 0;
	uint64_t due = paced ? flow_due_at(loop, flow, flow->sent) : previous_end, now;

	if (!paced && flow->sent > flow->uncounted)
		due += clock_ticks_in(&loop->clock, loop->spec->gap_ns);
	while ((now = loop_now(loop)) < due && !loop_stopped(loop)) {
		if (loop->spec->wait == WAIT_BLOCK)
			clock_sleep(MIN(clock_ns_in(&loop->clock, due - now), 5 * NS_PER_MS));
	}
	if (!paced || now < due)
		return now;
	return spec_times_completion(loop->spec) ? due : due - (now - due);
}

ALWAYS_INLINE bool wants_more(const struct loop *loop, const struct flow *flow, uint64_t now)
{
	return likely(flow->sent < flow->goal && now < flow->deadline && !loop_stopped(loop));
}

ALWAYS_INLINE void record(struct loop *loop, struct flow *flow, uint64_t start, uint64_t end,
			  uint64_t done)
{
	histogram_record(loop->histogram, end - start);
	counters_advance(flow->counters, end, done);
}

/* Count what fi_cq_read gave, away from the loop that asked. */
static COLD int take_others(struct loop *loop, struct flow *flow,
			    const struct fi_cq_data_entry *entries, ssize_t count)
{
	count = lane_reaped(flow->lane, count, &loop->err);
	return flow_take_all(loop, flow, entries, count, (struct variant){ .op = loop->op }) < 0
		       ? -1
		       : 0;
}

/*
 * An injected message has no completion, so its answer comes alone. This keeps such round trips
 * going, with few enough values for the registers, and leaves all else to ping_plain. A ping is
 * under way when it is called, and the same or a later one, timed from `*started`, when it returns.
 */
ALWAYS_INLINE int inject_round_trips(struct loop *loop, struct flow *flow, uint64_t *started,
				     const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	struct lane *lane = flow->lane;

	for (;;) {
		ssize_t count;

		while (unlikely((count = fi_cq_read(lane->queue, entries, REAP_MAX)) != 1))
			if (count != -FI_EAGAIN || loop_stopped(loop))
				return take_others(loop, flow, entries, count);
		struct slot *slot = entries->op_context;
		uint64_t end = clock_cycles();

		if (unlikely(!slot->receives || entries->len != loop->arrival_length ||
			     !wants_more(loop, flow, end) ||
			     lane_inject(lane, flow_plain_transfer(loop, lane, v))))
			return take_others(loop, flow, entries, 1);
		flow->arrived++;
		record(loop, flow, *started, end, flow->sent++);
		*started = end;
		if (unlikely(lane_receive(lane, v.op == OP_TAGGED, slot))) {
			slot_push(&lane->unposted, slot);
			return 0;
		}
	}
}

static NOINLINE int inject_loop(struct loop *loop, struct flow *flow, uint64_t *started)
{
	return loop->op == OP_SEND
		       ? PLAIN(inject_round_trips, OP_SEND, true, loop, flow, started)
		       : PLAIN(inject_round_trips, OP_TAGGED, true, loop, flow, started);
}

/* Each round trip starts where the one before ended, so it takes one reading of the clock. */
ALWAYS_INLINE int ping_plain(struct loop *loop, struct flow *flow, uint64_t start,
			     struct fi_cq_data_entry *entries, const struct variant v)
{
	int rc = post(loop, flow, entries, v);

	while (rc == DONE) {
		if (unlikely(flow_replenish(loop, flow, v)))
			return FAILED;
		if (v.inject && op_is_message(v.op) && loop->clock.cycles &&
		    !flow->lane->unposted && inject_loop(loop, flow, &start))
			return FAILED;
		rc = await_answer(loop, flow, entries, v);
		if (unlikely(rc != DONE))
			break;
		uint64_t end = loop_now(loop), done = flow->sent;

		rc = wants_more(loop, flow, end) ? post(loop, flow, entries, v) : STOPPED;
		record(loop, flow, start, end, done);
		start = end;
	}
	return rc;
}

/* The target does not see a write arrive, so it is asked to check each, off the clock. */
static int have_write_checked(struct loop *loop, struct flow *flow,
			      struct fi_cq_data_entry *entries)
{
	const struct variant v = { .op = OP_WRITE };
	int asked;

	while (!(asked = flow_ask_for_check(loop, flow))) {
		if (flow_reap(loop, flow, entries, v) < 0)
			return FAILED;
		if (loop_stopped(loop))
			return STOPPED;
	}
	return asked < 0 ? FAILED : await(loop, flow, &flow->credits, flow->sent + 1, entries, v);
}

ALWAYS_INLINE int ping_general(struct loop *loop, struct flow *flow, uint64_t end,
			       struct fi_cq_data_entry *entries, const struct variant v)
{
	uint64_t gap = clock_ticks_in(&loop->clock, loop->spec->gap_ns);

	while (wants_more(loop, flow, end + (flow->sent > flow->uncounted ? gap : 0))) {
		if (fill(loop, flow))
			return FAILED;
		uint64_t start = take_turn(loop, flow, end);
		int rc = post(loop, flow, entries, v);

		if (rc != DONE || (rc = await_answer(loop, flow, entries, v)) != DONE)
			return rc;
		end = loop_now(loop);
		loop_record(loop, end - start);
		counters_advance(flow->counters, end, flow->sent);
		if (loop->checks_writes && (rc = have_write_checked(loop, flow, entries)) != DONE)
			return rc;
	}
	return DONE;
}

ALWAYS_INLINE int ping(struct loop *loop, uint64_t start, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];

	return v.plain ? ping_plain(loop, loop->flows, start, entries, v)
		       : ping_general(loop, loop->flows, start, entries, v);
}

/* Ping until the goal or the deadline. The first round trip is timed from `start`. */
static int ping_from(struct loop *loop, uint64_t start)
{
	return SPECIALISE(ping, loop, start) == FAILED ? -1 : 0;
}

/* The warm-up or the measurement. One that is stretched first has its least number of pings. */
static int ping_phase(struct loop *loop, struct flow *flow, uint64_t count)
{
	flow->goal = count ? flow->sent + count : UINT64_MAX;
	flow_begin(loop, flow, loop_now(loop));
	if (flow->earliest == flow->latest)
		return ping_from(loop, flow->start);
	flow->goal = flow->enough;
	if (ping_from(loop, flow->start))
		return -1;
	flow->goal = UINT64_MAX;
	flow->deadline = flow->earliest;
	return wants_more(loop, flow, flow->counters->last) ? ping_from(loop, loop_now(loop)) : 0;
}

/*
 * A foreign protocol has the answering end report too. It times from one ping to the next,
 * so the wait for the first, which is the peer's start-up, counts only if it is the only one.
 */
static void record_answer(struct loop *loop, struct flow *flow, uint64_t *previous)
{
	uint64_t now = loop_now(loop), done = flow->sent;

	if (done == 1 && flow->goal > 1) {
		flow_begin(loop, flow, now);
	} else {
		uint64_t span = now - flow->start;

		loop_record(loop, now - *previous);
		counters_publish(flow->counters, now + (done > 1 ? span / (done - 1) : 0), done,
				 done, 0);
	}
	*previous = now;
}

ALWAYS_INLINE int pong(struct loop *loop, struct flow *flow, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	uint64_t previous = flow->start;
	int rc = DONE;

	while (rc == DONE && flow->sent < flow->goal) {
		rc = await(loop, flow, &flow->arrived, flow->sent + 1, entries, v);
		if (unlikely(rc != DONE))
			break;
		rc = !v.plain && fill(loop, flow) ? FAILED : post(loop, flow, entries, v);
		if (unlikely(loop->foreign_pattern) && rc == DONE)
			record_answer(loop, flow, &previous);
	}
	return rc == FAILED ? -1 : 0;
}

int pingpong_ping(struct loop *loop)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	struct flow *flow = loop->flows;
	int rc = DONE;

	if (!loop->foreign_pattern)
		rc = await(loop, flow, &flow->credits, 1, entries,
			   (struct variant){ .op = loop->op });
	if (rc != DONE || lane_replenish(flow->lane, loop->op == OP_TAGGED, &loop->err))
		return rc == STOPPED ? 0 : -1;
	if (flow->is_warming_up) {
		rc = ping_phase(loop, flow, loop->run.warmup.count);
		if (rc || loop_stopped(loop))
			return rc;
		memset(loop->histogram, 0, sizeof(*loop->histogram));
		flow->is_warming_up = false;
	}
	return ping_phase(loop, flow, loop->run.count);
}

int pingpong_pong(struct loop *loop, uint64_t count)
{
	struct flow *flow = loop->flows;
	int said = loop->foreign_pattern ? 1 : 0;

	while (!said && !loop_stopped(loop)) {
		struct fi_cq_data_entry entries[REAP_MAX];

		/* The last run's answers may still hold every slot. */
		if (!flow->lane->free &&
		    flow_reap(loop, flow, entries, (struct variant){ .op = loop->op }) < 0)
			return -1;
		said = flow_send_credit(loop, flow);
		lane_progress(flow->lane);
	}
	if (said <= 0)
		return said;
	flow_begin(loop, flow, loop_now(loop));
	flow->goal = count;
	return SPECIALISE(pong, loop, flow);
}
