/*
 * Latency over a reliable transport: one message in flight, and every round trip timed.
 * The bookkeeping for one round trip is done while the next one's message is on its way.
 */
#include "engine/flow.h"

enum { FAILED = -1, STOPPED, DONE };

/* Under --poll-memory, a write's last byte. Never 0, which the buffer starts with. */
static uint8_t marker(uint64_t index)
{
	return (uint8_t)(index % 255 + 1);
}

static int poll_memory(struct run *run, struct flow *flow)
{
	const char *payload = flow->lane->in.base;
	size_t last = run->pass.size - 1;

	if (__atomic_load_n((const uint8_t *)payload + last, __ATOMIC_ACQUIRE) !=
	    marker(flow->arrived))
		return 0;
	if (run->pass.verify && verify_payload(run, payload, last, flow->arrived))
		return -1;
	flow->arrived++;
	return 0;
}

/* Poll until `*counter` reaches `target`. */
ALWAYS_INLINE int await(struct run *run, struct flow *flow, const uint64_t *counter,
			uint64_t target, struct fi_cq_data_entry *entries, const struct variant v)
{
	while (*counter < target) {
		if (unlikely(flow_replenish(run, flow, v)))
			return FAILED;
		ssize_t count = lane_reap(flow->lane, entries, &run->err);

		/* As a rule only one thing is under way, and the clock is running. */
		if (unlikely(count == 1 ? flow_take(run, flow, entries, v)
					: flow_take_all(run, flow, entries, count, v) < 0))
			return FAILED;
		if (!v.plain && run->spec->poll_memory && poll_memory(run, flow))
			return FAILED;
		if (!count && run_stopped(run))
			return STOPPED;
		if (!v.plain && !count)
			run_idle(run, UINT64_MAX);
	}
	return DONE;
}

ALWAYS_INLINE int await_answer(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries,
			       const struct variant v)
{
	bool completes = op_fetches(v.op) || (v.op == OP_WRITE && run->spec->await_delivery);

	return await(run, flow, completes ? &flow->delivered : &flow->arrived, flow->sent, entries,
		     v);
}

static void fill(struct run *run, struct flow *flow)
{
	flow_fill(run, flow, flow->sent);
	if (run->spec->poll_memory && flow->lane->free)
		flow->lane->free->buffer[run->pass.size - 1] = (char)marker(flow->sent);
}

ALWAYS_INLINE int post(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries,
		       const struct variant v)
{
	for (;;) {
		ssize_t rc =
			v.plain ? flow_post_plain(run, flow, v) : flow_post_general(run, flow, 0);

		if (likely(!rc)) {
			flow->sent++;
			return DONE;
		}
		if (flow_outcome(run, flow, rc) < 0 || flow_reap(run, flow, entries, v) < 0)
			return FAILED;
		if (run_stopped(run))
			return STOPPED;
		if (!v.plain)
			fill(run, flow); /* the first free slot may be another by now */
	}
}

/*
 * Wait for the next ping's turn, and give the tick from which to time it. A round trip is
 * reported halved, but a late start delays a message in full: so that counts twice.
 */
static uint64_t take_turn(struct run *run, struct flow *flow, uint64_t previous_end)
{
	bool paced = run->ticks_per_message > 0;
	uint64_t due = paced ? flow_due_at(run, flow, flow->sent) : previous_end, now;

	if (!paced && flow->sent)
		due += clock_ticks_in(&run->clock, run->spec->gap_ns);
	fill(run, flow);
	while ((now = run_now(run)) < due && !run_stopped(run)) {
		if (run->spec->wait == WAIT_BLOCK)
			clock_sleep(MIN(clock_ns_in(&run->clock, due - now), 5 * NS_PER_MS));
	}
	if (!paced || now < due)
		return now;
	return spec_times_completion(run->spec) ? due : due - (now - due);
}

ALWAYS_INLINE bool wants_more(const struct run *run, const struct flow *flow, uint64_t now)
{
	return likely(flow->sent < flow->goal && now < flow->deadline && !run_stopped(run));
}

ALWAYS_INLINE void record(struct run *run, struct flow *flow, uint64_t start, uint64_t end,
			  uint64_t done)
{
	histogram_record(run->histogram, end - start);
	tally_advance(flow->tally, end, done);
}

/* Count what fi_cq_read gave, away from the loop that asked. */
static COLD int take_others(struct run *run, struct flow *flow,
			    const struct fi_cq_data_entry *entries, ssize_t count)
{
	count = lane_reaped(flow->lane, count, &run->err);
	return flow_take_all(run, flow, entries, count, (struct variant){ .op = run->op }) < 0 ? -1
											       : 0;
}

/*
 * An injected message has no completion, so its answer comes alone. This keeps such round trips
 * going, with few enough values for the registers, and leaves all else to ping_plain. A ping is
 * under way when it is called, and the same or a later one, timed from `*started`, when it returns.
 */
ALWAYS_INLINE int rally(struct run *run, struct flow *flow, uint64_t *started,
			const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	struct lane *lane = flow->lane;

	for (;;) {
		ssize_t count;

		while (unlikely((count = fi_cq_read(lane->queue, entries, REAP_MAX)) != 1))
			if (count != -FI_EAGAIN || run_stopped(run))
				return take_others(run, flow, entries, count);
		struct slot *slot = entries->op_context;
		uint64_t end = clock_cycles();

		if (unlikely(!slot->receives || entries->len != run->arrival_length ||
			     !wants_more(run, flow, end) ||
			     lane_inject(lane, flow_plain_transfer(run, lane, v))))
			return take_others(run, flow, entries, 1);
		flow->arrived++;
		record(run, flow, *started, end, flow->sent++);
		*started = end;
		if (unlikely(lane_receive(lane, v.op == OP_TAGGED, slot))) {
			slot_push(&lane->unposted, slot);
			return 0;
		}
	}
}

static NOINLINE int rally_injected(struct run *run, struct flow *flow, uint64_t *started)
{
	return run->op == OP_SEND ? PLAIN(rally, OP_SEND, true, run, flow, started)
				  : PLAIN(rally, OP_TAGGED, true, run, flow, started);
}

/* Each round trip starts where the one before ended, so it takes one reading of the clock. */
ALWAYS_INLINE int ping_plain(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries,
			     const struct variant v)
{
	uint64_t start = flow->start;
	int rc = post(run, flow, entries, v);

	while (rc == DONE) {
		if (unlikely(flow_replenish(run, flow, v)))
			return FAILED;
		if (v.inject && op_is_message(v.op) && run->clock.cycles && !flow->lane->unposted &&
		    rally_injected(run, flow, &start))
			return FAILED;
		rc = await_answer(run, flow, entries, v);
		if (unlikely(rc != DONE))
			break;
		uint64_t end = run_now(run), done = flow->sent;

		rc = wants_more(run, flow, end) ? post(run, flow, entries, v) : STOPPED;
		record(run, flow, start, end, done);
		start = end;
	}
	return rc;
}

/* The target does not see a write arrive, so it is asked to check each, off the clock. */
static int have_write_checked(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries)
{
	const struct variant v = { .op = OP_WRITE };
	int asked;

	while (!(asked = flow_ask_for_check(run, flow))) {
		if (flow_reap(run, flow, entries, v) < 0)
			return FAILED;
		if (run_stopped(run))
			return STOPPED;
	}
	return asked < 0 ? FAILED : await(run, flow, &flow->credits, flow->sent + 1, entries, v);
}

ALWAYS_INLINE int ping_general(struct run *run, struct flow *flow, struct fi_cq_data_entry *entries,
			       const struct variant v)
{
	uint64_t end = flow->start, gap = clock_ticks_in(&run->clock, run->spec->gap_ns);

	while (wants_more(run, flow, end + (flow->sent ? gap : 0))) {
		uint64_t start = take_turn(run, flow, end);
		int rc = post(run, flow, entries, v);

		if (rc != DONE || (rc = await_answer(run, flow, entries, v)) != DONE)
			return rc;
		end = run_now(run);
		run_record(run, end - start);
		tally_advance(flow->tally, end, flow->sent);
		if (run->checks_writes && (rc = have_write_checked(run, flow, entries)) != DONE)
			return rc;
	}
	return DONE;
}

ALWAYS_INLINE int ping(struct run *run, struct flow *flow, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	int rc = DONE;

	if (!run->foreign_pattern)
		rc = await(run, flow, &flow->credits, 1, entries, v);
	if (rc != DONE || flow_replenish(run, flow, v))
		return rc == STOPPED ? 0 : -1;
	flow_begin(run, flow, run_now(run));
	rc = v.plain ? ping_plain(run, flow, entries, v) : ping_general(run, flow, entries, v);
	return rc == FAILED ? -1 : 0;
}

/*
 * A foreign protocol has the answering end report too. It times from one ping to the next,
 * so the wait for the first, which is the peer's start-up, counts only if it is the only one.
 */
static void record_answer(struct run *run, struct flow *flow, uint64_t *previous)
{
	uint64_t now = run_now(run), done = flow->sent;

	if (done == 1 && flow->goal > 1) {
		flow_begin(run, flow, now);
	} else {
		uint64_t span = now - flow->start;

		run_record(run, now - *previous);
		tally_publish(flow->tally, now + (done > 1 ? span / (done - 1) : 0), done, done, 0);
	}
	*previous = now;
}

ALWAYS_INLINE int pong(struct run *run, struct flow *flow, const struct variant v)
{
	struct fi_cq_data_entry entries[REAP_MAX];
	uint64_t previous = flow->start;
	int rc = DONE;

	while (rc == DONE && flow->sent < flow->goal) {
		rc = await(run, flow, &flow->arrived, flow->sent + 1, entries, v);
		if (unlikely(rc != DONE))
			break;
		if (!v.plain)
			fill(run, flow);
		rc = post(run, flow, entries, v);
		if (unlikely(run->foreign_pattern) && rc == DONE)
			record_answer(run, flow, &previous);
	}
	return rc == FAILED ? -1 : 0;
}

int pingpong_ping(struct run *run)
{
	return SPECIALISE(ping, run, run->flows);
}

int pingpong_pong(struct run *run, uint64_t count)
{
	struct flow *flow = run->flows;
	int said = run->foreign_pattern ? 1 : 0;

	while (!said && !run_stopped(run)) {
		said = flow_send_credit(run, flow);
		lane_progress(flow->lane);
	}
	if (said <= 0)
		return said;
	flow_begin(run, flow, run_now(run));
	flow->goal = count;
	return SPECIALISE(pong, run, flow);
}
