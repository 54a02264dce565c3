/* Small definitions that every layer uses. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

enum { CACHE_LINE = 64 };

static inline uint64_t round_up(uint64_t value, uint64_t step)
{
	return (value + step - 1) / step * step;
}

/* A number that was not measured. So is all that is worked out from it, and it meets no bound. */
#define ABSENT ((double)NAN)

/* The same for a size or an index. */
#define NOT_SET UINT64_MAX

static inline bool is_known(double value)
{
	return isfinite(value);
}

static inline double known_or(double value, double otherwise)
{
	return is_known(value) ? value : otherwise;
}

/* For a source in which 0 stands for "none". */
static inline double if_positive(double value)
{
	return value > 0 ? value : ABSENT;
}

/* 0 for one that is ABSENT or negative. */
static inline uint64_t nearest_count(double value)
{
	return value > 0 ? (uint64_t)MIN(round(value), 0x1p62) : 0;
}
