/* Whether a figure is slow because a measuring thread was ready to run, and had no CPU. Pure. */
#pragma once

#include "result/result.h"

/* The most of the run that the ends' waits can have cost. 0 if it was paced, and could catch up. */
double cpu_wait_of(const struct result *result, bool has_company);

/* Whether this end had a fair part of it. */
bool cpu_wait_is_at(const struct result *result, enum end end);

/* Whether a figure at this share of its bound would have reached it without the wait. */
bool cpu_wait_explains(double cpu_wait, double share);

/* The same for all the limits that a result missed. False if it missed none. */
bool cpu_wait_explains_misses(const struct result *result, double cpu_wait);

#define LACKED_CPUS "the measuring threads did not get their CPUs; stop other work there"
