/* Quantities as people type and read them. A parser's error says why, not which option. */
#pragma once

#include "base/error.h"
#include "base/text.h"

/* A rate in exactly one of the two units; the other is 0. */
struct rate {
	double bytes_per_s;
	double messages_per_s;
};

enum unit { UNIT_NONE, UNIT_BYTES_PER_S, UNIT_MESSAGES_PER_S, UNIT_US, UNIT_SHARE, UNIT_COUNT };

/* Indexed by enum unit, and NULL-terminated. */
extern const char *const unit_names[];

/* Decimal: 1000, 1k, 1e6, 1.5M. */
int parse_count(const char *text, uint64_t *count, struct error *err);

/* Binary, however it is spelled: 4096, 4k, 4KB, 4KiB, 1.5M. */
int parse_size(const char *text, uint64_t *bytes, struct error *err);

/* 2us, 1.5 ms, 10min. A bare number is seconds, unless a unit is demanded. */
int parse_time(const char *text, bool demand_unit, uint64_t *ns, struct error *err);

/* 100Mbit/s, 25Gbps, 1.5GB/s, 2GiB/s, 5000msg/s, 1Mmsg/s. Never a bare number. */
int parse_rate(const char *text, struct rate *rate, struct error *err);

/* 5%, as the fraction 0.05. */
int parse_percent(const char *text, double *fraction, struct error *err);

struct text size_text(uint64_t bytes);	       /* exact: "8 B", "1.5 KiB", "1025 B" */
struct text memory_text(uint64_t bytes);       /* rounded: "23.5 GiB" */
struct text time_text(uint64_t ns);	       /* "250 ms", "10 s" */
struct text rough_time_text(uint64_t ns);      /* for estimates: "12 min", "3 h 20 min" */
struct text count_text(uint64_t count);	       /* "1,250,000" */
struct text bit_rate_text(double bytes_per_s); /* "2.5 Gbit/s" */
struct text decimal_text(double value);	       /* "0.412", "12.35", "1830" */

/* "94.1 Gbit/s", "1.82 us", "90%". Empty for a value that is ABSENT. */
struct text unit_text(enum unit unit, double value);
