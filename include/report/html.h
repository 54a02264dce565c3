/* The parts of the HTML page. Each writes its own <section>, or nothing if it has no matter. */
#pragma once

#include "report/formats.h"

format_writer html_comparison, html_checks, html_charts, html_figures, html_setup;

extern const char html_style[];

/* `kind` is "pass", "fail", "unmeasured" or "plain", and gives the colour. */
void html_badge(FILE *file, const char *kind, const char *word);

/* Opens a table. `titles` ends with NULL, and one that starts with '>' heads numbers. */
void html_open_table(FILE *file, const char *const *titles);
void html_close_table(FILE *file);
