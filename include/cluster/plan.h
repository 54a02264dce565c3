/* Planning a cluster run: which rails there are, what runs on each, and who has it. */
#pragma once

#include "cluster/run.h"

/* Fix the providers and the rails from what the nodes offer, and plan the pairs. */
int campaign_plan(struct campaign *campaign, struct error *err);

/* Find the nodes that lack this rail. */
void campaign_call_roll(struct campaign *campaign, struct rail *rail);
