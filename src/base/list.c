#include "base/list.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"

const char no_string[] = "";

void out_of_memory(void)
{
	complain("out of memory: %s; check the job's memory limit", error_cause(ENOMEM).s);
	exit(STATUS_ERROR);
}

static void *or_exit(void *memory)
{
	if (!memory)
		out_of_memory();
	return memory;
}

void *allocate(size_t count, size_t size)
{
	return or_exit(calloc(MAX(count, 1), size));
}

void *allocate_bytes(size_t size)
{
	return or_exit(malloc(MAX(size, 1)));
}

/* The room is the next power of two, so a list need not record it. */
void *list_make_room(void *each, size_t count, size_t size)
{
	if (!(count & (count - 1)))
		each = or_exit(reallocarray(each, MAX(2 * count, 1), size));
	memset((char *)each + count * size, 0, size);
	return each;
}

const char *string_new(const char *text)
{
	size_t capacity = 4 * strlen(text) + 1;
	char *safe = text_escape(or_exit(malloc(capacity)), capacity, text);

	return or_exit(realloc(safe, strlen(safe) + 1));
}

void string_free(const char *string)
{
	if (string != no_string)
		free((char *)string);
}

void string_set(const char **string, const char *text)
{
	const char *old = *string; /* `text` may be part of it */

	*string = text && *text ? string_new(text) : no_string;
	string_free(old);
}

void string_vappend(const char **string, const char *format, va_list args)
{
	char *more, *whole;

	if (vasprintf(&more, format, args) < 0 || asprintf(&whole, "%s%s", *string, more) < 0)
		out_of_memory();
	string_set(string, whole);
	free(whole);
	free(more);
}

void string_append(const char **string, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	string_vappend(string, format, args);
	va_end(args);
}

void strings_add(struct strings *strings, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = or_exit(vasprintf(&text, format, args) < 0 ? NULL : text);
	va_end(args);
	*LIST_ADD(*strings) = string_new(text);
	free(text);
}

bool strings_have(const struct strings *strings, const char *text)
{
	list_for_each(each, *strings)
		if (!strcmp(*each, text))
			return true;
	return false;
}

void strings_add_once(struct strings *strings, const char *text)
{
	if (!strings_have(strings, text))
		strings_add(strings, "%s", text);
}

void strings_extend(struct strings *strings, const struct strings *more)
{
	list_for_each(each, *more)
		strings_add(strings, "%s", *each);
}

void strings_free(struct strings *strings)
{
	list_for_each(each, *strings)
		string_free(*each);
	free(strings->each);
	*strings = (struct strings){ 0 };
}
