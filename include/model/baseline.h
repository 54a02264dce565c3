/* Holding results against saved ones. Only a change for the worse fails. */
#pragma once

#include "model/options.h"

struct baseline {
	json_t *document; /* NULL if none was asked for, and then nothing below does anything */
	double tolerance;
	json_t *index;	 /* from a result's identity to its place in the document */
	bool *is_met;	 /* for each place */
	json_t *changes; /* as keys, so that each is there once */
	json_t *summary; /* which becomes the new document's "baseline" */
};

/* The tolerance that the options ask for. One without a baseline is refused. */
int baseline_tolerance(const struct options *options, double *tolerance, struct error *err);

/* Reads options->baseline, if there is one. */
int baseline_open(struct baseline *baseline, const struct options *options, struct error *err);

/* Give the result a check against its like, in place of any earlier one, and settle it. */
void baseline_judge(struct baseline *baseline, json_t *result);

/* Record what changed, and what either side lacks. With nothing to compare, nothing passes. */
void baseline_conclude(struct baseline *baseline, json_t *document);
void baseline_close(struct baseline *baseline);
