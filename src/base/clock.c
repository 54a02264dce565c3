#include "base/clock.h"

#include <string.h>

#include "base/system.h"

/* The kernel keeps time by the counter only if it is steady and the same on all CPUs. */
static bool counter_is_invariant(void)
{
	struct text source =
		system_read("/sys/devices/system/clocksource/clocksource0/current_clocksource");

	return !strcmp(source.s, "tsc") || !strcmp(source.s, "arch_sys_counter");
}

struct instant {
	uint64_t cycles, ns;
};

/* Both clocks at one instant: of several tries, the one that nothing interrupted. */
static struct instant read_both(void)
{
	struct instant best = { 0 };
	uint64_t tightest = UINT64_MAX;

	for (int i = 0; i < 16; i++) {
		uint64_t before = clock_cycles(), ns = clock_now_ns();
		uint64_t spread = clock_cycles() - before;

		if (spread < tightest) {
			tightest = spread;
			best = (struct instant){ before + spread / 2, ns };
		}
	}
	return best;
}

void clock_init(struct clock *clock)
{
	*clock = (struct clock){ .ns_per_tick_q32 = UINT64_C(1) << 32 };
	if (!counter_is_invariant())
		return;
	struct instant first = read_both();

	clock_sleep(4 * NS_PER_MS);
	struct instant last = read_both();

	if (last.cycles <= first.cycles)
		return;
	clock->cycles = true;
	clock->ns_per_tick_q32 = (uint64_t)(((__uint128_t)(last.ns - first.ns) << 32) /
					    (last.cycles - first.cycles));
}

const char *clock_name(const struct clock *clock)
{
	return clock->cycles ? "cycle counter" : "clock_gettime";
}

double clock_ns_per_tick(const struct clock *clock)
{
	return (double)clock->ns_per_tick_q32 / 0x1p32;
}

/* Rounded to the nearest, so that a sum of many has no bias. */
uint64_t clock_ns_in(const struct clock *clock, uint64_t ticks)
{
	return (uint64_t)(((__uint128_t)ticks * clock->ns_per_tick_q32 + (1U << 31)) >> 32);
}

uint64_t clock_ticks_in(const struct clock *clock, uint64_t ns)
{
	__uint128_t ticks = ((__uint128_t)ns << 32) / clock->ns_per_tick_q32;

	return (uint64_t)MIN(ticks, (__uint128_t)1 << 62);
}

void clock_sleep(uint64_t ns)
{
	struct timespec span = clock_timespec(ns);

	nanosleep(&span, NULL);
}
