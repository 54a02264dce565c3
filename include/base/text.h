/* Bounded strings, lists of words, and making foreign text safe to print. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"

/* A short string that can be returned by value: printf("%s", size_text(n).s). */
struct text {
	char s[128];
};

/* Text that does not fit is cut between characters, and ends in "...". NULL copies as empty. */
struct text text_format(const char *format, ...) PRINTF(1);
struct text text_shortened(const char *from, size_t most_bytes);
void text_copy(char *to, size_t capacity, const char *from);
void text_copy_prefix(char *to, size_t capacity, const char *from, size_t length);
void text_append(char *to, size_t capacity, const char *format, ...) PRINTF(3);
void text_append_args(char *to, size_t capacity, const char *format, va_list args);
#define TEXT_COPY(array, from) text_copy(array, sizeof(array), from)
#define TEXT_APPEND(array, ...) text_append(array, sizeof(array), __VA_ARGS__)

/* Append a space and `word`, which a shell then takes as one word, whatever it holds. */
void text_append_word(char *command, size_t capacity, const char *word);

static inline const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

/* Break at spaces, with `lead` before the first line and as much indent before the others. */
void text_print_wrapped(FILE *file, size_t width, const char *lead, const char *text);

enum { HELP_WIDTH = 80 };

/* An option's lines in a help text. `letter` may be 0. */
void text_print_option(char letter, const char *form, const char *meaning);

/* Add a word to a list like "a, b, c", unless it is there already. */
void text_list_add(char *list, size_t capacity, const char *word);

/* Take the next item, trimmed, from a list like "a, b". False at the end of the list. */
bool text_list_next(const char **cursor, struct text *item);

/* Copy, writing control characters and invalid UTF-8 as \xNN. A cut shows. Returns `to`. */
char *text_escape(char *to, size_t capacity, const char *from);
struct text text_safe(const char *from);

void text_lower(char *text);

/* The index of `word` in a NULL-terminated array, in any letter case, or -1. */
int text_index(const char *const *words, const char *word);

/* Tracks which of several candidates a mistyped word most likely meant. */
struct suggestion {
	const char *typed;
	const char *best; /* NULL if none was close */
	size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *candidate);
