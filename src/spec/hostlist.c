#include "spec/hostlist.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/set.h"

#define DIGITS "0123456789"
#define SEPARATORS ", \t\r\n"

enum { DIGITS_MAX = 9, BRACKETS_MAX = 8 };

struct expansion {
	struct set names;
	size_t made;
	char name[HOST_NAME_BYTES];
	struct error *err;
};

struct range {
	unsigned long first, last;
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
	if (is_sound && **cursor == '-') {
		++*cursor;
		is_sound = read_number(cursor, &range->last);
	}
	if (!is_sound || (**cursor != ',' && **cursor != ']'))
		return error_usage(err, "brackets hold numbers and ranges, as in n[001-004,009]");
	if (range->first > range->last)
		return error_usage(err, "a range goes from the smaller number to the larger");
	return 0;
}

static int add_name(struct expansion *expansion)
{
	if (++expansion->made > NODES_MAX)
		return error_usage(expansion->err, "names more than %d hosts", NODES_MAX);
	set_add(&expansion->names, expansion->name);
	return 0;
}

/* Add every name that starts with the `length` bytes so far, and goes on as `rest` says. */
/* NOLINTNEXTLINE(misc-no-recursion): BRACKETS_MAX bounds the depth */
static const char *expand_rest(struct expansion *expansion, size_t length, const char *rest,
			       unsigned brackets)
{
	const char *end = NULL;
	struct range range;

	for (; isalnum((unsigned char)*rest) || (*rest && strchr("-_.", *rest)); rest++)
		if (length < HOST_NAME_BYTES)
			expansion->name[length++] = *rest;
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
		for (unsigned long number = range.first; number <= range.last; number++) {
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
	set_for_each(name, expansion.names)
		if (list)
			strings_add(names, "%s", name->text);
	set_free(&expansion.names);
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
