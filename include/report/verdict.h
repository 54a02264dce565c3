/* Checks, rankings and the verdict, as text for people. */
#pragma once

#include <stdio.h>

#include "judge/checks.h"
#include "result/summary.h"

enum { EVENTS_SHOWN = 50 }; /* in a report for people */

void verdict_print_titles(FILE *file);

/* A row for each of the result's checks, or one with its figure if it has none. */
void verdict_print_rows(FILE *file, const struct result *result);

const char *verdict_in_capitals(const struct document *document);

/* The events and the notes. Then the last line, if a verdict was asked for. */
void verdict_print(FILE *file, const struct document *document);

/* "+3.2%", or empty. */
struct text verdict_margin(const struct check *check);

/* What else there is to say of a check: the baseline, the spread, or why it has no figure. */
struct text verdict_remark(const struct result *result, const struct check *check);

/* The table of the "compare" command. */
void comparison_print(FILE *file, const struct document *document);

/* A standing against the best: "best", "1.02 tie", "0.31". */
struct text comparison_standing(const struct standing *standing);
