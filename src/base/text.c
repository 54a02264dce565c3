#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* The dots fill the buffer, so that nothing can be appended after them. */
static void mark_cut(char *to, size_t capacity)
{
	size_t kept = capacity - MIN(capacity, sizeof("..."));

	while (kept && (to[kept] & 0xc0) == 0x80) /* within a UTF-8 character */
		kept--;
	memset(to + kept, '.', capacity - 1 - kept);
	to[capacity - 1] = '\0';
}

void text_append_args(char *to, size_t capacity, const char *format, va_list args)
{
	size_t used = strlen(to);

	if ((size_t)vsnprintf(to + used, capacity - used, format, args) >= capacity - used)
		mark_cut(to, capacity);
}

struct text text_format(const char *format, ...)
{
	struct text text = { "" };
	va_list args;

	va_start(args, format);
	text_append_args(text.s, sizeof(text.s), format, args);
	va_end(args);
	return text;
}

void text_copy_prefix(char *to, size_t capacity, const char *from, size_t length)
{
	length = strnlen(from, MIN(length, capacity));
	memmove(to, from, length);
	if (length < capacity)
		to[length] = '\0';
	else
		mark_cut(to, capacity);
}

void text_copy(char *to, size_t capacity, const char *from)
{
	text_copy_prefix(to, capacity, from ? from : "", capacity);
}

struct text text_shortened(const char *from, size_t most_bytes)
{
	struct text text;

	text_copy(text.s, MIN(most_bytes + 1, sizeof(text.s)), from);
	return text;
}

void text_append(char *to, size_t capacity, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	text_append_args(to, capacity, format, args);
	va_end(args);
}

bool text_list_next(const char **cursor, struct text *item)
{
	const char *start = *cursor;

	if (!start)
		return false;
	start += strspn(start, " \t");
	size_t length = strcspn(start, ",");

	*cursor = start[length] ? start + length + 1 : NULL;
	while (length && isspace((unsigned char)start[length - 1]))
		length--;
	text_copy_prefix(item->s, sizeof(item->s), start, length);
	return true;
}

void text_append_word(char *command, size_t capacity, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789%+,-./:=_";

	if (*word && !word[strspn(word, plain)]) {
		text_append(command, capacity, " %s", word);
		return;
	}
	text_append(command, capacity, " '");
	for (; *word; word++) /* within quotes, csh heeds the second of these and fish the third */
		text_append(command, capacity, strchr("'!\\", *word) ? "'\\%c'" : "%c", *word);
	text_append(command, capacity, "'");
}

void text_print_wrapped(FILE *file, size_t width, const char *lead, const char *text)
{
	size_t indent = strlen(lead), room = width - indent;

	for (const char *start = lead; *text; start = "") {
		size_t length = strlen(text);

		if (length > room) {
			for (length = room; length && text[length] != ' ';)
				length--;
			length = length ? length : strcspn(text, " ");
		}
		fprintf(file, "%*s%.*s\n", (int)indent, start, (int)length, text);
		text += length + strspn(text + length, " ");
	}
}

void text_print_option(char letter, const char *form, const char *meaning)
{
	struct text lead =
		text_format("  %-3s %-17s  ", letter ? text_format("-%c,", letter).s : "", form);

	text_print_wrapped(stdout, HELP_WIDTH, lead.s, meaning);
}

void text_list_add(char *list, size_t capacity, const char *word)
{
	struct text item;

	for (const char *cursor = list; text_list_next(&cursor, &item);)
		if (!strcmp(item.s, word))
			return;
	text_append(list, capacity, "%s%s", *list ? ", " : "", word);
}

/* C1 controls drive terminals too, and the direction overrides reorder what a reader sees. */
static bool is_printable(uint32_t code)
{
	return code >= 0xa0 && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) &&
	       (code < 0x2028 || code > 0x202e) && (code < 0x2066 || code > 0x2069) &&
	       code != 0xfffe && code != 0xffff;
}

/* The length of the printable UTF-8 character at s, or 0. */
static size_t printable_length(const unsigned char *s)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };

	if (*s < 0x80)
		return *s >= 0x20 && *s != 0x7f;
	if (*s < 0xc0 || *s > 0xf4)
		return 0;
	size_t length = *s < 0xe0 ? 2 : *s < 0xf0 ? 3 : 4;
	uint32_t code = *s & (0x7fU >> length);

	for (size_t i = 1; i < length; i++) {
		if ((s[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (s[i] & 0x3f);
	}
	return code >= smallest[length] && is_printable(code) ? length : 0;
}

char *text_escape(char *to, size_t capacity, const char *from)
{
	const unsigned char *s = (const unsigned char *)(from ? from : "");
	size_t used = 0;

	while (*s) {
		size_t length = printable_length(s), written = length ? length : 4;

		if (used + written >= capacity) {
			memset(to + used, '.', capacity - used);
			mark_cut(to, capacity);
			return to;
		}
		if (length)
			memcpy(to + used, s, length);
		else
			snprintf(to + used, written + 1, "\\x%02x", *s);
		used += written;
		s += MAX(length, 1);
	}
	to[used] = '\0';
	return to;
}

struct text text_safe(const char *from)
{
	struct text text;

	text_escape(text.s, sizeof(text.s), from);
	return text;
}

int text_index(const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (!strcasecmp(words[i], word))
			return i;
	return -1;
}

enum { WORD_MAX = 48 };

/* Edits from a to b, where swapping two neighbours is one. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t rows = strnlen(a, WORD_MAX), columns = strnlen(b, WORD_MAX);
	size_t cost[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= rows; i++) {
		for (size_t j = 0; j <= columns; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			size_t best = cost[i - 1][j - 1] + !!strncasecmp(a + i - 1, b + j - 1, 1);

			best = MIN(best, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[rows][columns];
}

void suggestion_consider(struct suggestion *suggestion, const char *candidate)
{
	size_t length = strlen(suggestion->typed), close = 1 + length / 4;
	size_t distance = edit_distance(suggestion->typed, candidate);

	if (length >= 3 && !strncasecmp(suggestion->typed, candidate, length))
		distance = MIN(distance, close);
	if (distance <= close && (!suggestion->best || distance < suggestion->distance)) {
		suggestion->best = candidate;
		suggestion->distance = distance;
	}
}

void text_lower(char *text)
{
	for (; *text; text++)
		*text = (char)tolower((unsigned char)*text);
}
