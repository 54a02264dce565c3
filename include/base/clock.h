/* Time: nanoseconds for deadlines, and cheap ticks for the timed loops. */
#pragma once

#include "base/util.h"

#include <time.h>

/* A tick is a cycle-counter step where that counter is invariant, else a nanosecond. */
struct clock {
	bool cycles;
	uint64_t ns_per_tick_q32; /* fixed point, with 32 bits of fraction */
};

/* Chooses the source and calibrates it, which takes a few milliseconds. */
void clock_init(struct clock *clock);
const char *clock_name(const struct clock *clock);

double clock_ns_per_tick(const struct clock *clock);
uint64_t clock_ns_in(const struct clock *clock, uint64_t ticks);
uint64_t clock_ticks_in(const struct clock *clock, uint64_t ns);
void clock_sleep(uint64_t ns);

static inline uint64_t clock_read_ns(clockid_t source)
{
	struct timespec now;

	clock_gettime(source, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline uint64_t clock_now_ns(void)
{
	return clock_read_ns(CLOCK_MONOTONIC);
}

static inline struct timespec clock_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S) };
}

ALWAYS_INLINE uint64_t clock_cycles(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
	uint64_t cycles;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
	return cycles;
#else
	return clock_now_ns();
#endif
}

ALWAYS_INLINE uint64_t clock_ticks(const struct clock *clock)
{
	return likely(clock->cycles) ? clock_cycles() : clock_now_ns();
}
