#include "cases.h"

#include <stdlib.h>
#include <string.h>

#include "trial.h"

#define EACH_REQUEST "request=each"

/* Free it. */
static char *replace(const char *text, const char *from, const char *to, const char *with,
		     size_t length)
{
	char *changed;

	if (asprintf(&changed, "%.*s%.*s%s", (int)(from - text), text, (int)length, with, to) < 0)
		out_of_memory();
	return changed;
}

/* Gives whether a fault that waited for a request got it. */
static bool try_one(const char *text, struct ruling *ruling)
{
	struct trial trial = trial_run(text);

	ruling->trials++;
	for (enum breach breach = 0; breach < BREACHES; breach++) {
		if (!*trial.breaches.stories[breach] || ruling->scenarios[breach])
			continue;
		breaches_add(&ruling->breaches, breach, "%s", trial.breaches.stories[breach]);
		ruling->scenarios[breach] = strdup(text);
	}
	return trial.has_struck;
}

static void try_each_request(const char *text, struct ruling *ruling)
{
	const char *each = strstr(text, EACH_REQUEST);
	bool has_struck = true;

	if (!each)
		try_one(text, ruling);
	for (size_t request = 1; each && has_struck; request++) {
		struct text word = text_format("request=%zu", request);
		char *one =
			replace(text, each, each + strlen(EACH_REQUEST), word.s, strlen(word.s));

		has_struck = try_one(one, ruling);
		free(one);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each pair of braces in a line of a test's file */
void case_try(const char *text, struct ruling *ruling)
{
	const char *open = strchr(text, '{'), *close = open ? strchr(open, '}') : NULL;

	if (!close)
		try_each_request(text, ruling);
	for (const char *choice = open; close && choice < close;) {
		size_t length = strcspn(++choice, ",}");
		char *one = replace(text, open, close + 1, choice, length);

		case_try(one, ruling);
		free(one);
		choice += length;
	}
}

void ruling_close(struct ruling *ruling)
{
	for (enum breach breach = 0; breach < BREACHES; breach++)
		free((char *)ruling->scenarios[breach]);
}
