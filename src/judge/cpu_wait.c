#include "judge/cpu_wait.h"

#include <string.h>

#define LEAST_CPU_WAIT 0.05 /* an idle host has some too */

static double share_at(const struct result *result, enum end end)
{
	return known_or(result->ends[end].cpu_wait_percent, 0) / 100;
}

double cpu_wait_of(const struct result *result, bool has_company)
{
	if (is_known(result->settings.paced_messages_per_s))
		return 0;
	/* One packet wakes both ends of a stream, so their waits overlap. */
	if (result->test == TEST_BW && !has_company &&
	    !strcmp(result->settings.wait, wait_names[WAIT_BLOCK]))
		return fmax(share_at(result, CLIENT), share_at(result, SERVER));
	return share_at(result, CLIENT) + share_at(result, SERVER);
}

bool cpu_wait_is_at(const struct result *result, enum end end)
{
	return 2 * share_at(result, end) >= share_at(result, !end);
}

bool cpu_wait_explains(double cpu_wait, double share)
{
	return cpu_wait >= LEAST_CPU_WAIT && share > 0 && share >= 1 - cpu_wait;
}

/* 0 for a check that is not of a rate or a latency. */
static double share_of_limit(const struct check *check)
{
	if (check->bound == BOUND_MIN)
		return check->measured / check->limit;
	return check->unit == UNIT_US ? check->limit / check->measured : 0;
}

bool cpu_wait_explains_misses(const struct result *result, double cpu_wait)
{
	double share = ABSENT;

	list_for_each(check, result->checks)
		if (check->verdict == CHECK_FAIL)
			share = fmin(share, share_of_limit(check));
	return cpu_wait_explains(cpu_wait, share);
}
