#include "known.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "spec/text_file.h"

enum { LINE_WIDTH = 100 };

static int read_line(struct set *known, char *line, struct error *err)
{
	const char *name = strsep(&line, " ");
	int breach = text_index(breach_names, name);

	if (breach < 0)
		return error_usage(err, "there is no breach called '%s'", name);
	for (const char *word; (word = strsep(&line, " "));)
		if (*word)
			set_add(known, word)->value |= 1U << breach;
	return 0;
}

int known_read(struct set *known, const char *path, struct error *err)
{
	struct text_file file;
	int rc = text_file_open(&file, path, err);

	for (char *line; !rc && (line = text_file_line(&file));)
		if (*line && *line != '#' && read_line(known, line, err))
			rc = text_file_locate(&file, err);
	text_file_close(&file);
	return rc;
}

/* Seeds in order of size, and then names. */
static int by_name(const void *a, const void *b)
{
	return strverscmp(*(const char *const *)a, *(const char *const *)b);
}

static void write_breach(FILE *file, const struct set *known, enum breach breach)
{
	struct strings cases = { 0 };
	size_t length = LINE_WIDTH;

	set_for_each(entry, *known)
		if (entry->value >> breach & 1)
			strings_add(&cases, "%s", entry->text);
	if (cases.count)
		qsort(cases.each, cases.count, sizeof(*cases.each), by_name);
	list_for_each(name, cases) {
		if (length + 1 + strlen(*name) > LINE_WIDTH)
			length = (size_t)fprintf(file, "\n%s", breach_names[breach]);
		length += (size_t)fprintf(file, " %s", *name);
	}
	strings_free(&cases);
}

int known_write(const struct set *known, const char *path, struct error *err)
{
	FILE *file = fopen(path, "we");

	if (file) {
		fputs("# The cases that break each rule today. This list may only shrink: see "
		      "docs/simulator.md.",
		      file);
		for (enum breach breach = 0; breach < BREACHES; breach++)
			write_breach(file, known, breach);
		fputc('\n', file);
	}
	if (!file || fclose(file))
		return error_set(err, "cannot write %s: %s", path, strerror(errno));
	return 0;
}
