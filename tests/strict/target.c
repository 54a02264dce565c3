/* What an endpoint does with a peer's request: match it to a receive, or act on its own memory. */
#include <unistd.h>

#include "strict.h"

/* Where data is placed out of order, this much of a write's end shows before the rest. */
enum { EARLY_BYTES = 64 };

/* Returns room for the reply's payload. The reply leaves at the end of this progress. */
static uint8_t *reply_to(struct endpoint *endpoint, const struct header *request, size_t bytes)
{
	struct header header = { .kind = KIND_REPLY, .serial = request->serial };
	struct packet *reply = wire_packet(&header, request->from, bytes);

	TAILQ_INSERT_TAIL(&endpoint->replies, reply, link);
	return reply->payload;
}

static void acknowledge(struct endpoint *endpoint, const struct header *header)
{
	if (header->flags & FI_DELIVERY_COMPLETE)
		reply_to(endpoint, header, 0);
}

static void serve_atomic(struct endpoint *endpoint, const struct packet *packet)
{
	uint64_t *word = mr_check_remote(endpoint, &packet->header);
	uint64_t operands[2];

	if ((uintptr_t)word % sizeof(*word))
		breach("remote %s on a misaligned word", kind_rules[packet->header.kind].name);
	memcpy(operands, packet->payload, sizeof(operands));
	memcpy(reply_to(endpoint, &packet->header, sizeof(*word)), word, sizeof(*word));
	if (packet->header.kind == KIND_FETCH_ADD)
		*word += operands[0];
	else if (*word == operands[1])
		*word = operands[0];
}

static void serve_read(struct endpoint *endpoint, const struct header *header)
{
	const void *memory = mr_check_remote(endpoint, header);
	const char *slow = getenv("FI_STRICT_SLOW_READS");

	if (slow && (!strcmp(slow, "all") || reach(memory) != memory))
		usleep(300 * 1000);
	memcpy(reply_to(endpoint, header, header->remote_bytes), reach(memory),
	       header->remote_bytes);
}

static void place_write(struct endpoint *endpoint, const struct packet *packet)
{
	memcpy(reach(mr_check_remote(endpoint, &packet->header)), packet->payload, packet->bytes);
}

/* Completes a write with CQ data, where that uses up no receive. */
static void announce_write(struct endpoint *endpoint, const struct packet *packet)
{
	struct op *op = allocate(sizeof(*op));

	op->endpoint = endpoint;
	op->result.flags = kind_rules[KIND_WRITE].target_caps | FI_REMOTE_CQ_DATA;
	op->result.len = packet->bytes;
	op->result.data = packet->header.data;
	TAILQ_INSERT_TAIL(&endpoint->rx.cq->done, op, link);
}

static void finish_write(struct endpoint *endpoint, struct packet *packet)
{
	place_write(endpoint, packet);
	if (packet->header.flags & FI_REMOTE_CQ_DATA)
		announce_write(endpoint, packet);
	acknowledge(endpoint, &packet->header);
	wire_free(packet);
}

void target_finish_writes(struct endpoint *endpoint)
{
	struct packet *next;

	for (struct packet *packet = TAILQ_FIRST(&endpoint->partly_placed); packet; packet = next) {
		next = TAILQ_NEXT(packet, link);
		finish_write(endpoint, packet);
	}
	TAILQ_INIT(&endpoint->partly_placed);
}

/* Takes over @packet. What is not placed now is placed at the next progress. */
static void start_write(struct endpoint *endpoint, struct packet *packet)
{
	if (packet->header.flags & FI_FENCE)
		target_finish_writes(endpoint);
	if (!mode.places_out_of_order || packet->bytes <= EARLY_BYTES) {
		finish_write(endpoint, packet);
		return;
	}
	uint8_t *memory = reach(mr_check_remote(endpoint, &packet->header));
	size_t start = packet->bytes - EARLY_BYTES;

	memcpy(memory + start, packet->payload + start, EARLY_BYTES);
	TAILQ_INSERT_TAIL(&endpoint->partly_placed, packet, link);
}

/* Returns the receive's error number, or 0. */
static int place_message(struct op *receive, const struct packet *packet)
{
	size_t prefix_bytes = receive->endpoint->prefix_bytes;
	size_t room = receive->request.sink.bytes - prefix_bytes;
	size_t bytes = packet->bytes < room ? packet->bytes : room;
	uint8_t *buffer = receive->request.sink.base;

	mr_check_local(receive->endpoint, &receive->request);
	if (prefix_bytes + bytes) {
		memset(buffer, 0xa5, prefix_bytes);
		land(receive->endpoint, buffer + prefix_bytes, packet->payload, bytes);
	}
	receive->result.len = prefix_bytes + bytes;
	receive->result.olen = packet->bytes - bytes;
	return receive->result.olen ? FI_ETRUNC : 0;
}

static bool matches(const struct request *receive, const struct header *header)
{
	if (header->kind != KIND_TAGGED_SEND)
		return receive->kind == KIND_RECV;
	return receive->kind == KIND_TAGGED_RECV &&
	       !((receive->tag ^ header->tag) & ~receive->ignore);
}

/* Gives a message, or a write with CQ data, to the oldest receive that fits. False if none does. */
static bool consume_receive(struct endpoint *endpoint, const struct packet *packet)
{
	const struct header *header = &packet->header;
	struct op *receive;
	int error = 0;

	TAILQ_FOREACH(receive, &endpoint->rx.posted, link)
		if (matches(&receive->request, header))
			break;
	if (!receive)
		return false;
	if (header->kind == KIND_WRITE) {
		place_write(endpoint, packet);
		receive->result.len = packet->bytes;
	} else {
		error = place_message(receive, packet);
	}
	receive->result.flags =
		kind_rules[header->kind].target_caps | (header->flags & FI_REMOTE_CQ_DATA);
	receive->result.data = header->data;
	receive->result.tag = header->tag;
	cq_complete(&endpoint->rx, &endpoint->rx.posted, receive, error);
	acknowledge(endpoint, header);
	return true;
}

/* Takes over @packet. */
void target_accept(struct endpoint *endpoint, struct packet *packet)
{
	const struct header *header = &packet->header;
	uint64_t missing = kind_rules[header->kind].target_caps & ~endpoint->caps;
	bool needs_receive = header->flags & FI_REMOTE_CQ_DATA && mode.mode_bits & FI_RX_CQ_DATA;

	if (missing)
		breach("target of a %s without the capability %s", kind_rules[header->kind].name,
		       fi_tostr(&missing, FI_TYPE_CAPS));
	if (header->kind == KIND_FETCH_ADD || header->kind == KIND_COMPARE_SWAP) {
		serve_atomic(endpoint, packet);
	} else if (header->kind == KIND_READ) {
		serve_read(endpoint, header);
	} else if (header->kind == KIND_WRITE && !needs_receive) {
		start_write(endpoint, packet);
		return;
	} else if (!consume_receive(endpoint, packet) && !endpoint->datagram) {
		TAILQ_INSERT_TAIL(&endpoint->unexpected, packet, link);
		return;
	}
	wire_free(packet);
}

/* Offers the packets that came early to the receives posted since. */
void target_match(struct endpoint *endpoint)
{
	struct packet *packet = TAILQ_FIRST(&endpoint->unexpected);

	while (packet && !TAILQ_EMPTY(&endpoint->rx.posted)) {
		struct packet *next = TAILQ_NEXT(packet, link);

		if (consume_receive(endpoint, packet)) {
			TAILQ_REMOVE(&endpoint->unexpected, packet, link);
			wire_free(packet);
		}
		packet = next;
	}
}
