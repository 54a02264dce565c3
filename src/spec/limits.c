#include "spec/limits.h"

#include "spec/plan.h"

const char *const limit_names[LIMIT_KINDS] = {
	[LIMIT_BANDWIDTH] = "min-bandwidth",
	[LIMIT_SUSTAINED] = "min-sustained",
	[LIMIT_RATE] = "min-rate",
	[LIMIT_MEAN] = "max-mean",
	[LIMIT_P50] = "max-p50",
	[LIMIT_P99] = "max-p99",
	[LIMIT_P99_9] = "max-p99.9",
	[LIMIT_LOSS] = "max-loss",
	[LIMIT_OVERSUBSCRIPTION] = "max-oversubscription",
	[LIMIT_TOTAL] = "min-total",
	[LIMIT_NODE_TOTAL] = "min-node-total",
	[LIMIT_IMPACT] = "max-impact",
	[LIMIT_LINK_ERRORS] = "max-link-errors",
	[LIMIT_LINK_RATE] = "expect-link-rate",
	[LIMIT_MTU] = "expect-mtu",
};

bool limits_any(const struct limits *limits)
{
	for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
		if (limits->each[kind].unit)
			return true;
	return false;
}

struct limits limits_of_all(const struct limits *limits)
{
	struct limits some = { 0 };

	for (size_t kind = LIMIT_TOTAL; kind <= LIMIT_IMPACT; kind++)
		some.each[kind] = limits->each[kind];
	return some;
}

struct limits limits_of_each(const struct limits *limits)
{
	struct limits some = *limits;

	for (size_t kind = LIMIT_TOTAL; kind <= LIMIT_IMPACT; kind++)
		some.each[kind].unit = UNIT_NONE;
	return some;
}

int limits_bind(const struct limits *limits, struct spec *spec, struct error *err)
{
	struct size_list sizes;

	if (!limits_any(limits))
		return 0;
	if (spec->forever)
		return error_usage(err,
				   "--forever reaches no verdict: give --duration with a limit");
	if (limits->each[LIMIT_SUSTAINED].unit && !spec->interval_ns)
		return error_usage(err, "--min-sustained judges the worst period: add --interval");
	if (limits->each[LIMIT_SUSTAINED].unit && !spec_takes_one_device(spec))
		return error_usage(err, "--min-sustained is for one device at a time");
	plan_sizes(spec, &sizes);
	for (size_t i = 0; i < sizes.count; i++)
		sizes.each[i].swept = false;
	spec->sizes = sizes;
	return 0;
}

void limits_describe(const struct limits *limits, char *text, size_t capacity)
{
	*text = '\0';
	for (size_t kind = 0; kind < LIMIT_KINDS; kind++) {
		const struct limit *limit = &limits->each[kind];

		if (limit->unit)
			text_append(text, capacity, "%s%s %s", *text ? ", " : "", limit_names[kind],
				    unit_text(limit->unit, limit->value).s);
	}
}
