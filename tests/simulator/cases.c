#include "cases.h"

#include <stdlib.h>
#include <string.h>

#include "trial.h"

#define EACH_REQUEST "request=each"

/* Gives a new text, with `length` bytes of `with` in place of those from `from` up to `to`. */
static char *replace(const char *text, const char *from, const char *to, const char *with,
		     size_t length)
{
	char *changed;

	if (asprintf(&changed, "%.*s%.*s%s", (int)(from - text), text, (int)length, with, to) < 0)
		out_of_memory();
	return changed;
}

/* Gives the number of the latest request that set off a fault, or 0. */
static uint64_t try_one(const char *text, struct case_result *result)
{
	struct trial trial = trial_run(text);

	result->trials++;
	for (enum breach breach = 0; breach < BREACHES; breach++) {
		if (!*trial.breaches.details[breach] || result->scenarios[breach])
			continue;
		breaches_add(&result->breaches, breach, "%s", trial.breaches.details[breach]);
		result->scenarios[breach] = strdup(text);
	}
	return trial.struck_at_request;
}

static void try_each_request(const char *text, struct case_result *result)
{
	const char *each = strstr(text, EACH_REQUEST);
	bool has_struck = true;

	if (!each)
		try_one(text, result);
	for (size_t request = 1; each && has_struck; request++) {
		struct text word = text_format("request=%zu", request);
		char *one =
			replace(text, each, each + strlen(EACH_REQUEST), word.s, strlen(word.s));

		has_struck = try_one(one, result) >= request;
		free(one);
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each pair of braces in a line of a test's file */
static void try_each_choice(const char *text, struct case_result *result)
{
	const char *open = strchr(text, '{'), *close = open ? strchr(open, '}') : NULL;

	if (!close)
		try_each_request(text, result);
	for (const char *choice = open; close && choice < close;) {
		size_t length = strcspn(++choice, ",}");
		char *one = replace(text, open, close + 1, choice, length);

		try_each_choice(one, result);
		free(one);
		choice += length;
	}
}

/* A comment is not expanded. Its line stays, so that errors give the right numbers. */
void case_try(const char *text, struct case_result *result)
{
	char *bare = strdup(text);

	for (char *comment = bare; (comment = strchr(comment, '#'));) {
		const char *rest = strchrnul(comment, '\n');

		memmove(comment, rest, strlen(rest) + 1);
	}
	try_each_choice(bare, result);
	free(bare);
}

void case_result_close(struct case_result *result)
{
	for (enum breach breach = 0; breach < BREACHES; breach++)
		free((char *)result->scenarios[breach]);
}
