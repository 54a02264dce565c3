/* INI syntax, as people and their editors write it. It knows nothing of what the keys mean. */
#pragma once

#include "base/error.h"

/*
 * Text in UTF-8, UTF-16 or Windows-1252, with any line ends, as UTF-8 with \n and plain spaces
 * and quotes. The caller frees it.
 */
char *ini_decode(const void *bytes, size_t length, struct error *err);

/* Start with the decoded text in `rest`, which reading cuts into pieces. */
struct ini {
	char *rest;
	unsigned line;

	/* What that line holds: a section's name, or else a key and its value. */
	char *section, *key, *value;
};

/* Gives 1, or 0 at the end. The error does not say where: that is `line`. */
int ini_next(struct ini *ini, struct error *err);
