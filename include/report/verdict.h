/* Rankings and the verdict, as text for people. */
#pragma once

#include <stdio.h>

#include "judge/checks.h"
#include "result/summary.h"

enum { EVENTS_SHOWN = 50 }; /* in a report for people */

const char *verdict_in_capitals(const struct document *document);

/* The events and the notes. Then the last line, if a verdict was asked for. */
void verdict_print(FILE *file, const struct document *document);

/* The table of the "compare" command. */
void comparison_print(FILE *file, const struct document *document);

/* A standing against the best: "best", "1.02 tie", "0.31". */
struct text comparison_standing(const struct standing *standing);
