#include "unit.h"

#include "base/units.h"

static struct error err;

TEST(sizes_are_binary_however_they_are_spelled)
{
	static const char *const spellings[] = { "4096", "4k",	  "4K",	    "4KB",
						 "4KiB", "4 KiB", "4.096e3" };
	uint64_t bytes;

	for (size_t i = 0; i < COUNT_OF(spellings); i++) {
		assert_int_equal(parse_size(spellings[i], &bytes, &err), 0);
		assert_int_equal(bytes, 4096);
	}
	assert_int_equal(parse_size("1.5M", &bytes, &err), 0);
	assert_int_equal(bytes, 1572864);
}

TEST(counts_are_decimal)
{
	uint64_t count;

	assert_int_equal(parse_count("1e6", &count, &err), 0);
	assert_int_equal(count, 1000000);
	assert_int_equal(parse_count("1.5M", &count, &err), 0);
	assert_int_equal(count, 1500000);
}

TEST(what_is_not_a_quantity_is_refused)
{
	static const char *const bad[] = { "",
					   "abc",
					   "-1",
					   "1.5",
					   "nan",
					   "inf",
					   "0x10",
					   "4kk",
					   "1e30",
					   "1 2",
					   "99999999999999999999" };
	uint64_t value;

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		assert_int_equal(parse_size(bad[i], &value, &err), -1);
		assert_int_equal(parse_count(bad[i], &value, &err), -1);
		assert_int_equal(err.status, STATUS_USAGE);
	}
}

TEST(a_bare_time_is_seconds_unless_a_unit_is_demanded)
{
	uint64_t ns;

	assert_int_equal(parse_time("1.5", false, &ns, &err), 0);
	assert_int_equal(ns, 1500000000);
	assert_int_equal(parse_time("1.5", true, &ns, &err), -1);
	assert_int_equal(parse_time("2 µs", true, &ns, &err), 0);
	assert_int_equal(ns, 2000);
}

TEST(rates_tell_bits_from_bytes_and_refuse_to_guess)
{
	static const struct {
		const char *text;
		double bytes_per_s;
	} good[] = { { "8Gbit/s", 1e9 },
		     { "8Gbps", 1e9 },
		     { "8Gb/s", 1e9 },
		     { "1GB/s", 1e9 },
		     { "1GiB/s", 0x1p30 } };
	struct rate rate;

	for (size_t i = 0; i < COUNT_OF(good); i++) {
		assert_int_equal(parse_rate(good[i].text, &rate, &err), 0);
		assert_true(rate.bytes_per_s == good[i].bytes_per_s && rate.messages_per_s == 0);
	}
	assert_int_equal(parse_rate("8gb/s", &rate, &err), -1);
	assert_int_equal(parse_rate("8000", &rate, &err), -1);
}

TEST(any_size_reads_back_as_it_was_printed)
{
	uint64_t seed = 1, read_back;

	for (int i = 0; i < 20000; i++) {
		uint64_t bytes = random_magnitude(&seed, 20);

		bytes <<= random_next(&seed) % 21;
		assert_int_equal(parse_size(size_text(bytes).s, &read_back, &err), 0);
		assert_int_equal(read_back, bytes);
	}
}

TEST(escaped_text_holds_no_control_character)
{
	char raw[32], safe[160], again[640];
	uint64_t seed = 2;

	for (int i = 0; i < 20000; i++) {
		for (size_t at = 0; at < sizeof(raw); at++)
			raw[at] = (char)random_next(&seed);
		raw[sizeof(raw) - 1] = '\0';
		text_escape(safe, sizeof(safe), raw);
		for (const unsigned char *c = (unsigned char *)safe; *c; c++)
			assert_true(*c >= ' ' && *c != 0x7f && !(*c == 0xc2 && c[1] < 0xa0));
		assert_string_equal(text_escape(again, sizeof(again), safe), safe);
	}
	assert_string_equal(text_safe("nœud-1").s, "nœud-1");
}

TEST(text_that_is_cut_ends_in_dots_and_text_that_just_fits_does_not)
{
	char text[8] = "";

	TEXT_APPEND(text, "%s", "1234567");
	TEXT_APPEND(text, "%s", "");
	assert_string_equal(text, "1234567");
	TEXT_APPEND(text, "%d", 8);
	assert_string_equal(text, "1234...");
	TEXT_COPY(text, "abcdefg");
	assert_string_equal(text, "abcdefg");
	TEXT_COPY(text, "abcdefgh");
	assert_string_equal(text, "abcd...");
	assert_string_equal(text_escape(text, sizeof(text), "abc\n"), "abc\\x0a");
	assert_string_equal(text_escape(text, sizeof(text), "abcd\n"), "abcd...");
	assert_string_equal(text_format("%200s", "").s + sizeof(struct text) - 5, " ...");
}

TEST(a_cut_splits_no_character_and_nothing_is_added_after_it)
{
	char text[8];

	TEXT_COPY(text, "ab€€");
	TEXT_APPEND(text, "x");
	assert_string_equal(text, "ab.....");
	assert_string_equal(text_escape(text, sizeof(text), "ab€€"), "ab.....");
	TEXT_COPY(text, "a€€€");
	assert_string_equal(text, "a€...");
}

TEST(an_item_of_a_list_is_not_marked_as_cut)
{
	const char *cursor = "verbs , tcp";
	struct text item;

	assert_true(text_list_next(&cursor, &item));
	assert_string_equal(item.s, "verbs");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(sizes_are_binary_however_they_are_spelled),
		cmocka_unit_test(counts_are_decimal),
		cmocka_unit_test(what_is_not_a_quantity_is_refused),
		cmocka_unit_test(a_bare_time_is_seconds_unless_a_unit_is_demanded),
		cmocka_unit_test(rates_tell_bits_from_bytes_and_refuse_to_guess),
		cmocka_unit_test(any_size_reads_back_as_it_was_printed),
		cmocka_unit_test(escaped_text_holds_no_control_character),
		cmocka_unit_test(text_that_is_cut_ends_in_dots_and_text_that_just_fits_does_not),
		cmocka_unit_test(a_cut_splits_no_character_and_nothing_is_added_after_it),
		cmocka_unit_test(an_item_of_a_list_is_not_marked_as_cut),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
