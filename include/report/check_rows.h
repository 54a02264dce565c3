/* The rows of a table of checks, for the terminal and for the page. */
#pragma once

#include "result/summary.h"

struct check_row {
	struct text size, title, measured, limit, margin, remark;
	const char *sign; /* in front of the limit */
	enum check_verdict verdict;
	bool is_unjudged; /* it was measured, against no limit */
};

struct check_rows {
	struct check_row *each;
	size_t count;
};

/* A row for each check of the result's figures. */
void check_rows_add_figures(struct check_rows *rows, const struct result *result);

/* A row with the figure of a result that has no such check. */
void check_rows_add_unjudged(struct check_rows *rows, const struct result *result);

/* Whether it is of a port's rate, MTU or errors. */
bool check_is_of_port(const struct check *check);

/* For the sizes of one test: a row for each check of a port, as it went at the worst size. */
void check_rows_add_ports(struct check_rows *rows, struct results sizes);

/* For the same, if they were verified: a row that says whether the data was intact. */
void check_rows_add_verified(struct check_rows *rows, struct results sizes);

/* False where a result sums up many runs, and may not know of one whose data was corrupted. */
bool check_rows_tell_of_verifying(const struct document *document);

/* Such a document gets a note in place of those rows, if all its data was intact. */
void check_rows_note_verified(struct strings *notes, const struct document *document);
