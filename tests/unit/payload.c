#include "unit.h"

#include "engine/payload.h"

static uint8_t buffer[10000];
static struct flaw flaw;

TEST(any_flipped_bit_is_found_where_it_is)
{
	uint64_t seed = 1;

	for (int i = 0; i < 2000; i++) {
		size_t size = 1 + random_next(&seed) % sizeof(buffer),
		       at = random_next(&seed) % size;
		uint64_t number = random_next(&seed);

		payload_numbered(buffer, 0, size, number);
		assert_true(payload_matches(payload_numbered, buffer, size, number, &flaw));
		buffer[at] ^= (uint8_t)(1 << random_next(&seed) % 8);
		assert_false(payload_matches(payload_numbered, buffer, size, number, &flaw));
		assert_int_equal(flaw.at, at);
	}
}

/* The payload that the protocol defines, computed a word at a time. */
static uint8_t defined_byte(uint64_t number, size_t at)
{
	uint64_t sum = number * 0x9e3779b97f4a7c15 + at / 8 * 0xd1b54a32d192ed03;

	return (uint8_t)((at < 8 ? number : sum ^ sum >> 29) >> at % 8 * 8);
}

TEST(any_part_of_a_payload_is_as_defined_at_any_alignment_and_nothing_past_it_is_written)
{
	uint64_t seed = 2;

	for (size_t length = 0; length < 300; length++) {
		size_t offset = length % 2 ? 0 : random_next(&seed) % 100000 * 8;
		uint8_t *to = buffer + random_next(&seed) % 64;
		uint64_t number = random_next(&seed);

		to[length] = 0x5a;
		payload_numbered(to, offset, length, number);
		for (size_t i = 0; i < length; i++)
			assert_int_equal(to[i], defined_byte(number, offset + i));
		assert_int_equal(to[length], 0x5a);
	}
}

TEST(no_word_of_a_message_is_that_of_its_neighbour_or_of_another_offset)
{
	uint64_t one[512], next[512];

	payload_numbered((uint8_t *)one, 0, sizeof(one), 41);
	payload_numbered((uint8_t *)next, 0, sizeof(next), 42);
	for (size_t i = 0; i < COUNT_OF(one); i++)
		for (size_t j = 0; j < COUNT_OF(one); j++)
			assert_true(one[i] != next[j] && (i == j || one[i] != one[j]));
}

TEST(a_short_payload_gives_its_number_back_across_a_wrap)
{
	for (size_t size = 1; size <= 9; size++) {
		payload_numbered(buffer, 0, size, 0x100000005);
		assert_int_equal(payload_number(buffer, size, 0xfffffff0), 0x100000005);
	}
}

TEST(the_arrivals_admit_each_message_once_in_any_order)
{
	static struct arrivals arrivals;
	uint64_t seed = 2, order[64];

	for (uint64_t base = 0; base < 3 * ARRIVALS_SPAN; base += COUNT_OF(order)) {
		for (size_t i = 0; i < COUNT_OF(order); i++) {
			size_t other = random_next(&seed) % (i + 1);

			order[i] = base + i;
			order[i] = order[other];
			order[other] = base + i;
		}
		assert_false(arrivals_admit(&arrivals, base + COUNT_OF(order), COUNT_OF(order)));
		for (size_t i = 0; i < COUNT_OF(order); i++) {
			assert_true(arrivals_admit(&arrivals, order[i], COUNT_OF(order)));
			assert_false(arrivals_admit(&arrivals, order[i], COUNT_OF(order)));
		}
		assert_int_equal(arrivals.missing, base + COUNT_OF(order));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_flipped_bit_is_found_where_it_is),
		cmocka_unit_test(
			any_part_of_a_payload_is_as_defined_at_any_alignment_and_nothing_past_it_is_written),
		cmocka_unit_test(
			no_word_of_a_message_is_that_of_its_neighbour_or_of_another_offset),
		cmocka_unit_test(a_short_payload_gives_its_number_back_across_a_wrap),
		cmocka_unit_test(the_arrivals_admit_each_message_once_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
