#include "spec/hostlist.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/address.h"
#include "base/set.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { DIGITS_MAX = 9, BRACKETS_MAX = 8 };

struct expansion {
	struct set hosts;
	struct strings names;
	size_t made;
	char name[HOST_NAME_BYTES];
	struct error *err;
};

struct range {
	unsigned long first, last, step;
	int width;
};

static bool read_number(const char **cursor, unsigned long *number)
{
	size_t digits = strspn(*cursor, DIGITS);

	*number = strtoul(*cursor, NULL, 10);
	*cursor += digits;
	return digits && digits <= DIGITS_MAX;
}

/* Leaves the cursor on the comma or the bracket that follows. */
static int read_range(const char **cursor, struct range *range, struct error *err)
{
	range->width = (int)strspn(*cursor, DIGITS);
	bool is_sound = read_number(cursor, &range->first);

	range->last = range->first;
	range->step = 1;
	if (is_sound && **cursor == '-') {
		++*cursor;
		is_sound = read_number(cursor, &range->last);
		if (is_sound && **cursor == '/') {
			++*cursor;
			is_sound = read_number(cursor, &range->step) && range->step;
		}
	}
	if (!is_sound || (**cursor != ',' && **cursor != ']'))
		return error_usage(err,
				   "brackets hold numbers and ranges, as in n[01-04,09,10-20/2]");
	if (range->first > range->last)
		return error_usage(err, "a range goes from the smaller number to the larger");
	return 0;
}

const char *host_of_login(const char *login)
{
	const char *at = strrchr(login, '@');

	return at ? at + 1 : login;
}

/* It may end in an interface's name, as in "fe80::1%eth0". */
static bool is_ipv6_address(const char *host)
{
	struct text address = text_format("%.*s", (int)strcspn(host, "%"), host);

	return strchr(address.s, ':') && address_parse(address.s).family &&
	       host[strlen(host) - 1] != '%';
}

static int add_name(struct expansion *expansion)
{
	const char *login = expansion->name, *host = host_of_login(login);

	if (!*host || *login == '@')
		return error_usage(expansion->err, "expected a user and a host, as in root@n1");
	if (strpbrk(host, ":%") && !is_ipv6_address(host))
		return error_usage(expansion->err,
				   "'%s' is not an IPv6 address, and a host's name has no '%c'",
				   host, *strpbrk(host, ":%"));
	if (++expansion->made > NODES_MAX)
		return error_usage(expansion->err, "names more than %d hosts", NODES_MAX);
	if (set_add(&expansion->hosts, host)->count == 1)
		strings_add(&expansion->names, "%s", login);
	return 0;
}

/* Gives the first character that cannot be in a name. */
static const char *copy_plain(struct expansion *expansion, size_t *length, const char *rest)
{
	for (; isalnum((unsigned char)*rest) || (*rest && strchr(LOGIN_PUNCTUATION, *rest)); rest++)
		if (*length < HOST_NAME_BYTES)
			expansion->name[(*length)++] = *rest;
	return rest;
}

/* Add every name that starts with the `length` bytes so far, and goes on as `rest` says. */
/* NOLINTNEXTLINE(misc-no-recursion): BRACKETS_MAX bounds the depth */
static const char *expand_rest(struct expansion *expansion, size_t length, const char *rest,
			       unsigned brackets)
{
	const char *end = NULL;
	struct range range;

	rest = copy_plain(expansion, &length, rest);
	if (*rest == '[' && rest[strcspn(rest, ":]")] == ':') { /* these are around an address */
		bool starts_host = !length || expansion->name[length - 1] == '@';

		rest = copy_plain(expansion, &length, rest + 1);
		if (!starts_host || *rest++ != ']' || !strchr(SEPARATORS, *rest)) {
			error_describe(expansion->err, STATUS_USAGE,
				       "an address in brackets is a whole host, as in [fd00::1]");
			return NULL;
		}
	}
	if (length + DIGITS_MAX >= HOST_NAME_BYTES || brackets > BRACKETS_MAX) {
		error_describe(expansion->err, STATUS_USAGE, "a name is too long");
		return NULL;
	}
	expansion->name[length] = '\0';
	if (!*rest || strchr(SEPARATORS, *rest))
		return add_name(expansion) ? NULL : rest;
	if (*rest != '[') {
		error_describe(expansion->err, STATUS_USAGE, "a host's name has no '%c'", *rest);
		return NULL;
	}
	const char *closing = strchrnul(rest, ']');

	while (*rest != ']') {
		rest++;
		if (!*closing)
			error_describe(expansion->err, STATUS_USAGE, "a bracket is not closed");
		if (!*closing || read_range(&rest, &range, expansion->err))
			return NULL;
		for (unsigned long number = range.first; number <= range.last;
		     number += range.step) {
			int digits = snprintf(expansion->name + length, DIGITS_MAX + 1, "%0*lu",
					      range.width, number);

			end = expand_rest(expansion, length + (size_t)digits, closing + 1,
					  brackets + 1);
			if (!end)
				return NULL;
		}
	}
	return end;
}

int hostlist_expand(struct strings *names, const char *list, struct error *err)
{
	struct expansion expansion = { .err = err };

	while (list && *(list += strspn(list, SEPARATORS)))
		list = expand_rest(&expansion, 0, list, 0);
	if (list && !expansion.made)
		error_describe(err, STATUS_USAGE, "names no host");
	if (list)
		strings_extend(names, &expansion.names);
	strings_free(&expansion.names);
	set_free(&expansion.hosts);
	return list && expansion.made ? 0 : -1;
}

/* A name, split before the number that ends it. */
struct host {
	const char *name;
	int stem, digits;
	unsigned long number;
};

static struct host split(const char *name)
{
	struct host host = { name, .stem = (int)strlen(name) };

	while (host.stem > 1 && host.digits < DIGITS_MAX &&
	       isdigit((unsigned char)name[host.stem - 1]))
		host.stem--, host.digits++;
	host.number = strtoul(name + host.stem, NULL, 10);
	return host;
}

static int compare_stems(const struct host *a, const struct host *b)
{
	int order = strncmp(a->name, b->name, (size_t)MIN(a->stem, b->stem));

	return order ? order : a->stem - b->stem;
}

static int compare_hosts(const void *left, const void *right)
{
	const struct host *a = left, *b = right;
	int order = compare_stems(a, b);

	order = order ? order : a->digits - b->digits;
	return order ? order : (a->number > b->number) - (a->number < b->number);
}

static size_t sort_uniquely(struct host *hosts, size_t count)
{
	size_t kept = 0;

	qsort(hosts, count, sizeof(*hosts), compare_hosts);
	for (size_t i = 0; i < count; i++)
		if (!kept || compare_hosts(&hosts[kept - 1], &hosts[i]))
			hosts[kept++] = hosts[i];
	return kept;
}

/* A range takes its padding from its first number: 9-10 and 09-10, but not 9-010. */
static bool continues(const struct host *first, const struct host *last, const struct host *next)
{
	return next->number == last->number + 1 &&
	       next->digits == snprintf(NULL, 0, "%0*lu", first->digits, next->number);
}

static void write_family(FILE *file, const struct host *hosts, size_t count)
{
	if (count == 1) {
		fputs(hosts->name, file);
		return;
	}
	fprintf(file, "%.*s", hosts->stem, hosts->name);
	for (size_t first = 0, last; first < count; first = last + 1) {
		for (last = first; last + 1 < count; last++)
			if (!continues(&hosts[first], &hosts[last], &hosts[last + 1]))
				break;
		fprintf(file, "%c%s", first ? ',' : '[', hosts[first].name + hosts->stem);
		if (last > first)
			fprintf(file, "-%s", hosts[last].name + hosts->stem);
	}
	fputc(']', file);
}

static void write_hosts(FILE *file, const struct host *hosts, size_t count)
{
	for (size_t first = 0, end; first < count; first = end) {
		for (end = first + 1; end < count; end++)
			if (!hosts[first].digits || compare_stems(&hosts[first], &hosts[end]))
				break;
		if (first)
			fputc(',', file);
		write_family(file, hosts + first, end - first);
	}
}

const char *hostlist_compress(const struct strings *names)
{
	struct host *hosts = allocate(names->count, sizeof(*hosts));
	char *text = NULL;
	size_t length;
	FILE *file = open_memstream(&text, &length);

	if (!file)
		out_of_memory();
	for (size_t i = 0; i < names->count; i++)
		hosts[i] = split(names->each[i]);
	write_hosts(file, hosts, sort_uniquely(hosts, names->count));
	if (fclose(file))
		out_of_memory();
	free(hosts);
	return text;
}

bool host_is(const char *name, const char *other)
{
	size_t length = strlen(name), other_length = strlen(other);
	size_t shorter = MIN(length, other_length);
	const char *longer = length > other_length ? name : other;

	return !strncasecmp(name, other, shorter) && (!longer[shorter] || longer[shorter] == '.');
}
