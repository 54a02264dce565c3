/* Lists that grow, and strings that a struct owns. Running out of memory here ends the program. */
#pragma once

#include <stdarg.h>

#include "base/util.h"

_Noreturn void out_of_memory(void);

/* Zeroed memory, for free. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));

/* As malloc, for a library that takes an allocator. */
void *allocate_bytes(size_t size);

/* All zeros is an empty list. Adding to one may move its items. */
#define LIST(type)                                                                                 \
	struct {                                                                                   \
		typeof(type) *each;                                                                \
		size_t count;                                                                      \
	}

void *list_make_room(void *each, size_t count, size_t size) __attribute__((returns_nonnull));

/* A list that was opened is written out even when it is empty. */
#define LIST_OPEN(list)                                                                            \
	((list).each = list_make_room((list).each, (list).count, sizeof(*(list).each)))

/* Gives the new item, zeroed. */
#define LIST_ADD(list) (LIST_OPEN(list), &(list).each[(list).count++])

#define list_for_each(item, list)                                                                  \
	for (typeof(*(list).each) *(item) = (list).each;                                           \
	     (item) && (item) < (list).each + (list).count; (item)++)

/* A string is never NULL, and is safe to print: see text_escape. This is one that is absent. */
extern const char no_string[];

const char *string_new(const char *text);
void string_free(const char *string);

/* NULL or an empty text makes it absent. */
void string_set(const char **string, const char *text);

/* The string grows, so nothing is cut. */
void string_append(const char **string, const char *format, ...) PRINTF(2);
void string_vappend(const char **string, const char *format, va_list args);

struct strings {
	const char **each;
	size_t count;
};

void strings_add(struct strings *strings, const char *format, ...) PRINTF(2);
bool strings_have(const struct strings *strings, const char *text);
void strings_add_once(struct strings *strings, const char *text);
void strings_extend(struct strings *strings, const struct strings *more);
void strings_free(struct strings *strings);
