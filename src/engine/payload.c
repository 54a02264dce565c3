#include "engine/payload.h"

#include <endian.h>
#include <string.h>

#define NUMBER_STEP UINT64_C(0x9e3779b97f4a7c15)
#define WORD_STEP UINT64_C(0xd1b54a32d192ed03)

/* The loader picks the version that the CPU can run. Every 64-bit Arm has NEON. */
#ifdef __x86_64__
#define VECTORISED __attribute__((target_clones("avx2", "default")))
#else
#define VECTORISED
#endif

enum { VECTOR_WORDS = 4, STREAMS = 4, PREFETCH_BYTES = 1024 };
typedef uint64_t vector __attribute__((vector_size(VECTOR_WORDS * sizeof(uint64_t))));

ALWAYS_INLINE void store_mixed(uint8_t *to, size_t length, const vector *sums)
{
	vector words = *sums ^ *sums >> 29;

	for (size_t i = 0; BYTE_ORDER != LITTLE_ENDIAN && i < VECTOR_WORDS; i++)
		words[i] = htole64(words[i]);
	memcpy(to, &words, length);
}

VECTORISED static void fill_mixed(uint8_t *to, size_t length, uint64_t first_sum)
{
	vector sums = first_sum + (vector){ 0, 1, 2, 3 } * WORD_STEP;

	for (; length >= sizeof(sums); to += sizeof(sums), length -= sizeof(sums)) {
		store_mixed(to, sizeof(sums), &sums);
		sums += VECTOR_WORDS * WORD_STEP;
	}
	store_mixed(to, length, &sums);
}

/*
 * `length` is a multiple of STREAMS vectors. A message has often left the cache by the time that it
 * is checked, and memory serves several streams at once faster than one.
 */
VECTORISED static bool holds_mixed(const uint8_t *found, size_t length, uint64_t first_sum)
{
	vector sums = first_sum + (vector){ 0, 1, 2, 3 } * WORD_STEP, wrong = { 0 }, words, right;
	size_t part = length / STREAMS;

	for (size_t at = 0; at < part; at += sizeof(sums), sums += VECTOR_WORDS * WORD_STEP) {
#pragma GCC unroll 4
		for (size_t stream = 0; stream < STREAMS; stream++) {
			const uint8_t *next = found + stream * part + at;
			vector own_sums = sums + stream * part / sizeof(uint64_t) * WORD_STEP;

			__builtin_prefetch(next + PREFETCH_BYTES);
			memcpy(&words, next, sizeof(words));
			store_mixed((uint8_t *)&right, sizeof(right), &own_sums);
			wrong |= words ^ right;
		}
	}
	return !(wrong[0] | wrong[1] | wrong[2] | wrong[3]);
}

static uint64_t sum_at(size_t offset, uint64_t number)
{
	return number * NUMBER_STEP + offset / sizeof(uint64_t) * WORD_STEP;
}

void payload_numbered(uint8_t *to, size_t offset, size_t length, uint64_t number)
{
	uint64_t header = htole64(number);

	fill_mixed(to, length, sum_at(offset, number));
	if (!offset)
		memcpy(to, &header, MIN(length, sizeof(header)));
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

static bool part_matches(payload_pattern *pattern, const uint8_t *found, size_t offset, size_t end,
			 uint64_t number, struct flaw *flaw)
{
	uint8_t expected[4096];

	for (; offset < end; offset += sizeof(expected)) {
		size_t length = MIN(end - offset, sizeof(expected));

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

bool payload_matches(payload_pattern *pattern, const void *payload, size_t size, uint64_t number,
		     struct flaw *flaw)
{
	const uint8_t *found = payload;
	size_t head = MIN(size, CACHE_LINE), step = STREAMS * sizeof(vector);
	size_t body = (size - head) / step * step;

	if (pattern != payload_numbered || !holds_mixed(found + head, body, sum_at(head, number)))
		body = 0;
	return part_matches(pattern, found, 0, head, number, flaw) &&
	       part_matches(pattern, found, head + body, size, number, flaw);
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
