/*
 * A lane's data path. These are inline so that a constant operation folds to one call.
 * Posting gives 0, -FI_EAGAIN when there is no room now, or another negative libfabric code.
 */
#pragma once

#include <rdma/fi_atomic.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#include "fabric/lane.h"

enum { REAP_MAX = 64 };

/* One operation to start. For an atomic, `buffer` is a struct operands. */
struct transfer {
	enum op op;
	char *buffer;
	void *descriptor;
	size_t length;	 /* with any prefix */
	uint64_t offset; /* in the peer's area */
	uint32_t data;
};

struct operands {
	uint64_t value, compare, fetched;
};

COLD void lane_describe_post(const struct lane *lane, ssize_t code, struct error *err);
COLD void lane_describe_reap(const struct lane *lane, ssize_t code, struct error *err);

/* Start a transfer with explicit flags. `slot` is NULL if no completion is asked for. */
ssize_t lane_start_flagged(struct lane *lane, const struct transfer *transfer, struct slot *slot,
			   uint64_t flags);

/* Send a few bytes from scratch memory, whatever the test's operation. */
ssize_t lane_send_control(struct lane *lane, const void *bytes, size_t length);

/* The same on the first free slot, whose completion then means that the control message has left.
 */
ssize_t lane_send_last_control(struct lane *lane, const void *bytes, size_t length);

/* Sleep until one of the lanes may have work, or for at most `ns`. */
void lanes_sleep(struct lane *const *lanes, size_t count, uint64_t ns);

ALWAYS_INLINE void slot_push(struct slot **list, struct slot *slot)
{
	slot->next = *list;
	*list = slot;
}

ALWAYS_INLINE bool lane_can_inject(const struct lane *lane, enum op op, size_t length)
{
	return !op_fetches(op) && length < lane->inject_below;
}

/* The buffer is free again at once, and there is no completion. */
ALWAYS_INLINE ssize_t lane_inject(struct lane *lane, const struct transfer t)
{
	uint64_t target = lane->remote.in + t.offset;

	switch (t.op) {
	case OP_SEND:
		return fi_inject(lane->endpoint, t.buffer, t.length, lane->peer);
	case OP_TAGGED:
		return fi_tinject(lane->endpoint, t.buffer, t.length, lane->peer, LANE_TAG);
	case OP_WRITE:
		return fi_inject_write(lane->endpoint, t.buffer, t.length, lane->peer, target,
				       lane->remote.key);
	default:
		return fi_inject_writedata(lane->endpoint, t.buffer, t.length, t.data, lane->peer,
					   target, lane->remote.key);
	}
}

ALWAYS_INLINE ssize_t lane_call(struct lane *lane, const struct transfer t, struct slot *slot)
{
	struct operands *operands = (struct operands *)t.buffer;
	struct fid_ep *endpoint = lane->endpoint;
	uint64_t target = lane->remote.in + t.offset, key = lane->remote.key;

	switch (t.op) {
	case OP_SEND:
		return fi_send(endpoint, t.buffer, t.length, t.descriptor, lane->peer, slot);
	case OP_TAGGED:
		return fi_tsend(endpoint, t.buffer, t.length, t.descriptor, lane->peer, LANE_TAG,
				slot);
	case OP_WRITE:
		return fi_write(endpoint, t.buffer, t.length, t.descriptor, lane->peer, target, key,
				slot);
	case OP_WRITEDATA:
		return fi_writedata(endpoint, t.buffer, t.length, t.descriptor, t.data, lane->peer,
				    target, key, slot);
	case OP_READ:
		return fi_read(endpoint, t.buffer, t.length, t.descriptor, lane->peer,
			       lane->remote.out + t.offset, key, slot);
	case OP_FADD:
		return fi_fetch_atomic(endpoint, &operands->value, 1, t.descriptor,
				       &operands->fetched, t.descriptor, lane->peer, target, key,
				       FI_UINT64, FI_SUM, slot);
	default:
		return fi_compare_atomic(endpoint, &operands->value, 1, t.descriptor,
					 &operands->compare, t.descriptor, &operands->fetched,
					 t.descriptor, lane->peer, target, key, FI_UINT64, FI_CSWAP,
					 slot);
	}
}

/* Start a transfer on the first free slot, which must exist and is taken if this succeeds. */
ALWAYS_INLINE ssize_t lane_transmit(struct lane *lane, const struct transfer transfer)
{
	struct slot *slot = lane->free;
	ssize_t rc = lane_call(lane, transfer, slot);

	if (likely(!rc))
		lane->free = slot->next;
	return rc;
}

ALWAYS_INLINE ssize_t lane_receive(struct lane *lane, bool tagged, struct slot *slot)
{
	if (tagged)
		return fi_trecv(lane->receiver, slot->buffer, lane->receive_bytes, slot->descriptor,
				lane->source, LANE_TAG, 0, slot);
	return fi_recv(lane->receiver, slot->buffer, lane->receive_bytes, slot->descriptor,
		       lane->source, slot);
}

/* Post as many of the unposted receives as there is room for. */
ALWAYS_INLINE int lane_replenish(struct lane *lane, bool tagged, struct error *err)
{
	for (struct slot *slot; (slot = lane->unposted); lane->unposted = slot->next) {
		ssize_t rc = lane_receive(lane, tagged, slot);

		if (likely(!rc))
			continue;
		if (rc == -FI_EAGAIN)
			break;
		lane_describe_post(lane, rc, err);
		return -1;
	}
	return 0;
}

/* From what fi_cq_read gave: how many completions, or -1 with the error described. */
ALWAYS_INLINE ssize_t lane_reaped(struct lane *lane, ssize_t count, struct error *err)
{
	if (likely(count >= 0))
		return count;
	if (likely(count == -FI_EAGAIN))
		return 0;
	lane_describe_reap(lane, count, err);
	return -1;
}

/* Read up to REAP_MAX completions, and give the same. */
ALWAYS_INLINE ssize_t lane_reap(struct lane *lane, struct fi_cq_data_entry *entries,
				struct error *err)
{
	return lane_reaped(lane, fi_cq_read(lane->queue, entries, REAP_MAX), err);
}

/* Let the provider work, and leave every completion in the queue. */
static inline void lane_progress(struct lane *lane)
{
	struct fi_cq_data_entry none;

	fi_cq_read(lane->queue, &none, 0);
}

/* A completion's slot. The peer's write has none here, unless it used up a receive. */
ALWAYS_INLINE struct slot *lane_slot_of(const struct lane *lane, enum op op,
					const struct fi_cq_data_entry *entry)
{
	if (op == OP_WRITEDATA && entry->flags & FI_REMOTE_WRITE && !lane->writes_take_receives)
		return NULL;
	return entry->op_context;
}
