#include "model/limits.h"

#include <math.h>

#include "model/result.h"

static const struct {
	const char *name, *key;
	enum bound bound;
	const char *why_not;
} kinds[LIMIT_KINDS] = {
	[LIMIT_BANDWIDTH] = { "min-bandwidth", "bytes_per_s", BOUND_MIN, "nothing arrived" },
	[LIMIT_SUSTAINED] = { "min-sustained", "worst_interval.bytes_per_s", BOUND_MIN,
			      "no interval was measured" },
	[LIMIT_RATE] = { "min-rate", "messages_per_s", BOUND_MIN, "nothing arrived" },
	[LIMIT_MEAN] = { "max-mean", "latency_us.mean", BOUND_MAX, "nothing was timed" },
	[LIMIT_P50] = { "max-p50", "latency_us.p50", BOUND_MAX, "nothing was timed" },
	[LIMIT_P99] = { "max-p99", "latency_us.p99", BOUND_MAX, "nothing was timed" },
	[LIMIT_P99_9] = { "max-p99.9", "latency_us.p99_9", BOUND_MAX, "nothing was timed" },
	[LIMIT_LOSS] = { "max-loss", "lost", BOUND_MAX, "nothing was sent" },
	[LIMIT_LINK_ERRORS] = { "max-link-errors", "counters.errors", BOUND_MAX,
				"the device has no error counters" },
	[LIMIT_LINK_RATE] = { "expect-link-rate", "link_bytes_per_s", BOUND_EQUAL,
			      "the link's rate is unknown" },
	[LIMIT_MTU] = { "expect-mtu", "mtu", BOUND_EQUAL, "the MTU is unknown" },
};

bool limits_any(const struct limits *limits)
{
	for (size_t kind = 0; kind < LIMIT_KINDS; kind++)
		if (limits->each[kind].unit)
			return true;
	return false;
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

static double number_or_nan(const json_t *json, const char *key)
{
	return json_at(json, key) ? json_number_at(json, key) : NAN;
}

static struct check check_of(const struct limits *limits, enum limit_kind kind, const json_t *json)
{
	return (struct check){ .name = kinds[kind].name,
			       .unit = limits->each[kind].unit,
			       .bound = kinds[kind].bound,
			       .limit = limits->each[kind].value,
			       .measured = number_or_nan(json, kinds[kind].key),
			       .why_not = kinds[kind].why_not };
}

/* A percentile of too few samples is only their largest, and a short run has no whole period. */
static const char *why_too_short(enum limit_kind kind, const json_t *figures)
{
	double timed = json_number_at(figures, "iterations") - json_number_at(figures, "lost");
	double period_s = json_number_at(figures, "settings.interval_seconds");

	if (kind == LIMIT_P99 && timed < 100)
		return "it takes 100 round trips; raise --duration or --iterations";
	if (kind == LIMIT_P99_9 && timed < 1000)
		return "it takes 1,000 round trips; raise --duration or --iterations";
	if (kind == LIMIT_SUSTAINED && json_number_at(figures, "seconds") < 0.9 * period_s)
		return "the run was shorter than --interval; raise --duration";
	return NULL;
}

/* `figures` is the result, or one of its several devices. */
static void judge_figures(const struct limits *limits, enum limit_kind kind, const json_t *figures,
			  json_t *result)
{
	struct check check = check_of(limits, kind, figures);

	check.where = json_text_at(figures, "domain");
	if (why_too_short(kind, figures)) {
		check.measured = NAN;
		check.why_not = why_too_short(kind, figures);
	} else if (kind == LIMIT_LOSS) {
		check.measured /= number_or_nan(figures, "iterations");
	} else if (check.unit == UNIT_SHARE) {
		check.measured *= number_or_nan(figures, "link_share") /
				  number_or_nan(figures, "bytes_per_s");
		check.why_not = "the link's rate is unknown; give the limit in Gbit/s";
	}
	checks_add(result, &check);
}

static void judge_ports(const struct limits *limits, enum limit_kind kind, json_t *result)
{
	for (enum end end = CLIENT; end < ENDS && result_is_whole(result); end++) {
		const json_t *devices = json_at(json_at(result, end_names[end]), "devices");

		for (size_t i = 0; i < MAX(json_array_size(devices), 1); i++) {
			const json_t *device = json_array_get(devices, i);
			struct check check = check_of(limits, kind, device);
			struct text where = text_format("%s%s%s", end_names[end], device ? " " : "",
							json_text_at(device, "domain"));

			check.where = where.s;
			checks_add(result, &check);
		}
	}
}

static void warn_of_bare_share(const struct limits *limits, json_t *result)
{
	bool has_share = limits->each[LIMIT_BANDWIDTH].unit == UNIT_SHARE ||
			 limits->each[LIMIT_SUSTAINED].unit == UNIT_SHARE;

	if (has_share && !limits->each[LIMIT_LINK_RATE].unit)
		result_warn(result, "a port that came up at half speed still reaches its share of "
				    "that speed; add --expect-link-rate");
}

void limits_judge(const struct limits *limits, json_t *result)
{
	const json_t *devices = json_at(result, "devices"), *device;
	size_t i;

	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
		if (!limits->each[kind].unit)
			continue;
		if (kind >= LIMIT_LINK_ERRORS)
			judge_ports(limits, kind, result);
		else if (!devices)
			judge_figures(limits, kind, result, result);
		else
			json_array_foreach(devices, i, device)
				judge_figures(limits, kind, device, result);
	}
	warn_of_bare_share(limits, result);
	checks_settle(result);
}

void limits_describe(const struct limits *limits, char *text, size_t capacity)
{
	*text = '\0';
	for (size_t kind = 0; kind < LIMIT_KINDS; kind++) {
		const struct limit *limit = &limits->each[kind];

		if (limit->unit)
			text_append(text, capacity, "%s%s %s", *text ? ", " : "", kinds[kind].name,
				    unit_text(limit->unit, limit->value).s);
	}
}
