/* Both sides of a control connection show at steady intervals that they live. */
#pragma once

#include "base/clock.h"

struct heartbeat {
	uint64_t period_ns, due_ns;
};

/* How often a peer that has this timeout must hear from us. */
static inline uint64_t heartbeat_period_ns(uint64_t timeout_ns)
{
	return CLAMP(timeout_ns / 8, 10 * NS_PER_MS, 250 * NS_PER_MS);
}

/* If one is due now, the next is due a period later. */
static inline bool heartbeat_take(struct heartbeat *heartbeat)
{
	uint64_t now = clock_now_ns();

	if (now < heartbeat->due_ns)
		return false;
	heartbeat->due_ns = now + heartbeat->period_ns;
	return true;
}
