/* Earlier runs: a baseline to drift from, and a run whose suspects are to be retested. */
#pragma once

#include "cluster/campaign.h"

/* A saved cluster run. A NULL path gives a NULL document. */
int history_read(json_t **document, const char *option, const char *path, struct error *err);

/* For each of the document's nodes, the rank that has its host now, or NOBODY. Free it. */
uint32_t *history_ranks(const json_t *document, const struct roster *roster);

/* The index of the document's rail that has this one's provider and device, or -1. */
ssize_t history_rail(const json_t *document, const struct rail *rail);

/* These two give -1 when out of memory. The first fills in `rail->baseline`. */
int history_set_baseline(struct campaign *campaign, struct rail *rail);

/* Enter the pairs that were good, and schedule the others. */
int history_plan_retest(struct campaign *campaign, struct rail *rail);

/* What the pair gave then, or else what its ends gave with others; 0 if neither is known. */
float past_figure(const struct past *past, const struct pair *pair, size_t probe, enum way way);
void past_close(struct past *past);
