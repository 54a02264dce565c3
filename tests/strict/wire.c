/*
 * Moves packets between endpoints, each of which is one AF_UNIX datagram socket. Those are
 * reliable and need no connection, and an abstract name leaves nothing behind after a crash.
 */
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "strict.h"

/* Keeps a fast peer from holding fi_cq_read for ever. */
enum { DRAIN_LIMIT = 64 };

_Static_assert(offsetof(struct packet, payload) ==
		       offsetof(struct packet, header) + sizeof(struct header),
	       "the header and the payload travel as one buffer");

static socklen_t socket_name(struct sockaddr_un *name, uint64_t id)
{
	int length;

	*name = (struct sockaddr_un){ .sun_family = AF_UNIX };
	length = snprintf(name->sun_path + 1, sizeof(name->sun_path) - 1, "fi-strict-%016" PRIx64,
			  id);
	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

int wire_open(struct endpoint *endpoint)
{
	struct sockaddr_un name;
	socklen_t length;
	int rc;

	TAILQ_INIT(&endpoint->unexpected);
	TAILQ_INIT(&endpoint->replies);
	endpoint->id = random_id();
	endpoint->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (endpoint->socket < 0)
		return -errno;
	length = socket_name(&name, endpoint->id);
	if (!bind(endpoint->socket, (struct sockaddr *)&name, length))
		return 0;
	rc = -errno;
	close(endpoint->socket);
	return rc;
}

static void packets_free(struct packet_queue *queue)
{
	struct packet *next;

	for (struct packet *packet = TAILQ_FIRST(queue); packet; packet = next) {
		next = TAILQ_NEXT(packet, link);
		free(packet);
	}
}

void wire_close(struct endpoint *endpoint)
{
	close(endpoint->socket);
	packets_free(&endpoint->unexpected);
	packets_free(&endpoint->replies);
}

struct packet *wire_packet(const struct header *header, uint64_t to, size_t bytes)
{
	struct packet *packet = allocate(sizeof(*packet) + bytes);

	packet->header = *header;
	packet->to = to;
	packet->bytes = bytes;
	return packet;
}

static void load_operands(struct op *op)
{
	const struct request *request = &op->request;
	uint64_t operands[2] = { (uintptr_t)request->source.base,
				 (uintptr_t)request->compare.base };

	/* The wrong operands are those of the fault in verbs: addresses in place of values. */
	if (!op->endpoint->plan.wrong_operand) {
		memcpy(&operands[0], request->source.base, sizeof(uint64_t));
		if (request->compare.bytes)
			memcpy(&operands[1], request->compare.base, sizeof(uint64_t));
	}
	op->packet = wire_packet(&op->header, op->to, sizeof(operands));
	memcpy(op->packet->payload, operands, sizeof(operands));
}

/* Reads the application's buffers into the operation's packet. */
void wire_load(struct op *op)
{
	const struct request *request = &op->request;
	size_t prefix_bytes = op->endpoint->prefix_bytes;
	size_t bytes = request->source.bytes - prefix_bytes;

	mr_check_local(op->endpoint, request);
	if (kind_rules[request->kind].caps & FI_ATOMIC) {
		load_operands(op);
		return;
	}
	op->packet = wire_packet(&op->header, op->to, bytes);
	if (!bytes)
		return;
	memcpy(op->packet->payload, reach((uint8_t *)request->source.base + prefix_bytes), bytes);
	fault_damage(op, op->packet->payload, bytes);
}

/* False if the peer has no room yet. A packet for a dead peer vanishes, as on most fabrics. */
static bool packet_send(const struct endpoint *endpoint, const struct packet *packet)
{
	struct sockaddr_un name;
	socklen_t length = socket_name(&name, packet->to);

	return sendto(endpoint->socket, &packet->header, sizeof(packet->header) + packet->bytes,
		      MSG_NOSIGNAL, (struct sockaddr *)&name, length) >= 0 ||
	       errno == ECONNREFUSED;
}

static bool op_send(struct endpoint *endpoint, struct op *op)
{
	struct side *tx = &endpoint->tx;

	if (op->fault == FAULT_FAIL) {
		cq_complete(tx, &tx->posted, op, FI_EIO);
		return true;
	}
	if (!op->packet)
		wire_load(op);
	if (op->fault != FAULT_DROP && !packet_send(endpoint, op->packet))
		return false;
	if (op->header.flags & FI_DELIVERY_COMPLETE) {
		TAILQ_REMOVE(&tx->posted, op, link);
		TAILQ_INSERT_TAIL(&endpoint->awaiting_reply, op, link);
	} else {
		cq_complete(tx, &tx->posted, op, 0);
	}
	return true;
}

static void accept_reply(struct endpoint *endpoint, struct packet *reply)
{
	struct op *op;

	TAILQ_FOREACH(op, &endpoint->awaiting_reply, link)
		if (op->header.serial == reply->header.serial)
			break;
	if (op && reply->bytes) {
		mr_check_local(endpoint, &op->request);
		fault_damage(op, reply->payload, reply->bytes);
		memcpy(reach(op->request.sink.base), reply->payload, op->request.sink.bytes);
	}
	if (op)
		cq_complete(&endpoint->tx, &endpoint->awaiting_reply, op, 0);
	free(reply);
}

static struct packet *packet_receive(const struct endpoint *endpoint)
{
	struct packet *packet;
	struct header header;
	ssize_t size = recv(endpoint->socket, &header, sizeof(header), MSG_PEEK | MSG_TRUNC);

	if (size < (ssize_t)sizeof(header))
		return NULL;
	packet = wire_packet(&header, endpoint->id, (size_t)size - sizeof(header));
	if (recv(endpoint->socket, &packet->header, (size_t)size, 0) == size)
		return packet;
	free(packet);
	return NULL;
}

void wire_drain(struct endpoint *endpoint)
{
	for (int i = 0; i < DRAIN_LIMIT; i++) {
		struct packet *packet = packet_receive(endpoint);

		if (!packet)
			return;
		if (packet->header.kind == KIND_REPLY)
			accept_reply(endpoint, packet);
		else
			target_accept(endpoint, packet);
	}
}

void wire_progress(struct endpoint *endpoint)
{
	struct packet *reply, *next;

	while (!TAILQ_EMPTY(&endpoint->tx.posted))
		if (!op_send(endpoint, TAILQ_FIRST(&endpoint->tx.posted)))
			break;
	target_match(endpoint);
	wire_drain(endpoint);
	for (reply = TAILQ_FIRST(&endpoint->replies); reply; reply = next) {
		next = TAILQ_NEXT(reply, link);
		if (!packet_send(endpoint, reply))
			break;
		TAILQ_REMOVE(&endpoint->replies, reply, link);
		free(reply);
	}
}
