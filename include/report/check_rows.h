/* The rows of a table of checks, for the terminal and for the page. */
#pragma once

#include "result/summary.h"

struct check_row {
	struct text size, title, measured, limit, margin, remark;
	const char *sign; /* in front of the limit */
	enum check_verdict verdict;
};

struct check_rows {
	struct check_row *each;
	size_t count;
};

/* A row for each check of the result's figures. */
void check_rows_add_figures(struct check_rows *rows, const struct result *result);

/*
 * What the sizes of one test have in common: a row for each check of a port, as it went at the
 * worst size, and one that says whether the data was intact.
 */
void check_rows_add_common(struct check_rows *rows, struct results sizes);

/* "spread 1.2% in 5 runs", or empty. */
struct text check_rows_spread(const struct result *result);
