/* The sections of a cluster run that are measured as a whole, and not pair by pair. */
#pragma once

#include "cluster/pattern_case.h"

/* Takes over `spec`, which is the section's on this rail and at one size. */
void patterns_plan(struct cluster_run *run, const struct section *section, const struct rail *rail,
		   struct spec *spec);

/* Run each case once, in place of what it gave before. This stops short after a signal. */
void cluster_patterns(struct cluster_run *run);

/* Add their results to the document. */
void patterns_add_results(struct cluster_run *run);

/* Forget what they gave; and also what was planned. */
void patterns_clear(struct cluster_run *run);
void patterns_close(struct cluster_run *run);
