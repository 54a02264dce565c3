/* Payloads that show a stale, repeated or shifted buffer, and the record of which have come. */
#pragma once

#include "spec/spec.h"

/* Writes bytes `offset` to `offset + length` of message `number`. `offset` is a multiple of 8. */
typedef void payload_pattern(uint8_t *to, size_t offset, size_t length, uint64_t number);

/* Starts with the number itself, little-endian. Each later word mixes it with the offset. */
payload_pattern payload_numbered;

enum { PAYLOAD_HEADER_BYTES = 8 };

/* The number that a payload claims. A short one holds its low bytes: take the nearest above. */
uint64_t payload_number(const void *payload, size_t size, uint64_t at_least);

struct flaw {
	size_t at;
	uint8_t expected, found;
};

/* False, with the first wrong byte, unless the payload is exactly message `number`. */
bool payload_matches(payload_pattern *pattern, const void *payload, size_t size, uint64_t number,
		     struct flaw *flaw);

enum { ARRIVALS_SPAN = 2 * WINDOW_MAX };

/* Which messages have come, in any order. All zeros is empty. */
struct arrivals {
	uint64_t missing; /* the first that has not */
	uint64_t seen[ARRIVALS_SPAN / 64];
};

/* Record a message. False if it came before, or is `span` or more past the first missing one. */
bool arrivals_admit(struct arrivals *arrivals, uint64_t index, uint64_t span);

/* Stop waiting for the messages before `index`. */
void arrivals_forget(struct arrivals *arrivals, uint64_t index);
