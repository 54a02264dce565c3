/* What is usual in a test, and which figures are bad: beside that, a limit or a baseline. Pure. */
#pragma once

#include "judge/finding.h"

/* Whether a figure is past the fleet's bound, if the usual one is `usual`. */
bool outliers_is_outlier(const struct judge *judge, const struct test_log *test, double value,
			 double usual);

/* Returns the median of this cycle's figures, less those that are outliers beside `level`. */
double outliers_median(const struct judge *judge, const struct test_log *test, double level);

/* Find what is usual, where that is not yet known, and mark each of the test's observations. */
void outliers_mark_test(struct judge *judge, struct test_log *test);
void outliers_mark(const struct judge *judge, struct observation *observation);

/* Give an observation's result the checks that it failed against the fleet or the baseline. */
void outliers_add_checks(const struct judge *judge, const struct observation *observation,
			 struct result *result);
