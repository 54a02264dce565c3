/*
 * Moves packets between endpoints, each of which is one AF_UNIX datagram socket. Those are
 * reliable and need no connection, and an abstract name leaves nothing behind after a crash.
 */
#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "strict.h"

/* Keeps a fast peer from holding fi_cq_read for ever. */
enum { DRAIN_LIMIT = 64 };

/* A longer payload travels in a file, whose descriptor is attached to the header. */
enum { IN_SOCKET_MAX_BYTES = 65536 };

struct attachment {
	size_t length;
	int level, type, file;
};

_Static_assert(offsetof(struct attachment, file) == CMSG_LEN(0), "a cmsghdr, then its data");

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
	TAILQ_INIT(&endpoint->partly_placed);
	endpoint->id = random_id() << 16 | endpoint->domain->job_key;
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

void wire_free(struct packet *packet)
{
	if (packet && packet->file)
		close(packet->file);
	free(packet);
}

static void packets_free(struct packet_queue *queue)
{
	struct packet *next;

	for (struct packet *packet = TAILQ_FIRST(queue); packet; packet = next) {
		next = TAILQ_NEXT(packet, link);
		wire_free(packet);
	}
}

void wire_close(struct endpoint *endpoint)
{
	close(endpoint->socket);
	packets_free(&endpoint->unexpected);
	packets_free(&endpoint->partly_placed);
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

static void packet_move_to_file(struct packet *packet)
{
	packet->file = memfd_create("strict", MFD_CLOEXEC);
	packet->header.file_bytes = packet->bytes;
	if (write(packet->file, packet->payload, packet->bytes) != (ssize_t)packet->bytes)
		breach("cannot write a payload of %zu bytes to a file", packet->bytes);
}

/* False if the peer has no room yet. A packet for a dead peer vanishes, as on most fabrics. */
static bool packet_send(const struct endpoint *endpoint, struct packet *packet)
{
	struct sockaddr_un name;
	struct iovec body = { &packet->header, sizeof(packet->header) + packet->bytes };
	struct msghdr message = { &name, socket_name(&name, packet->to), &body, 1, NULL, 0, 0 };
	struct attachment attachment = { CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS, -1 };

	if (packet->bytes > IN_SOCKET_MAX_BYTES) {
		if (!packet->header.file_bytes)
			packet_move_to_file(packet);
		attachment.file = packet->file;
		body.iov_len = sizeof(packet->header);
		message.msg_control = &attachment;
		message.msg_controllen = sizeof(attachment);
	}
	if (sendmsg(endpoint->socket, &message, MSG_NOSIGNAL) < 0 && errno != ECONNREFUSED)
		return false;
	adapter_count(&endpoint->tx, packet->bytes);
	return true;
}

static bool op_send(struct endpoint *endpoint, struct op *op)
{
	bool is_other_job = (uint16_t)op->to != (uint16_t)endpoint->id;
	struct side *tx = &endpoint->tx;

	if (op->fault == FAULT_FAIL || (is_other_job && mode.other_job_error)) {
		cq_complete(tx, &tx->posted, op, is_other_job ? mode.other_job_error : FI_EIO);
		return true;
	}
	if (!op->packet)
		wire_load(op);
	if (op->fault != FAULT_DROP && !is_other_job && !packet_send(endpoint, op->packet))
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
		land(op->endpoint, op->request.sink.base, reply->payload, op->request.sink.bytes);
	}
	if (op)
		cq_complete(&endpoint->tx, &endpoint->awaiting_reply, op, 0);
	wire_free(reply);
}

static struct packet *packet_receive(const struct endpoint *endpoint)
{
	struct header header;
	ssize_t size = recv(endpoint->socket, &header, sizeof(header), MSG_PEEK | MSG_TRUNC);

	if (size < (ssize_t)sizeof(header))
		return NULL;
	size_t bytes = header.file_bytes ? header.file_bytes : (size_t)size - sizeof(header);
	struct packet *packet = wire_packet(&header, endpoint->id, bytes);
	struct iovec body = { &packet->header, (size_t)size };
	struct attachment attachment = { 0 };
	struct msghdr message = { NULL, 0, &body, 1, &attachment, sizeof(attachment), 0 };

	if (recvmsg(endpoint->socket, &message, MSG_CMSG_CLOEXEC) != size)
		breach("another process reads this endpoint's socket");
	if (header.file_bytes) {
		if (pread(attachment.file, packet->payload, bytes, 0) != (ssize_t)bytes)
			breach("cannot read a payload of %zu bytes from its file", bytes);
		close(attachment.file);
	}
	adapter_count(&endpoint->rx, bytes);
	return packet;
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
	target_finish_writes(endpoint);
	target_match(endpoint);
	wire_drain(endpoint);
	for (reply = TAILQ_FIRST(&endpoint->replies); reply; reply = next) {
		next = TAILQ_NEXT(reply, link);
		if (!packet_send(endpoint, reply))
			break;
		TAILQ_REMOVE(&endpoint->replies, reply, link);
		wire_free(reply);
	}
}
