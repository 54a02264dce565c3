/* Earlier runs: a baseline to drift from, and a run whose suspects are to be retested. */
#pragma once

#include "cluster/run.h"

/* For each of the fleet's nodes, the rank that has its host now, or NOBODY. Free it. */
uint32_t *history_ranks(const struct fleet *fleet, const struct coordinator *coordinator);

/* The place of the fleet's rail that has this one's provider and device, or NOT_SET. */
uint64_t history_rail(const struct fleet *fleet, const struct rail *rail);

/* What each rank had on this rail then, or NULL. Free the list. */
const struct setup **history_setups(const struct fleet *fleet,
				    const struct coordinator *coordinator, const struct rail *rail);

/* Fill in `rail->baseline`. */
void history_set_baseline(struct cluster_run *run, struct rail *rail);

/* Enter the pairs that were good, and schedule the others. */
void history_plan_retest(struct cluster_run *run, struct rail *rail);

/* What the pair gave then, or else what its ends gave with others; 0 if neither is known. */
float past_figure(const struct past *past, const struct pair *pair, size_t case_index,
		  enum way way);
void past_close(struct past *past);
