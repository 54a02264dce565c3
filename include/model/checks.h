/* A check is one figure held against one bound. A result's checks decide its status. */
#pragma once

#include "base/text.h"
#include "model/json.h"

enum unit { UNIT_NONE, UNIT_BYTES_PER_S, UNIT_MESSAGES_PER_S, UNIT_US, UNIT_SHARE, UNIT_COUNT };
enum bound { BOUND_MIN, BOUND_MAX, BOUND_EQUAL };

/* Indexed by enum unit, and NULL-terminated. */
extern const char *const unit_names[];

struct check {
	const char *name;  /* the option that asked for it */
	const char *where; /* the device, or NULL for the whole result */
	enum unit unit;
	enum bound bound;
	double limit;
	double measured;     /* NAN if it could not be */
	const char *why_not; /* the cause of that */
};

/* Append to the result's "checks", and give the entry. Call checks_settle after the last. */
json_t *checks_add(json_t *result, const struct check *check);
void checks_drop(json_t *result, const char *name);

/* Give a result that ran to its end the status and the reason that its checks call for. */
void checks_settle(json_t *result);

/* How many of a result's checks have this verdict: "pass", "fail" or "unmeasured". */
size_t checks_count(const json_t *result, const char *verdict);

/* "94.1 Gbit/s", "1.82 us", "90%" */
struct text unit_text(enum unit unit, double value);

/* An entry's "measured", "limit" or "baseline" in its unit. Empty if it has none. */
struct text check_text(const json_t *check, const char *key);

/* The figure that stands for a result: p50 in lat, and bandwidth in bw unless no bytes move. */
struct headline {
	const char *name, *key;
	enum unit unit;
	enum bound bound;
};

struct headline headline_of(const json_t *result);
