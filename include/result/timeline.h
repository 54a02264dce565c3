/* What a result keeps of its periods, in constant memory however long the run. */
#pragma once

#include "result/result.h"

enum { TIMELINE_ROWS_MAX = 1000, INTERVALS_MAX = 1000 };

/*
 * Enter the next period in the result's timeline, its latest intervals, and its peak and worst.
 * The period must own no memory. Gives the result's copy, which is valid until the next call.
 */
const struct part *timeline_add(struct result *result, const struct part *period);
