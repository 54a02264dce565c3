/* Checks a request against the provider's demands, and queues it for the next progress. */
#include <inttypes.h>
#include <sys/param.h>

#include "strict.h"

#define ATOMIC_CAPS (FI_ATOMIC | FI_READ | FI_WRITE)
#define ATOMIC_TARGET_CAPS (FI_ATOMIC | FI_REMOTE_READ | FI_REMOTE_WRITE)

/* opx names no limit, and yet runs out of send buffers. */
enum { TRANSMITS_MAX = 1024 };

const struct kind_rules kind_rules[] = {
	[KIND_SEND] = { "send", FI_MSG | FI_SEND, FI_MSG | FI_RECV },
	[KIND_TAGGED_SEND] = { "tagged send", FI_TAGGED | FI_SEND, FI_TAGGED | FI_RECV },
	[KIND_RECV] = { "receive", FI_MSG | FI_RECV, 0 },
	[KIND_TAGGED_RECV] = { "tagged receive", FI_TAGGED | FI_RECV, 0 },
	[KIND_WRITE] = { "write", FI_RMA | FI_WRITE, FI_RMA | FI_REMOTE_WRITE },
	[KIND_READ] = { "read", FI_RMA | FI_READ, FI_RMA | FI_REMOTE_READ },
	[KIND_FETCH_ADD] = { "fetch-add", ATOMIC_CAPS, ATOMIC_TARGET_CAPS },
	[KIND_COMPARE_SWAP] = { "compare-swap", ATOMIC_CAPS, ATOMIC_TARGET_CAPS },
	[KIND_REPLY] = { "reply", 0, 0 },
};

static bool is_send(enum kind kind)
{
	return kind_rules[kind].caps & FI_SEND;
}

/* Reads and atomics, whose payload is what comes back. */
static bool fetches(enum kind kind)
{
	return kind_rules[kind].caps & FI_READ;
}

static size_t payload_bytes(const struct endpoint *endpoint, const struct request *request)
{
	if (fetches(request->kind))
		return request->sink.bytes;
	return request->source.bytes - endpoint->prefix_bytes;
}

static void check_request(const struct endpoint *endpoint, const struct request *request,
			  const struct buffer *message)
{
	const char *name = kind_rules[request->kind].name;
	uint64_t missing = kind_rules[request->kind].caps & ~endpoint->caps;

	if (!endpoint->enabled)
		breach("%s before fi_enable", name);
	if (missing)
		breach("%s without the capability %s", name, fi_tostr(&missing, FI_TYPE_CAPS));
	if (message->bytes < endpoint->prefix_bytes)
		breach("%s of %zu bytes has no room for the prefix of %zu", name, message->bytes,
		       endpoint->prefix_bytes);
	mr_check_local(endpoint, request);
}

static void check_limits(const struct endpoint *endpoint, const struct request *request)
{
	size_t max_bytes = endpoint->datagram ? DGRAM_MAX_BYTES : mode.max_bytes;
	const char *name = kind_rules[request->kind].name;
	size_t bytes = payload_bytes(endpoint, request);

	if (bytes > max_bytes)
		breach("%s of %zu bytes is over max_msg_size, %zu", name, bytes, max_bytes);
	if ((request->flags & FI_INJECT) && bytes > mode.inject_bytes)
		breach("%s of %zu bytes is over the inject size, %zu", name, bytes,
		       mode.inject_bytes);
	if ((request->flags & FI_REMOTE_CQ_DATA) &&
	    request->data > UINT64_MAX >> (64 - 8 * mode.cq_data_bytes))
		breach("%s with CQ data %#" PRIx64 ", which is wider than %zu bytes", name,
		       request->data, mode.cq_data_bytes);
}

static struct op *op_open(struct endpoint *endpoint, struct side *side,
			  const struct request *request)
{
	bool is_one_sided = kind_rules[request->kind].caps & (FI_RMA | FI_ATOMIC);
	bool needs_flag = side->selective || (is_one_sided && mode.rma_needs_completion_flag);
	struct op *op = allocate(sizeof(*op));

	op->endpoint = endpoint;
	op->request = *request;
	op->header.serial = endpoint->next_serial++;
	op->result.flags = kind_rules[request->kind].caps;
	if (fetches(request->kind))
		op->result.flags &= ~FI_WRITE;
	if (needs_flag && !(request->flags & FI_COMPLETION))
		op->request.silent = true;
	if (!op->request.silent && mode.mode_bits & FI_CONTEXT2)
		cq_claim_context(op);
	side->outstanding++;
	return op;
}

static void op_address(struct op *op)
{
	const struct request *request = &op->request;
	struct endpoint *endpoint = op->endpoint;
	struct header *header = &op->header;

	op->to = av_resolve(endpoint->av, request->peer);
	header->kind = request->kind;
	header->from = endpoint->id;
	header->tag = request->tag;
	if (request->flags & FI_REMOTE_CQ_DATA) {
		header->flags |= FI_REMOTE_CQ_DATA;
		header->data = request->data;
	}
	if (endpoint->orders_writes)
		header->flags |= FI_FENCE;
	if (fetches(request->kind) || (request->kind == KIND_WRITE && mode.places_out_of_order) ||
	    (!endpoint->datagram && (request->flags & FI_DELIVERY_COMPLETE)))
		header->flags |= FI_DELIVERY_COMPLETE;
	if (is_send(request->kind))
		return;
	header->remote_addr = request->remote_addr;
	header->remote_key = mr_resolve_key(endpoint->domain, request->remote_key);
	header->remote_bytes = payload_bytes(endpoint, request);
}

static void op_queue_transmit(struct op *op)
{
	struct endpoint *endpoint = op->endpoint;
	struct op *last = TAILQ_LAST(&endpoint->tx.posted, op_queue);

	/* A send is overtaken once at most, so that none starves. */
	if (endpoint->plan.reorder && !endpoint->datagram && is_send(op->request.kind) && last &&
	    is_send(last->request.kind) && !last->swapped) {
		last->swapped = true;
		TAILQ_INSERT_BEFORE(last, op, link);
	} else {
		TAILQ_INSERT_TAIL(&endpoint->tx.posted, op, link);
	}
}

ssize_t post_transmit(struct fid_ep *fid, struct request request)
{
	struct endpoint *endpoint = (struct endpoint *)fid;
	struct op *op;

	check_request(endpoint, &request, &request.source);
	check_limits(endpoint, &request);
	if (endpoint->tx.outstanding == MIN(mode.tx_depth, TRANSMITS_MAX))
		return -FI_EAGAIN;
	op = op_open(endpoint, &endpoint->tx, &request);
	op_address(op);
	if (endpoint->trace >= 0)
		dprintf(endpoint->trace, "%s,%zu,%s\n", kind_rules[request.kind].name,
			payload_bytes(endpoint, &request),
			request.flags & FI_DELIVERY_COMPLETE ? "delivery-complete" : "");
	fault_choose(op, payload_bytes(endpoint, &request));
	if (request.flags & FI_INJECT)
		wire_load(op);
	op_queue_transmit(op);
	return 0;
}

ssize_t post_receive(struct fid_ep *fid, struct request request)
{
	struct endpoint *endpoint = (struct endpoint *)fid;
	struct op *op;

	check_request(endpoint, &request, &request.sink);
	/* A datagram that is already in the socket came too early for this receive. */
	if (endpoint->datagram)
		wire_drain(endpoint);
	if (endpoint->rx.outstanding == mode.rx_depth)
		return -FI_EAGAIN;
	op = op_open(endpoint, &endpoint->rx, &request);
	TAILQ_INSERT_TAIL(&endpoint->rx.posted, op, link);
	return 0;
}
