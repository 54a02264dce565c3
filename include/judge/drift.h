/* Whether a test's figure moved over a burn-in by more than its noise. Pure. */
#pragma once

#include "result/burn_in.h"
#include "result/result.h"

/* `periods` has the test's timeline. With too few rows, `drifted` stays unknown. */
void drift_judge(struct drift *drift, const struct result *test, const struct result *periods);
