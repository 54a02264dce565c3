/* INI syntax, as people and their editors write it. It knows nothing of what the keys mean. */
#pragma once

#include "base/error.h"

/* Start with the text of unicode_decode_plain in `rest`, which reading cuts into pieces. */
struct ini {
	char *rest;
	unsigned line;

	/* What that line holds: a section's name, or else a key and its value. */
	char *section, *key, *value;
};

/* Gives 1, or 0 at the end. The error does not say where: that is `line`. */
int ini_next(struct ini *ini, struct error *err);
