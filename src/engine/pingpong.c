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
	return op_fetches(run->op) ? due : due - (now - due);
}

ALWAYS_INLINE void record(struct run *run, struct flow *flow, uint64_t start, uint64_t end,
			  uint64_t done)
{
	histogram_record(run->histogram, clock_ns_in(&run->clock, end - start));
	tally_advance(flow->tally, end, done);
}

ALWAYS_INLINE int ping(struct run *run, struct flow *flow, const struct variant v)
{
	const uint64_t *answers = op_fetches(v.op) ? &flow->delivered : &flow->arrived;
	struct fi_cq_data_entry entries[REAP_MAX];
	int rc = await(run, flow, &flow->credits, !run->foreign_pattern, entries, v);

	if (rc != DONE || flow_replenish(run, flow, v))
		return rc == STOPPED ? 0 : -1;
	uint64_t end = run_now(run), start = end, done = 0;
	uint64_t gap = v.plain ? 0 : clock_ticks_in(&run->clock, run->spec->gap_ns);
	bool unrecorded = false;

	flow_begin(run, flow, end);
	while (done < flow->goal && end + (done ? gap : 0) < flow->deadline && !run_stopped(run)) {
		uint64_t next_start = v.plain ? end : take_turn(run, flow, end);

		rc = post(run, flow, entries, v);
		if (v.plain && likely(unrecorded))
			record(run, flow, start, end, done);
		unrecorded = false;
		if (likely(rc == DONE))
			rc = await(run, flow, answers, done + 1, entries, v);
		if (unlikely(rc != DONE))
			break;
		start = next_start;
		end = run_now(run);
		done++;
		unrecorded = v.plain;
		if (!v.plain) {
			run_record(run, end - start);
			tally_advance(flow->tally, end, done);
		}
	}
	if (unrecorded)
		record(run, flow, start, end, done);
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
