/* A cluster document's "pairs": compact rows of [rail, node, node, status, figure...]. */
#pragma once

#include "model/checks.h"

enum pair_status {
	STATUS_PAIR_OK,
	STATUS_PAIR_INHERITED,	 /* good in the run that this one retests */
	STATUS_PAIR_CROWDED,	 /* bad only while others ran */
	STATUS_PAIR_RECOVERED,	 /* it failed once, or was bad once though it ran alone */
	STATUS_PAIR_BAD,	 /* and accounted for */
	STATUS_PAIR_BROKEN,	 /* the same, but it could not be measured */
	STATUS_PAIR_UNCONFIRMED, /* bad, and the retests did not get to the bottom of it */
	STATUS_PAIR_UNTESTED,
	PAIR_STATUSES,
};

/* Indexed by the enum above, and NULL-terminated. */
extern const char *const pair_status_names[];

static inline bool pair_status_is_good(enum pair_status status)
{
	return status < STATUS_PAIR_BAD;
}

struct pair_row {
	size_t rail, a, b; /* indexes into the document's "rails" and "nodes" */
	enum pair_status status;
	const json_t *json;
};

/* The caller appends a figure, or null, for each of the rail's "columns". */
json_t *pair_row_new(const struct pair_row *row);

/* False if the row is malformed, or names what the document lacks. */
bool pair_row_read(struct pair_row *row, const json_t *document, const json_t *json);

/* 0 if it was not measured. */
double pair_row_figure(const struct pair_row *row, size_t column);

/* A figure of a column in its unit, and as a share of what is usual there: under 1 is worse. */
struct text column_text(const json_t *column, double value);
double column_share(const json_t *column, double value);

/* "[bandwidth] 1 MiB" */
struct text column_name(const json_t *column);
