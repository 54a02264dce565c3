/* Holding results against saved ones. Only a change for the worse fails. */
#pragma once

#include "base/set.h"
#include "result/document.h"
#include "spec/options.h"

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

/* Record what changed, and what either side lacks. With nothing to compare, nothing passes. */
void baseline_conclude(const struct baseline *baseline, struct document *document);
void baseline_close(struct baseline *baseline);
