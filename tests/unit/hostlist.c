#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "base/set.h"
#include "plan/schedule.h"
#include "spec/hostfile.h"
#include "spec/hostlist.h"

static struct text spell_out(const char *list)
{
	struct strings names = { 0 };
	struct error err;
	struct text text = text_format("%s", hostlist_expand(&names, list, &err) ? err.text : "");

	list_for_each(name, names)
		TEXT_APPEND(text.s, "%s ", *name);
	strings_free(&names);
	return text;
}

static struct text fold(const char *list)
{
	struct strings names = { 0 };
	struct error err;

	assert_int_equal(hostlist_expand(&names, list, &err), 0);

	const char *folded = hostlist_compress(&names);
	struct text text = text_format("%s", folded);

	strings_free(&names);
	string_free(folded);
	return text;
}

static void test_ranges_expand_with_their_padding(void **state)
{
	(void)state;
	assert_string_equal(spell_out("n[008-010,3],login").s, "n008 n009 n010 n3 login ");
	assert_string_equal(spell_out("r[1-2]n[9-10].ib").s, "r1n9.ib r1n10.ib r2n9.ib r2n10.ib ");
	assert_string_equal(spell_out(" a, b\na,").s, "a b ");
}

static void test_a_range_may_have_a_step(void **state)
{
	(void)state;
	assert_string_equal(spell_out("n[2-6/2]").s, "n2 n4 n6 ");
	assert_string_equal(spell_out("n[08-13/4,1]").s, "n08 n12 n1 ");
}

static void test_a_host_may_be_an_ipv6_address(void **state)
{
	(void)state;
	assert_string_equal(spell_out("fd00:1:2:3:4:5:6:7,[::1] fe80::1%eth0,fd00::[9-10]").s,
			    "fd00:1:2:3:4:5:6:7 ::1 fe80::1%eth0 fd00::9 fd00::10 ");
	assert_string_equal(spell_out(fold("fd00::1,[fd00::2]").s).s, "fd00::1 fd00::2 ");
}

static void test_a_host_keeps_the_user_that_it_first_came_with(void **state)
{
	(void)state;
	assert_string_equal(spell_out("root@n[1-2],n1,me@lab.org@[fd00::1]").s,
			    "root@n1 root@n2 me@lab.org@fd00::1 ");
	assert_string_equal(host_of_login("me@lab.org@n1"), "n1");
}

static void test_a_bad_list_is_refused_with_its_fault(void **state)
{
	static const char *const cases[][2] = {
		{ "n[1-4", "not closed" },
		{ "n[4-1]", "smaller number" },
		{ "n[a-c]", "hold numbers" },
		{ "n[]", "hold numbers" },
		{ "n1]", "has no ']'" },
		{ ",", "names no host" },
		{ "n[0-99999999]", "more than" },
		{ "n[1-300][1-300]", "more than" },
		{ "n[1-4/0]", "hold numbers" },
		{ "n[4/2]", "hold numbers" },
		{ "n1:22", "'n1:22' is not an IPv6 address" },
		{ "n1%2", "not an IPv6 address" },
		{ "[fd00::1]:22", "in brackets" },
		{ "[fd00::1", "in brackets" },
		{ "fe80::1%", "not an IPv6 address" },
		{ "root@", "as in root@n1" },
		{ "@n1", "as in root@n1" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_non_null(strstr(spell_out(cases[i][0]).s, cases[i][1]));
}

static void test_names_fold_into_ranges_only_where_padding_allows(void **state)
{
	(void)state;
	assert_string_equal(fold("n004,n002,n003,n009,gpu7,head").s, "gpu7,head,n[002-004,009]");
	assert_string_equal(fold("n9,n10,n11").s, "n[9-11]");
	assert_string_equal(fold("n9,n010,n,n09").s, "n,n[9,09,010]");
}

static void test_folding_then_expanding_gives_the_same_hosts(void **state)
{
	uint64_t random = 1;
	struct error err;

	(void)state;
	for (int round = 0; round < 300; round++) {
		struct strings names = { 0 }, again = { 0 };
		struct set distinct = { 0 };

		for (size_t i = 0; i < 60; i++) {
			uint64_t bits = random_next(&random);

			strings_add(&names, "%s%0*u", bits & 1 ? "n" : "r2-n", (int)(bits >> 8 & 3),
				    (unsigned)(bits >> 16) % 120);
			set_add(&distinct, names.each[i]);
		}
		const char *list = hostlist_compress(&names);

		assert_int_equal(hostlist_expand(&again, list, &err), 0);
		assert_int_equal(again.count, distinct.count);
		list_for_each(name, again)
			assert_non_null(set_find(&distinct, *name));
		strings_free(&names);
		strings_free(&again);
		set_free(&distinct);
		string_free(list);
	}
}

static void test_a_short_name_is_its_full_name(void **state)
{
	(void)state;
	assert_true(host_is("n1", "N1.example.org") && host_is("n1.example.org", "n1"));
	assert_false(host_is("n1", "n10") || host_is("n1.a", "n1.b"));
}

static struct text hosts_in(const char *content)
{
	struct strings names = { 0 };
	struct text_file file;
	struct error err;

	assert_int_equal(text_file_decode(&file, "f", content, strlen(content), &err), 0);

	struct text text = text_format("%s", hostfile_read(&names, &file, &err) ? err.text : "");

	list_for_each(name, names)
		TEXT_APPEND(text.s, "%s ", *name);
	strings_free(&names);
	text_file_close(&file);
	return text;
}

static void test_a_host_file_may_be_as_mpi_pdsh_or_pbs_has_it(void **state)
{
	static const char *const files[] = {
		"# a=b\nn2 slots=4 max_slots=8\n\n\tn1\tslots = 4 # n9\nn3",
		"n2:4\nn1:4:ifhn=ib0\nn3:2 binding=user:0,1\n",
		"n2,n1\nn[1-3]\n",
		"\xef\xbb\xbfn2\r\nn2\r\nn1\r\nn1\r\nn3\r\nn2\r\n",
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(files); i++)
		assert_string_equal(hosts_in(files[i]).s, "n2 n1 n3 ");
}

static void test_a_host_file_keeps_addresses_whole_and_each_host_s_first_user(void **state)
{
	(void)state;
	assert_string_equal(hosts_in("n1:4:2").s, "n1 ");
	assert_string_equal(hosts_in("fd00:1:2:3:4:5:6:7\n[fd00::2]:4\nfd00::3 slots=2\n::4:8").s,
			    "fd00:1:2:3:4:5:6:7 fd00::2 fd00::3 ::4:8 ");
	assert_string_equal(hosts_in("a@n[1-3/2]:4\nb@n1\nn3\nc@[fd00::1]:2:ifhn=ib0").s,
			    "a@n1 a@n3 c@fd00::1 ");
}

static void test_a_bad_host_file_is_refused_with_its_line(void **state)
{
	static const char *const cases[][2] = {
		{ "# none\n", "f: names no host" },
		{ "n1\nslots=4", "f:2: expected a host's name first" },
		{ "n1:four", "f:1: expected a number of slots" },
		{ "fd00:1:2:3:4:5:6:7:8", "f:1: 'fd00:1:2:3:4:5:6:7:8' is not an IPv6 address" },
		{ "n1 4", "f:1: '4' is not a host's name" },
		{ "n1\n\n$(n2)", "f:3: a host's name has no '$'" },
		{ "n[1-40000]\nn[1-40000]", "f:2: names more than 65536 hosts" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_non_null(strstr(hosts_in(cases[i][0]).s, cases[i][1]));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_ranges_expand_with_their_padding),
		cmocka_unit_test(test_a_range_may_have_a_step),
		cmocka_unit_test(test_a_host_may_be_an_ipv6_address),
		cmocka_unit_test(test_a_host_keeps_the_user_that_it_first_came_with),
		cmocka_unit_test(test_a_bad_list_is_refused_with_its_fault),
		cmocka_unit_test(test_names_fold_into_ranges_only_where_padding_allows),
		cmocka_unit_test(test_folding_then_expanding_gives_the_same_hosts),
		cmocka_unit_test(test_a_short_name_is_its_full_name),
		cmocka_unit_test(test_a_host_file_may_be_as_mpi_pdsh_or_pbs_has_it),
		cmocka_unit_test(test_a_host_file_keeps_addresses_whole_and_each_host_s_first_user),
		cmocka_unit_test(test_a_bad_host_file_is_refused_with_its_line),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
