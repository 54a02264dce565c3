/* Holding a result to the limits that were asked for. */
#pragma once

#include "judge/checks.h"
#include "spec/limits.h"

/*
 * Give the result a check for each limit and device. It becomes "failed" if one is missed, and
 * "error" if one could not be judged. A result that did not run to its end keeps its status.
 */
void limits_judge(const struct limits *limits, struct result *result);
