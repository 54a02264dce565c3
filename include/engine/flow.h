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
#define PLAIN_EITHER(body, operation, run, ...)                                                    \
	((run)->injects ? PLAIN(body, operation, true, __VA_ARGS__)                                \
			: PLAIN(body, operation, false, __VA_ARGS__))

/* body(run, argument, variant), for the variant that fits the run. */
#define SPECIALISE(body, run, argument)                                                            \
	(!(run)->is_plain	     ? body(run, argument, (struct variant){ .op = (run)->op })    \
	 : (run)->op == OP_SEND	     ? PLAIN_EITHER(body, OP_SEND, run, run, argument)             \
	 : (run)->op == OP_TAGGED    ? PLAIN_EITHER(body, OP_TAGGED, run, run, argument)           \
	 : (run)->op == OP_WRITE     ? PLAIN_EITHER(body, OP_WRITE, run, run, argument)            \
	 : (run)->op == OP_WRITEDATA ? PLAIN_EITHER(body, OP_WRITEDATA, run, run, argument)        \
	 : (run)->op == OP_READ	     ? PLAIN(body, OP_READ, false, run, argument)                  \
	 : (run)->op == OP_FADD	     ? PLAIN(body, OP_FADD, false, run, argument)                  \
				     : PLAIN(body, OP_CSWAP, false, run, argument))

/* Notes have no contents, since receives share a buffer. Their length says what they are. */
enum { CHECK_NOTE_BYTES = 3 };

/* The loops. */
int pingpong_ping(struct run *run);
int pingpong_pong(struct run *run, uint64_t count);
int stream_run(struct run *run, bool until_stopped);
int datagram_ping(struct run *run);
int datagram_stream(struct run *run, bool until_stopped);

/* The general variant's steps. Filling is apart from posting, to keep it out of a round trip. */
void flow_fill(struct run *run, struct flow *flow, uint64_t index);
ssize_t flow_post_general(struct run *run, struct flow *flow, uint64_t flags);
ssize_t flow_post_fence(struct flow *flow, struct transfer transfer);
void flow_rotate_receive(const struct run *run, struct flow *flow, struct slot *slot);

/* Under --verify. Each gives -1 for corruption, with the message and the byte in `run->err`. */
int verify_payload(struct run *run, const char *payload, size_t size, uint64_t index);
int verify_arrival(struct run *run, struct flow *flow, const char *payload);
int verify_fetch(struct run *run, struct flow *flow, const struct slot *slot);
int verify_write(struct run *run, struct flow *flow, uint64_t cell);

/* A received message that is neither data nor a credit. */
COLD int flow_take_other(struct run *run, struct flow *flow, size_t length);

/* Start the flow's clock. */
void flow_begin(const struct run *run, struct flow *flow, uint64_t now);

/* When message `index` is due under --rate, and how many are due by `now`. */
uint64_t flow_due_at(const struct run *run, const struct flow *flow, uint64_t index);
uint64_t flow_due_by(const struct run *run, const struct flow *flow, uint64_t now);

/* Nothing moved. Under --wait block, sleep until something may, or until the tick `wake_at`. */
void run_idle(const struct run *run, uint64_t wake_at);

/* Record a round trip outside the plain loops. */
void run_record(struct run *run, uint64_t ticks);

ALWAYS_INLINE bool run_stopped(const struct run *run)
{
	return unlikely(atomic_load_explicit(run->stop, memory_order_relaxed));
}

ALWAYS_INLINE uint64_t run_now(const struct run *run)
{
	return clock_ticks(&run->clock);
}

/* Gives 1 if a post went, 0 if there is no room now, and -1 on an error. */
ALWAYS_INLINE int flow_outcome(struct run *run, struct flow *flow, ssize_t rc)
{
	if (likely(!rc))
		return 1;
	if (rc == -FI_EAGAIN)
		return 0;
	lane_describe_post(flow->lane, rc, &run->err);
	return -1;
}

ALWAYS_INLINE int flow_send_credit(struct run *run, struct flow *flow)
{
	return flow_outcome(run, flow, lane_send_note(flow->lane, "\0", run->note_bytes));
}

ALWAYS_INLINE int flow_ask_for_check(struct run *run, struct flow *flow)
{
	return flow_outcome(run, flow, lane_send_note(flow->lane, "\0\0", CHECK_NOTE_BYTES));
}

/* Add one to the counter, or swap in the next value. */
ALWAYS_INLINE void flow_set_operands(const struct run *run, const struct flow *flow, enum op op,
				     struct transfer *transfer)
{
	struct operands *operands = (struct operands *)flow->lane->free->scratch;

	operands->compare = run->pass.first + flow->sent;
	operands->value = op == OP_FADD ? 1 : operands->compare + 1;
	transfer->buffer = (char *)operands;
	transfer->descriptor = flow->lane->scratch_descriptor;
}

/* A write's completion proves nothing, so now and then one must ask for proof of delivery. */
ALWAYS_INLINE bool flow_needs_fence(const struct run *run, const struct flow *flow)
{
	return flow->sent + 1 - flow->fenced >= run->fence_every || flow->sent + 1 == flow->goal;
}

ALWAYS_INLINE struct transfer flow_plain_transfer(const struct run *run, const struct lane *lane,
						  const struct variant v)
{
	const struct area *area = v.op == OP_READ ? &lane->in : &lane->out;

	return (struct transfer){ v.op, area->base, area->descriptor, .length = run->length };
}

ALWAYS_INLINE ssize_t flow_post_plain(struct run *run, struct flow *flow, const struct variant v)
{
	struct lane *lane = flow->lane;
	struct transfer transfer = flow_plain_transfer(run, lane, v);

	if (v.op == OP_WRITE && flow_needs_fence(run, flow))
		return flow_post_fence(flow, transfer);
	if (v.inject)
		return lane_inject(lane, transfer);
	if (unlikely(!lane->free))
		return -FI_EAGAIN;
	if (op_is_atomic(v.op))
		flow_set_operands(run, flow, v.op, &transfer);
	if (!op_is_seen(v.op))
		lane->free->confirms = op_fetches(v.op);
	return lane_transmit(lane, transfer);
}

ALWAYS_INLINE int flow_take_transmit(struct run *run, struct flow *flow, struct slot *slot,
				     const struct variant v)
{
	slot_push(&flow->lane->free, slot);
	if (op_is_seen(v.op))
		return 0;
	flow->delivered += slot->confirms;
	if (!v.plain && run->pass.verify && op_fetches(v.op) && slot->confirms)
		return verify_fetch(run, flow, slot);
	return 0;
}

ALWAYS_INLINE int flow_take(struct run *run, struct flow *flow,
			    const struct fi_cq_data_entry *entry, const struct variant v)
{
	struct lane *lane = flow->lane;
	struct slot *slot = lane_slot_of(lane, v.op, entry);
	bool verify = !v.plain && run->pass.verify;
	int rc = 0;

	if (v.op != OP_WRITEDATA || slot) {
		if (!slot->receives)
			return flow_take_transmit(run, flow, slot, v);
		slot_push(&lane->unposted, slot);
	}
	if (v.op == OP_WRITEDATA && (!slot || entry->flags & FI_REMOTE_CQ_DATA)) {
		rc = verify ? verify_write(run, flow, entry->data) : 0;
		flow->arrived++;
	} else if (op_is_message(v.op) && likely(entry->len == run->arrival_length)) {
		rc = verify ? verify_arrival(run, flow, slot->buffer + lane->shape.prefix) : 0;
		flow->arrived++;
	} else if (likely(entry->len == lane->shape.prefix + run->note_bytes)) {
		flow->credits++;
	} else {
		rc = flow_take_other(run, flow, entry->len - lane->shape.prefix);
	}
	if (!v.plain && op_is_message(v.op) && run->spec->footprint)
		flow_rotate_receive(run, flow, slot);
	return rc;
}

/* Gives `count`, which may be lane_reap's -1, or -1. */
ALWAYS_INLINE ssize_t flow_take_all(struct run *run, struct flow *flow,
				    const struct fi_cq_data_entry *entries, ssize_t count,
				    const struct variant v)
{
	for (const struct fi_cq_data_entry *end = entries + MAX(count, 0); entries < end; entries++)
		if (unlikely(flow_take(run, flow, entries, v)))
			return -1;
	return count;
}

/* Read the queue once, and count what it held. Gives how many that was, or -1. */
ALWAYS_INLINE ssize_t flow_reap(struct run *run, struct flow *flow,
				struct fi_cq_data_entry *entries, const struct variant v)
{
	return flow_take_all(run, flow, entries, lane_reap(flow->lane, entries, &run->err), v);
}

ALWAYS_INLINE int flow_replenish(struct run *run, struct flow *flow, const struct variant v)
{
	return lane_replenish(flow->lane, v.op == OP_TAGGED, &run->err);
}
