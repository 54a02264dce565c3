/* Holding results against saved ones. Only a change for the worse fails. */
#pragma once

#include <string.h>

#include "base/set.h"
#include "result/summary.h"
#include "spec/options.h"

/* What makes two results those of one test, in one run or in two. */
struct title result_identity(const struct result *result);

static inline bool results_are_of_one_test(const struct result *a, const struct result *b)
{
	return !strcmp(result_identity(a).s, result_identity(b).s);
}

/* All zeros is no baseline, and then nothing below does anything. */
struct baseline {
	const char *path;
	struct document document;
	double tolerance;
	struct set index; /* from a result's identity to its place in the document */
	bool *is_met;	  /* for each place */
	size_t compared;
	struct set changes;
	struct strings added;
};

/* The tolerance that the options ask for. One without a baseline is refused. */
int baseline_tolerance(const struct options *options, double *tolerance, struct error *err);

/* Reads options->baseline, if there is one. */
int baseline_open(struct baseline *baseline, const struct options *options, struct error *err);

/* Give the result a check against its like, in place of any earlier one, and settle it. */
void baseline_judge(struct baseline *baseline, struct result *result);

/* Record which baseline was used, with its lists of changes empty. */
void baseline_summarise(struct baseline_summary *summary, const char *path,
			const struct document *baseline, double tolerance, size_t compared);

/* Record what changed, and what either side lacks. With nothing to compare, nothing passes. */
void baseline_conclude(const struct baseline *baseline, struct document *document);
void baseline_close(struct baseline *baseline);
