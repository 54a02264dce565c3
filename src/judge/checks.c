#include "judge/checks.h"

#include <string.h>

/* A limit typed in one unit and a figure read in another differ in their last bits. */
#define ROUNDING 1e-9

/* How far the figure is on the right side of its limit. */
static double room(enum bound bound, double limit, double value)
{
	double excess = value - limit;

	if (fabs(excess) <= limit * ROUNDING)
		return 0;
	if (bound == BOUND_EQUAL)
		return -fabs(excess);
	return bound == BOUND_MIN ? excess : -excess;
}

bool bound_is_met(enum bound bound, double limit, double value)
{
	return room(bound, limit, value) >= 0;
}

double limit_within(const struct metric *metric, double reference, double tolerance)
{
	return reference * (metric->bound == BOUND_MAX ? 1 + tolerance : 1 - tolerance);
}

struct check check_of(const char *name, const struct metric *metric, double limit, double measured)
{
	struct check check;

	record_init(&check_record, &check);
	check.name = name;
	check.unit = metric->unit;
	check.bound = metric->bound;
	check.limit = limit;
	check.measured = measured;
	return check;
}

struct check *checks_add(struct result *result, struct check check)
{
	result->whole = result_is_whole(result);
	if (result->traffic == TRAFFIC_ELSEWHERE) {
		check.measured = ABSENT;
		check.reason = "the traffic took another device";
	}
	if (!*check.where)
		check.where = no_string;
	if (!result->whole || is_known(check.measured))
		check.reason = no_string;
	if (!result->whole || !is_known(check.measured)) {
		check.measured = ABSENT;
		check.verdict = CHECK_UNMEASURED;
	} else if (!bound_is_met(check.bound, check.limit, check.measured)) {
		check.verdict = CHECK_FAIL;
	}
	if (check.bound != BOUND_EQUAL && check.limit > 0)
		check.margin = room(check.bound, check.limit, check.measured) / check.limit;
	return record_copy(&check_record, LIST_ADD(result->checks), &check);
}

struct check *checks_demand_none(struct result *result, const char *name, size_t count)
{
	static const struct metric misses = { .unit = UNIT_COUNT, .bound = BOUND_MAX };

	return checks_add(result, check_of(name, &misses, 0, (double)count));
}

void check_withdraw(struct check *check, const char *reason)
{
	check->verdict = CHECK_UNMEASURED;
	check->measured = check->margin = ABSENT;
	string_set(&check->reason, reason);
}

bool check_is_worse(const struct check *check, const struct check *than)
{
	if (check->verdict != than->verdict)
		return check->verdict == CHECK_FAIL || than->verdict == CHECK_PASS;
	return room(check->bound, check->limit, check->measured) <
	       room(than->bound, than->limit, than->measured);
}

/* A pattern's check is on whichever flow was the worst. Others are one for each place. */
static bool is_same_limit(const struct result *result, const struct check *a, const struct check *b)
{
	return !strcmp(a->name, b->name) &&
	       (result_is_of_pattern(result) || !strcmp(a->where, b->where));
}

void checks_keep_worst(struct result *result, const struct check *check)
{
	list_for_each(kept, result->checks) {
		if (!is_same_limit(result, kept, check) ||
		    (kept->verdict && check->verdict && kept->verdict != check->verdict))
			continue;
		if (check_is_worse(check, kept)) {
			record_clear(&check_record, kept);
			record_copy(&check_record, kept, check);
		}
		return;
	}
	record_copy(&check_record, LIST_ADD(result->checks), check);
}

void checks_drop(struct result *result, const char *name)
{
	size_t kept = 0;

	list_for_each(check, result->checks) {
		if (strcmp(check->name, name) != 0)
			result->checks.each[kept++] = *check;
		else
			record_clear(&check_record, check);
	}
	result->checks.count = kept;
}

struct text check_title(const struct check *check)
{
	return text_format("%s%s%s", check->name, *check->where ? " on " : "", check->where);
}

static void explain(const struct check *check, char *text, size_t capacity)
{
	static const char *const misses[] = { "under", "over", "not" };

	if (!is_known(check->measured)) {
		text_append(text, capacity, "%s could not be judged: %s", check_title(check).s,
			    check->reason);
		return;
	}
	text_append(text, capacity, "%s missed: %s is %s %s", check_title(check).s,
		    unit_text(check->unit, check->measured).s, misses[check->bound],
		    unit_text(check->unit, check->limit).s);
	if (is_known(check->baseline))
		text_append(text, capacity, " (it was %s)",
			    unit_text(check->unit, check->baseline).s);
}

void checks_settle(struct result *result)
{
	char reason[1024] = "";

	if (!result_is_whole(result))
		return;
	list_for_each(check, result->checks) {
		if (check->verdict == CHECK_PASS)
			continue;
		if (*reason)
			TEXT_APPEND(reason, "; ");
		else if (result->size != NOT_SET)
			TEXT_APPEND(reason, "at %s, ", size_text(result->size).s);
		explain(check, reason, sizeof(reason));
	}
	if (result_count_checks(result, CHECK_FAIL))
		result->status = RESULT_FAILED;
	else
		result->status = *reason ? RESULT_ERROR : RESULT_OK;
	string_set(&result->reason, reason);
}
