/*
 * What the loops share: starting a flow's next message, and sorting its completions.
 * A loop is one always-inline body, which SPECIALISE compiles for each constant variant.
 */
#pragma once

#include "engine/engine.h"
#include "fabric/post.h"

/* A plain variant is all constants. The general one asks `run` as it goes. */
struct variant {
	bool plain;
	enum op op;
	bool inject;
};

#define PLAIN(body, operation, injected, ...)                                                      \
	body(__VA_ARGS__, (struct variant){ true, operation, injected })
#define PLAIN_EITHER(body, operation, loop, ...)                                                   \
	((loop)->injects ? PLAIN(body, operation, true, __VA_ARGS__)                               \
			 : PLAIN(body, operation, false, __VA_ARGS__))

/* body(run, argument, variant), for the variant that fits the run. */
#define SPECIALISE(body, loop, argument)                                                           \
	(!(loop)->is_plain	      ? body(loop, argument, (struct variant){ .op = (loop)->op }) \
	 : (loop)->op == OP_SEND      ? PLAIN_EITHER(body, OP_SEND, loop, loop, argument)          \
	 : (loop)->op == OP_TAGGED    ? PLAIN_EITHER(body, OP_TAGGED, loop, loop, argument)        \
	 : (loop)->op == OP_WRITE     ? PLAIN_EITHER(body, OP_WRITE, loop, loop, argument)         \
	 : (loop)->op == OP_WRITEDATA ? PLAIN_EITHER(body, OP_WRITEDATA, loop, loop, argument)     \
	 : (loop)->op == OP_READ      ? PLAIN(body, OP_READ, false, loop, argument)                \
	 : (loop)->op == OP_FADD      ? PLAIN(body, OP_FADD, false, loop, argument)                \
				      : PLAIN(body, OP_CSWAP, false, loop, argument))

/* Control messages have no contents, since receives share a buffer. Their length says what they
 * are. */
enum { CHECK_NOTE_BYTES = 3 };

/* The loops. */
int pingpong_ping(struct loop *loop);
int pingpong_pong(struct loop *loop, uint64_t count);
int stream_run(struct loop *loop, bool until_stopped);
int datagram_ping(struct loop *loop);
int datagram_stream(struct loop *loop, bool until_stopped);

/* The general variant's steps. */
ssize_t flow_post_general(struct loop *loop, struct flow *flow, uint64_t flags);
ssize_t flow_post_fence(struct flow *flow, struct transfer transfer);
void flow_rotate_receive(const struct loop *loop, struct flow *flow, struct slot *slot);

/* Under --verify. Filling is apart from posting, to keep it out of a round trip. */
int verify_fill_next(struct loop *loop, const struct flow *flow);
int verify_fill_for_reads(struct loop *loop, const struct lane *lane);

/* Under --verify. Each gives -1 for corruption, with the message and the byte in `run->err`. */
int verify_payload(struct loop *loop, const char *payload, size_t size, uint64_t index);
int verify_arrival(struct loop *loop, struct flow *flow, const char *cell);
int verify_fetch(struct loop *loop, struct flow *flow, const struct slot *slot);
int verify_write(struct loop *loop, struct flow *flow, uint64_t cell);

/* A received message that is neither data nor a credit. */
COLD int flow_take_other(struct loop *loop, struct flow *flow, size_t length);

/* Start the flow's count and its clock, for the warm-up or for the measurement. */
void flow_begin(const struct loop *loop, struct flow *flow, uint64_t now);

/* When message `index` is due under --rate, and how many are due by `now`. */
uint64_t flow_due_at(const struct loop *loop, const struct flow *flow, uint64_t index);
uint64_t flow_due_by(const struct loop *loop, const struct flow *flow, uint64_t now);

/* Nothing moved. Under --wait block, sleep until something may, or until the tick `wake_at`. */
void loop_idle(const struct loop *loop, uint64_t wake_at);

/* Record a round trip outside the plain loops. */
void loop_record(struct loop *loop, uint64_t ticks);

ALWAYS_INLINE bool loop_stopped(const struct loop *loop)
{
	return unlikely(atomic_load_explicit(loop->stop, memory_order_relaxed));
}

/* How many messages the credit covers that includes message number `count`, counted from 1. */
ALWAYS_INLINE uint64_t loop_credit_step(const struct loop *loop, uint64_t count)
{
	if (!loop->run.first_window)
		return loop->run.credit;

	/* Credits double up to their full size. Each one for checked writes empties the pipe. */
	uint64_t share = loop->checks_writes ? (count - 1) / 2 : (count - 1) / 16;

	return MIN(loop->run.credit, UINT64_C(1) << (63 - __builtin_clzll(share | 1)));
}

/* The least count at which a credit is due that is not below `count`. */
ALWAYS_INLINE uint64_t loop_credit_boundary(const struct loop *loop, uint64_t count)
{
	uint64_t boundary = round_up(count, loop_credit_step(loop, count));

	return count <= loop->run.count ? MIN(boundary, loop->run.count) : boundary;
}

ALWAYS_INLINE bool flow_is_due_to_end(const struct loop *loop, const struct flow *flow,
				      uint64_t now)
{
	return now >= flow->deadline ||
	       (loop->drain && atomic_load_explicit(loop->drain, memory_order_relaxed));
}

ALWAYS_INLINE uint64_t loop_now(const struct loop *loop)
{
	return clock_ticks(&loop->clock);
}

/* The clock is read once for a batch of arrivals, so a receiver that is behind hardly reads it. */
ALWAYS_INLINE void flow_hear(const struct loop *loop, struct flow *flow)
{
	if (flow->arrived != atomic_load_explicit(&flow->counters->heard, memory_order_relaxed))
		counters_hear(flow->counters, loop_now(loop), flow->arrived);
}

/* Gives 1 if a post went, 0 if there is no room now, and -1 on an error. */
ALWAYS_INLINE int flow_outcome(struct loop *loop, struct flow *flow, ssize_t rc)
{
	if (likely(!rc))
		return 1;
	if (rc == -FI_EAGAIN)
		return 0;
	lane_describe_post(flow->lane, rc, &loop->err);
	return -1;
}

ALWAYS_INLINE int flow_send_credit(struct loop *loop, struct flow *flow)
{
	return flow_outcome(loop, flow, lane_send_control(flow->lane, "\0", loop->control_bytes));
}

ALWAYS_INLINE int flow_ask_for_check(struct loop *loop, struct flow *flow)
{
	return flow_outcome(loop, flow, lane_send_control(flow->lane, "\0\0", CHECK_NOTE_BYTES));
}

/* Add one to the counter, or swap in the next value. */
ALWAYS_INLINE void flow_set_operands(const struct loop *loop, const struct flow *flow, enum op op,
				     struct transfer *transfer)
{
	struct operands *operands = (struct operands *)flow->lane->free->scratch;

	operands->compare = loop->run.first + flow->sent;
	operands->value = op == OP_FADD ? 1 : operands->compare + 1;
	transfer->buffer = (char *)operands;
	transfer->descriptor = flow->lane->scratch_descriptor;
}

/* A write's completion proves nothing, so now and then one must ask for proof of delivery. */
ALWAYS_INLINE bool flow_needs_fence(const struct flow *flow)
{
	return flow->sent + 1 - flow->fenced >= flow->fence_every ||
	       flow->sent + 1 == flow->fence_at;
}

ALWAYS_INLINE struct transfer flow_plain_transfer(const struct loop *loop, const struct lane *lane,
						  const struct variant v)
{
	const struct area *area = v.op == OP_READ ? &lane->in : &lane->out;

	return (struct transfer){ v.op, area->base, area->descriptor, .length = loop->length };
}

ALWAYS_INLINE ssize_t flow_post_plain(struct loop *loop, struct flow *flow, const struct variant v)
{
	struct lane *lane = flow->lane;
	struct transfer transfer = flow_plain_transfer(loop, lane, v);

	if (v.op == OP_WRITE && flow_needs_fence(flow))
		return flow_post_fence(flow, transfer);
	if (v.inject)
		return lane_inject(lane, transfer);
	if (unlikely(!lane->free))
		return -FI_EAGAIN;
	if (op_is_atomic(v.op))
		flow_set_operands(loop, flow, v.op, &transfer);
	if (!op_is_seen(v.op))
		lane->free->confirms = op_fetches(v.op);
	return lane_transmit(lane, transfer);
}

ALWAYS_INLINE int flow_take_transmit(struct loop *loop, struct flow *flow, struct slot *slot,
				     const struct variant v)
{
	slot_push(&flow->lane->free, slot);
	if (op_is_seen(v.op))
		return 0;
	flow->delivered += slot->confirms;
	if (!v.plain && loop->run.verify && op_fetches(v.op) && slot->confirms)
		return verify_fetch(loop, flow, slot);
	return 0;
}

ALWAYS_INLINE int flow_take(struct loop *loop, struct flow *flow,
			    const struct fi_cq_data_entry *entry, const struct variant v)
{
	struct lane *lane = flow->lane;
	struct slot *slot = lane_slot_of(lane, v.op, entry);
	bool verify = !v.plain && loop->run.verify;
	int rc = 0;

	if (v.op != OP_WRITEDATA || slot) {
		if (!slot->receives)
			return flow_take_transmit(loop, flow, slot, v);
		slot_push(&lane->unposted, slot);
	}
	if (v.op == OP_WRITEDATA && (!slot || entry->flags & FI_REMOTE_CQ_DATA)) {
		rc = verify ? verify_write(loop, flow, entry->data) : 0;
		flow->arrived++;
	} else if (op_is_message(v.op) && likely(entry->len == loop->arrival_length)) {
		rc = verify ? verify_arrival(loop, flow, slot->buffer + lane->shape.prefix) : 0;
		flow->arrived++;
	} else if (likely(entry->len == lane->shape.prefix + loop->control_bytes)) {
		flow->credits++;
	} else {
		rc = flow_take_other(loop, flow, entry->len - lane->shape.prefix);
	}
	if (!v.plain && op_is_message(v.op) && loop->spec->footprint)
		flow_rotate_receive(loop, flow, slot);
	return rc;
}

/* Gives `count`, which may be lane_reap's -1, or -1. */
ALWAYS_INLINE ssize_t flow_take_all(struct loop *loop, struct flow *flow,
				    const struct fi_cq_data_entry *entries, ssize_t count,
				    const struct variant v)
{
	for (const struct fi_cq_data_entry *end = entries + MAX(count, 0); entries < end; entries++)
		if (unlikely(flow_take(loop, flow, entries, v)))
			return -1;
	return count;
}

/* Read the queue once, and count what it held. Gives how many that was, or -1. */
ALWAYS_INLINE ssize_t flow_reap(struct loop *loop, struct flow *flow,
				struct fi_cq_data_entry *entries, const struct variant v)
{
	return flow_take_all(loop, flow, entries, lane_reap(flow->lane, entries, &loop->err), v);
}

ALWAYS_INLINE int flow_replenish(struct loop *loop, struct flow *flow, const struct variant v)
{
	return lane_replenish(flow->lane, v.op == OP_TAGGED, &loop->err);
}
