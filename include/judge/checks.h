/* Every verdict is made of checks: a figure, and a bound that it must meet. */
#pragma once

#include "result/metric.h"

/* Whatever is ABSENT meets no bound. */
bool bound_is_met(enum bound bound, double limit, double value);

/* The limit that lets a figure be worse than `reference` by this share of it. */
double limit_within(const struct metric *metric, double reference, double tolerance);

/* A check that is yet to be judged. Its texts are borrowed. */
struct check check_of(const char *name, const struct metric *metric, double limit, double measured);

/*
 * Judge a copy of the check, and add it to the result. Its `reason` is kept only if it could not
 * be measured. Call checks_settle after the last.
 */
struct check *checks_add(struct result *result, struct check check);
struct check *checks_demand_none(struct result *result, const char *name, size_t count);

/* Make a check one that was not measured. */
void check_withdraw(struct check *check, const char *reason);
void checks_drop(struct result *result, const char *name);

/* Keep the worst judged check of each limit, and beside a miss one that was not measured. */
void checks_keep_worst(struct result *result, const struct check *check);

/* Give a result that ran to its end the status and the reason that its checks call for. */
void checks_settle(struct result *result);

/* "max-p99", "min-bandwidth on mlx5_1" */
struct text check_title(const struct check *check);

/* Of two checks of one limit. A miss is worse than no figure, and that than a pass. */
bool check_is_worse(const struct check *check, const struct check *than);
