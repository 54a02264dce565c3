#include "engine/payload.h"

#include <endian.h>
#include <string.h>

static uint64_t word_of(uint64_t number, uint64_t index)
{
	uint64_t mixed =
		number * UINT64_C(0x9e3779b97f4a7c15) + index * UINT64_C(0xd1b54a32d192ed03);

	return htole64(index ? mixed ^ mixed >> 29 : number);
}

void payload_numbered(uint8_t *to, size_t offset, size_t length, uint64_t number)
{
	uint64_t index = offset / sizeof(uint64_t), word;

	for (; length >= sizeof(word); to += sizeof(word), length -= sizeof(word)) {
		word = word_of(number, index++);
		memcpy(to, &word, sizeof(word));
	}
	word = word_of(number, index);
	memcpy(to, &word, length);
}

uint64_t payload_number(const void *payload, size_t size, uint64_t at_least)
{
	uint64_t word = 0;

	memcpy(&word, payload, MIN(size, sizeof(word)));
	word = le64toh(word);
	if (size >= sizeof(word))
		return word;
	return at_least + ((word - at_least) & ((UINT64_C(1) << 8 * size) - 1));
}

bool payload_matches(payload_pattern *pattern, const void *payload, size_t size, uint64_t number,
		     struct flaw *flaw)
{
	const uint8_t *found = payload;
	uint8_t expected[4096];

	for (size_t offset = 0; offset < size; offset += sizeof(expected)) {
		size_t length = MIN(size - offset, sizeof(expected));

		pattern(expected, offset, length, number);
		if (!memcmp(expected, found + offset, length))
			continue;
		size_t at = 0;

		while (at + 1 < length && expected[at] == found[offset + at])
			at++;
		*flaw = (struct flaw){ offset + at, expected[at], found[offset + at] };
		return false;
	}
	return true;
}

static uint64_t *word_for(struct arrivals *arrivals, uint64_t index)
{
	return &arrivals->seen[index % ARRIVALS_SPAN / 64];
}

static uint64_t bit_for(uint64_t index)
{
	return UINT64_C(1) << index % 64;
}

void arrivals_forget(struct arrivals *arrivals, uint64_t index)
{
	if (index > arrivals->missing && index - arrivals->missing >= ARRIVALS_SPAN) {
		memset(arrivals->seen, 0, sizeof(arrivals->seen));
		arrivals->missing = index;
	}
	for (uint64_t *at = &arrivals->missing;
	     *at < index || *word_for(arrivals, *at) & bit_for(*at); ++*at)
		*word_for(arrivals, *at) &= ~bit_for(*at);
}

bool arrivals_admit(struct arrivals *arrivals, uint64_t index, uint64_t span)
{
	if (index - arrivals->missing >= span || *word_for(arrivals, index) & bit_for(index))
		return false;
	*word_for(arrivals, index) |= bit_for(index);
	arrivals_forget(arrivals, 0);
	return true;
}
