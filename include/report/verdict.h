/* Checks, rankings and the verdict, as text for people. */
#pragma once

#include <stdio.h>

#include "model/summary.h"

void verdict_print_titles(FILE *file);

/* A row for each of the result's checks, or one with its figure if it has none. */
void verdict_print_rows(FILE *file, const json_t *result);

const char *verdict_in_capitals(const json_t *document);

/* The notes and the last line. Nothing, unless a verdict was asked for. */
void verdict_print(FILE *file, const json_t *document);

/* "max-p99", "min-bandwidth on mlx5_1" */
struct text verdict_check_name(const json_t *check);

/* "+3.2%", or empty. */
struct text verdict_margin(const json_t *check);

/* What else there is to say of a check: the baseline, the spread, or why it has no figure. */
struct text verdict_remark(const json_t *result, const json_t *check);

/* The table of the "compare" command. */
void comparison_print(FILE *file, const json_t *document);

/* A cell of the comparison against the best: "best", "1.02 tie", "0.31". */
struct text comparison_standing(const json_t *cell);
