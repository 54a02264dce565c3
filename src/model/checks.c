#include "model/checks.h"

#include <math.h>
#include <string.h>

#include "base/units.h"
#include "model/result.h"

const char *const unit_names[] = {
	"", "bytes_per_s", "messages_per_s", "us", "share", "count", NULL
};
static const char *const bound_names[] = { "min", "max", "equal", NULL };

/* A limit typed in one unit and a figure read in another differ in their last bits. */
#define ROUNDING 1e-9

struct text unit_text(enum unit unit, double value)
{
	switch (unit) {
	case UNIT_BYTES_PER_S:
		return bit_rate_text(value);
	case UNIT_MESSAGES_PER_S:
		if (value < 1000)
			return text_format("%.4g msg/s", value);
		return text_format("%s msg/s", count_text((uint64_t)MIN(value + 0.5, 0x1p63)).s);
	case UNIT_US:
		if (value < 9999.5)
			return text_format("%.4g us", value);
		return time_text((uint64_t)MIN(value * 1e3, 0x1p63));
	case UNIT_SHARE:
		return text_format("%.4g%%", 100 * value);
	default:
		return text_format("%.0f", value);
	}
}

struct text check_text(const json_t *check, const char *key)
{
	int unit = text_index(unit_names, json_text_at(check, "unit"));

	if (!json_at(check, key))
		return text_format("%s", "");
	return unit_text((enum unit)MAX(unit, 0), json_number_at(check, key));
}

struct headline headline_of(const json_t *result)
{
	if (!strcmp(json_text_at(result, "test"), "lat"))
		return (struct headline){ "p50", "latency_us.p50", UNIT_US, BOUND_MAX };
	if (json_count_at(result, "size"))
		return (struct headline){ "bandwidth", "bytes_per_s", UNIT_BYTES_PER_S, BOUND_MIN };
	return (struct headline){ "rate", "messages_per_s", UNIT_MESSAGES_PER_S, BOUND_MIN };
}

/* How far the figure is on the right side of its limit. */
static double room(const struct check *check)
{
	double excess = check->measured - check->limit;

	if (fabs(excess) <= check->limit * ROUNDING)
		return 0;
	if (check->bound == BOUND_EQUAL)
		return -fabs(excess);
	return check->bound == BOUND_MIN ? excess : -excess;
}

json_t *checks_add(json_t *result, const struct check *check)
{
	json_t *json = json_object();

	if (result_is_whole(result))
		json_object_set_new(result, "whole", json_true());
	json_put_text(json, "name", check->name);
	json_put_text(json, "where", check->where);
	json_put_text(json, "unit", unit_names[check->unit]);
	json_put_text(json, "bound", bound_names[check->bound]);
	json_put_number(json, "limit", check->limit);
	if (!result_is_whole(result) || !isfinite(check->measured)) {
		json_put_text(json, "verdict", "unmeasured");
		json_put_text(json, "reason", result_is_whole(result) ? check->why_not : NULL);
	} else {
		json_put_number(json, "measured", check->measured);
		if (check->bound != BOUND_EQUAL && check->limit > 0)
			json_put_number(json, "margin", room(check) / check->limit);
		json_put_text(json, "verdict", room(check) >= 0 ? "pass" : "fail");
	}
	json_append_at(result, "checks", json);
	return json;
}

void checks_drop(json_t *result, const char *name)
{
	json_t *checks = json_at(result, "checks");

	for (size_t i = json_array_size(checks); i--;)
		if (!strcmp(json_text_at(json_array_get(checks, i), "name"), name))
			json_array_remove(checks, i);
}

size_t checks_count(const json_t *result, const char *verdict)
{
	const json_t *checks = json_at(result, "checks"), *check;
	size_t i, count = 0;

	json_array_foreach(checks, i, check)
		count += !strcmp(json_text_at(check, "verdict"), verdict);
	return count;
}

static void explain(const json_t *check, char *text, size_t capacity)
{
	const char *bound = json_text_at(check, "bound");

	text_append(text, capacity, "%s%s%s", json_text_at(check, "name"),
		    json_at(check, "where") ? " on " : "", json_text_at(check, "where"));
	if (!json_at(check, "measured")) {
		text_append(text, capacity, " could not be judged: %s",
			    json_text_at(check, "reason"));
		return;
	}
	text_append(text, capacity, " missed: %s is %s %s", check_text(check, "measured").s,
		    !strcmp(bound, "min")   ? "under"
		    : !strcmp(bound, "max") ? "over"
					    : "not",
		    check_text(check, "limit").s);
	if (json_at(check, "baseline"))
		text_append(text, capacity, " (it was %s)", check_text(check, "baseline").s);
}

void checks_settle(json_t *result)
{
	char reason[1024] = "";
	const json_t *check;
	size_t i;

	if (!result_is_whole(result))
		return;
	json_array_foreach(json_at(result, "checks"), i, check) {
		if (!strcmp(json_text_at(check, "verdict"), "pass"))
			continue;
		if (*reason)
			TEXT_APPEND(reason, "; ");
		else
			TEXT_APPEND(reason, "at %s, ", size_text(json_count_at(result, "size")).s);
		explain(check, reason, sizeof(reason));
	}
	json_put_text(result, "status",
		      !*reason			     ? "ok"
		      : checks_count(result, "fail") ? "failed"
						     : "error");
	json_object_del(result, "reason");
	json_put_text(result, "reason", reason);
}
