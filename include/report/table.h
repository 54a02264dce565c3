/* Results as a table for people, which can be printed while they are still coming. */
#pragma once

#include <stdio.h>

#include "base/set.h"
#include "result/metric.h"

enum { HEADING_MAX = 8192 };

/* All zeros, apart from the file, is a table with nothing printed yet. */
struct table {
	FILE *file;
	char heading[HEADING_MAX]; /* as last printed */
	uint64_t columns;	   /* a bit for each metric that is showing */
	char ends[HEADING_MAX];	   /* as last printed above a section's checks */
	bool hides_verifying;	   /* a note tells of it */
	struct results judged;	   /* whose checks are to follow the rows */
	struct set warnings;	   /* held back, to follow the rows that they concern */
};

void table_add(struct table *table, const struct result *result);
void table_add_interval(struct table *table, const struct result *result,
			const struct part *period);
void table_end(struct table *table);

/* The lines that say what was really used: one for the test, and then one for each end. */
void heading_format(const struct result *result, char *text, size_t capacity);
