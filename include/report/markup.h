/* Writing XML and HTML so that text stays text. */
#pragma once

#include <stdio.h>

#include "base/util.h"

/*
 * As fprintf, but what each %s brings is escaped, for content and for quoted attributes alike.
 * The other conversions are %d, %zu, %% and those of a double.
 */
void markup(FILE *file, const char *format, ...) PRINTF(2);

/* `kind` is "pass", "fail", "unmeasured" or "plain", and gives the colour. */
void html_badge(FILE *file, const char *kind, const char *word);

/* Opens a table. `titles` ends with NULL, and one that starts with '>' heads numbers. */
void html_open_table(FILE *file, const char *const *titles);
void html_close_table(FILE *file);
