/* Writing XML and HTML so that text stays text. */
#pragma once

#include <stdio.h>

#include "base/util.h"

/*
 * As fprintf, but what each %s brings is escaped, for content and for quoted attributes alike.
 * The other conversions are %d, %zu, %% and those of a double.
 */
void markup(FILE *file, const char *format, ...) PRINTF(2);
