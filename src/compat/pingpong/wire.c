/* The stock control protocol's fields, and its payload. It is the same from libfabric 1.7 on. */
#include "compat/pingpong.h"

#include <endian.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control/net.h"

#define WRITE_PATIENCE_NS NS_PER_S

enum { COUNT_BYTES = 10 };

struct name_header {
	uint32_t length; /* big-endian */
	uint32_t format; /* in the host's order */
};

void pingpong_pattern(uint8_t *to, size_t offset, size_t length, uint64_t number)
{
	static const char alphabet[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	const size_t letters = sizeof(alphabet) - 1;

	for (size_t start = (7 * number + offset) % letters, step; length; start = 0) {
		step = MIN(length, letters - start);
		memcpy(to, alphabet + start, step);
		to += step;
		length -= step;
	}
}

int wire_fill(struct wire *wire)
{
	ssize_t got = read(wire->fd, wire->bytes + wire->have, sizeof(wire->bytes) - wire->have);

	wire->have += (size_t)MAX(got, 0);
	return got > 0 || (got < 0 && errno == EAGAIN) ? 0 : -1;
}

static int consume(struct wire *wire, size_t length)
{
	wire->have -= length;
	memmove(wire->bytes, wire->bytes + length, wire->have);
	return 1;
}

int wire_take_name(struct wire *wire, struct endpoint_name *name)
{
	struct name_header header = { 0 };

	memcpy(&header, wire->bytes, MIN(wire->have, sizeof(header)));
	header.length = be32toh(header.length);
	if (header.length > NAME_BYTES_MAX || (wire->have >= sizeof(header) && !header.length))
		return -1;
	if (wire->have < sizeof(header) + header.length)
		return 0;
	*name = (struct endpoint_name){ header.length, .format = header.format };
	memcpy(name->bytes, wire->bytes + sizeof(header), header.length);
	return consume(wire, sizeof(header) + header.length);
}

int wire_take_word(struct wire *wire, const char *word)
{
	size_t length = strlen(word) + 1;

	if (memcmp(wire->bytes, word, MIN(wire->have, length)) != 0)
		return -1;
	return wire->have < length ? 0 : consume(wire, length);
}

int wire_take_count(struct wire *wire, uint64_t *count)
{
	char digits[COUNT_BYTES + 1] = "";

	memcpy(digits, wire->bytes, MIN(wire->have, COUNT_BYTES));
	if (digits[strspn(digits, "0123456789")] || (wire->have && !*digits))
		return -1;
	if (wire->have < COUNT_BYTES)
		return 0;
	*count = strtoull(digits, NULL, 10);
	return consume(wire, COUNT_BYTES);
}

/* The stock tool reads each field with one call, so each goes out in one piece. */
static void put(const struct wire *wire, const void *bytes, size_t length)
{
	net_write(wire->fd, bytes, length, clock_now_ns() + WRITE_PATIENCE_NS);
}

void wire_put_name(const struct wire *wire, const struct endpoint_name *name)
{
	struct {
		struct name_header header;
		uint8_t bytes[NAME_BYTES_MAX];
	} frame = { .header = { htobe32((uint32_t)name->length), name->format } };

	memcpy(frame.bytes, name->bytes, name->length);
	put(wire, &frame, sizeof(frame.header) + name->length);
}

void wire_put_word(const struct wire *wire, const char *word)
{
	put(wire, word, strlen(word) + 1);
}

void wire_put_count(const struct wire *wire, uint64_t count)
{
	char digits[32] = "";

	snprintf(digits, sizeof(digits), "%" PRIu64, count);
	put(wire, digits, COUNT_BYTES);
}
