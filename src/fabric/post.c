#include "fabric/post.h"

#include <poll.h>
#include <string.h>

#include "base/clock.h"
#include "fabric/domain.h"
#include "fabric/library.h"

static bool is_lost_connection(int cause)
{
	return cause == FI_ENOTCONN || cause == FI_ECONNRESET || cause == FI_ECONNABORTED ||
	       cause == FI_ECONNREFUSED || cause == FI_ECANCELED || cause == FI_ESHUTDOWN ||
	       cause == FI_EHOSTUNREACH || cause == FI_ENETUNREACH || cause == FI_ETIMEDOUT ||
	       cause == FI_EIO || cause == EPIPE;
}

static void describe(const struct lane *lane, int cause, const char *detail, struct error *err)
{
	if (is_lost_connection(cause) && !provider_is_local(lane->info->fabric_attr->prov_name))
		error_make(err, STATUS_ERROR, ERROR_DEAD_PATH, "",
			   "the data path over %s (%s) broke: %s%s; check the link, and firewalls "
			   "and routes on that network",
			   lane->info->domain_attr->name, lane->info->fabric_attr->prov_name,
			   fi_strerror(cause), detail);
	else if (cause == FI_ETRUNC || cause == FI_EMSGSIZE)
		error_describe(err, STATUS_ERROR, "a message was longer than the test's sizes");
	else
		library_describe(err, lane->info, text_format("complete a transfer%s", detail).s,
				 cause);
}

void lane_describe_post(const struct lane *lane, ssize_t code, struct error *err)
{
	describe(lane, (int)-code, "", err);
}

void lane_describe_reap(const struct lane *lane, ssize_t code, struct error *err)
{
	struct fi_cq_err_entry failure = { 0 };
	struct text detail = { "" };
	char words[80] = "";

	if (code != -FI_EAVAIL || fi_cq_readerr(lane->provider_queue, &failure, 0) < 0) {
		describe(lane, (int)-code, "", err);
		return;
	}
	const char *account = fi_cq_strerror(lane->provider_queue, failure.prov_errno,
					     failure.err_data, words, sizeof(words));

	if (failure.prov_errno && account && *account)
		detail = text_format(" (%s)", account);
	describe(lane, failure.err < 0 ? -failure.err : failure.err, detail.s, err);
}

static ssize_t call_flagged(struct lane *lane, const struct transfer *t, struct slot *slot,
			    uint64_t flags)
{
	struct iovec local = { t->buffer, t->length };
	void *descriptor = t->descriptor;
	uint64_t area = t->op == OP_READ ? lane->remote.out : lane->remote.in;
	struct fi_rma_iov remote = { area + t->offset, t->length, lane->remote.key };
	struct fi_msg message = { &local, &descriptor, 1, lane->peer, slot, 0 };
	struct fi_msg_tagged tagged = { &local, &descriptor, 1, lane->peer, LANE_TAG, 0, slot, 0 };
	struct fi_msg_rma rma = { &local, &descriptor, 1, lane->peer, &remote, 1, slot, t->data };

	switch (t->op) {
	case OP_SEND:
		return fi_sendmsg(lane->endpoint, &message, flags);
	case OP_TAGGED:
		return fi_tsendmsg(lane->endpoint, &tagged, flags);
	case OP_WRITE:
		return fi_writemsg(lane->endpoint, &rma, flags);
	case OP_WRITEDATA:
		return fi_writemsg(lane->endpoint, &rma, flags | FI_REMOTE_CQ_DATA);
	case OP_READ:
		return fi_readmsg(lane->endpoint, &rma, flags);
	default:
		return lane_call(lane, *t, slot);
	}
}

ssize_t lane_start_flagged(struct lane *lane, const struct transfer *transfer, struct slot *slot,
			   uint64_t flags)
{
	ssize_t rc = call_flagged(lane, transfer, slot, flags | (slot ? FI_COMPLETION : 0));

	if (!rc && slot)
		lane->free = slot->next;
	return rc;
}

/* Put a control message in the first free slot, which must exist. */
static struct transfer write_control(struct lane *lane, const void *bytes, size_t length)
{
	struct slot *slot = lane->free;

	memcpy(slot->scratch + lane->shape.send_prefix, bytes, length);
	slot->confirms = 0;
	return (struct transfer){
		.op = lane->tagged ? OP_TAGGED : OP_SEND,
		.buffer = slot->scratch,
		.descriptor = lane->scratch_descriptor,
		.length = lane->shape.send_prefix + length,
	};
}

ssize_t lane_send_control(struct lane *lane, const void *bytes, size_t length)
{
	if (!lane->free)
		return -FI_EAGAIN;
	const struct transfer control = write_control(lane, bytes, length);

	if (lane_can_inject(lane, control.op, control.length))
		return lane_inject(lane, control);
	return lane->is_selective ? lane_start_flagged(lane, &control, lane->free, 0)
				  : lane_transmit(lane, control);
}

ssize_t lane_send_last_control(struct lane *lane, const void *bytes, size_t length)
{
	if (!lane->free)
		return -FI_EAGAIN;
	const struct transfer control = write_control(lane, bytes, length);

	return lane_start_flagged(lane, &control, lane->free, FI_TRANSMIT_COMPLETE);
}

void lanes_sleep(struct lane *const *lanes, size_t count, uint64_t ns)
{
	struct pollfd waits[LANES_MAX];
	struct timespec span = clock_timespec(ns);

	for (size_t i = 0; i < count; i++) {
		struct fid *queue = &lanes[i]->provider_queue->fid;

		if (lanes[i]->sorted.first || fi_trywait(lanes[i]->domain->fabric, &queue, 1))
			return;
		waits[i] = (struct pollfd){ .fd = lanes[i]->wait_fd, .events = POLLIN };
	}
	ppoll(waits, count, &span, NULL);
}
