#include "shrink.h"

#include <stdlib.h>
#include <string.h>

#include "trial.h"

/* Replace so many bytes at that place, if the scenario then still breaks the rule. */
static bool try_change(char **text, size_t at, size_t length, const char *with, enum breach breach)
{
	char *changed;

	if (asprintf(&changed, "%.*s%s%s", (int)at, *text, with, *text + at + length) < 0)
		out_of_memory();

	struct trial trial = trial_run(changed);
	bool is_kept = *trial.breaches.details[breach];

	free(is_kept ? *text : changed);
	*text = is_kept ? changed : *text;
	return is_kept;
}

static bool drop_lines(char **text, enum breach breach)
{
	bool has_shrunk = false;

	for (size_t at = 0; (*text)[at];) {
		size_t length = (size_t)(strchrnul(*text + at, '\n') - (*text + at));

		length += (*text)[at + length] == '\n';
		if (try_change(text, at, length, "", breach))
			has_shrunk = true;
		else
			at += length;
	}
	return has_shrunk;
}

/* A test without its size would run a sweep of them, which is shorter to write and not to read. */
static bool drop_words(char **text, enum breach breach)
{
	bool has_shrunk = false;

	for (size_t at = strcspn(*text, " "); (*text)[at]; at += strcspn(*text + at, " ")) {
		const char *word = *text + at + 1;
		size_t length = 1 + strcspn(word, " \n");

		if (strncmp(word, "size=", strlen("size=")) != 0 &&
		    try_change(text, at, length, "", breach))
			has_shrunk = true;
		else
			at++;
	}
	return has_shrunk;
}

/* Take away half of the count after this key, or else a quarter, and so on. */
static bool lower(char **text, const char *key, enum breach breach)
{
	const char *word = strstr(*text, key);

	if (!word)
		return false;
	size_t at = (size_t)(word - *text) + strlen(key), length = strspn(*text + at, "0123456789");
	size_t count = strtoul(*text + at, NULL, 10);

	for (size_t less = count / 2; less; less /= 2)
		if (try_change(text, at, length, text_format("%zu", count - less).s, breach))
			return true;
	return false;
}

char *shrink(const char *text, enum breach breach)
{
	char *small = strdup(text);

	while (drop_lines(&small, breach) || lower(&small, " nodes=", breach) ||
	       lower(&small, " rails=", breach) || drop_words(&small, breach))
		continue;
	return small;
}
