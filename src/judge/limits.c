#include "judge/limits.h"

#include "judge/cpu_wait.h"

static const struct {
	enum metric_id metric;
	const char *why_not;
} of_figures[LIMIT_LINK_ERRORS] = {
	[LIMIT_BANDWIDTH] = { METRIC_BANDWIDTH, "nothing arrived" },
	[LIMIT_SUSTAINED] = { METRIC_SUSTAINED, "no interval was measured" },
	[LIMIT_RATE] = { METRIC_RATE, "nothing arrived" },
	[LIMIT_MEAN] = { METRIC_MEAN, "nothing was timed" },
	[LIMIT_P50] = { METRIC_P50, "nothing was timed" },
	[LIMIT_P99] = { METRIC_P99, "nothing was timed" },
	[LIMIT_P99_9] = { METRIC_P99_9, "nothing was timed" },
	[LIMIT_LOSS] = { METRIC_LOST, "nothing was sent" },
	[LIMIT_TOTAL] = { METRIC_TOTAL, "nothing arrived" },
	[LIMIT_NODE_TOTAL] = { METRIC_NODE_TOTAL, "nothing arrived" },
	[LIMIT_IMPACT] = { METRIC_IMPACT, "nothing was timed" },
};

#define OF_PORT(member, way)                                                                       \
	{                                                                                          \
		offsetof(struct port, member), .bound = (way)                                      \
	}

static const struct {
	struct metric metric;
	const char *why_not;
} of_ports[LIMIT_KINDS] = {
	[LIMIT_LINK_ERRORS] = { OF_PORT(counters.of_kind[COUNTER_ERRORS], BOUND_MAX),
				"the device has no error counters" },
	[LIMIT_LINK_RATE] = { OF_PORT(link_bytes_per_s, BOUND_EQUAL),
			      "the link's rate is unknown" },
	[LIMIT_MTU] = { OF_PORT(mtu, BOUND_EQUAL), "the MTU is unknown" },
};

/* Timed runs all last their time. With a count, a device goes on alone once another is done. */
static bool devices_ran_apart(const struct result *result)
{
	double longest = result->figures.total.seconds, shortest = longest;

	list_for_each(device, result->devices) {
		if (device->figures.total.iterations !=
		    result->devices.each->figures.total.iterations)
			return false;
		shortest = fmin(shortest, device->figures.total.seconds);
	}
	return shortest < LEAST_OVERLAP * longest;
}

/* A percentile of too few samples is only their largest, and a short run has no whole period. */
static const char *why_too_short(enum limit_kind kind, const struct result *result,
				 const struct traffic *traffic)
{
	double timed = known_or(traffic->iterations, 0) - known_or(traffic->lost, 0);

	if (kind == LIMIT_P99 && timed < 100)
		return "it takes 100 round trips; raise --duration or --iterations";
	if (kind == LIMIT_P99_9 && timed < 1000)
		return "it takes 1,000 round trips; raise --duration or --iterations";
	if (kind == LIMIT_TOTAL && devices_ran_apart(result))
		return "one device finished well before another; give a longer --duration";
	if (kind == LIMIT_SUSTAINED && traffic->seconds < 0.9 * result->settings.interval_seconds)
		return "the run was shorter than --interval; raise --duration";
	return NULL;
}

/* `device` is one of the result's several, or NULL. */
static void judge_figures(const struct limit *limit, enum limit_kind kind, struct result *result,
			  const struct part *device)
{
	const struct figures *figures = device ? &device->figures : &result->figures;
	bool sums_devices = kind == LIMIT_TOTAL && !*result->pattern;
	const struct metric *metric =
		&metrics[sums_devices ? METRIC_BANDWIDTH : of_figures[kind].metric];
	const char *too_short = why_too_short(kind, result, &figures->total);
	struct check check = check_of(limit_names[kind], metric, limit->value,
				      metric_value(metric, result, device));

	check.where = device ? device->domain : result->domain;
	check.unit = limit->unit;
	check.reason = too_short ? too_short : of_figures[kind].why_not;
	if (too_short) {
		check.measured = ABSENT;
	} else if (kind == LIMIT_LOSS) {
		check.measured /= figures->total.iterations;
	} else if (check.unit == UNIT_SHARE) {
		check.measured *= figures->link_share / figures->total.bytes_per_s;
		check.reason = "the link's rate is unknown; give the limit in Gbit/s";
		if (figures->link_share > LINK_SHARE_MAX && !result->looped) {
			check.measured = ABSENT;
			check.reason = "the figure is above the rate that the link reports; give "
				       "the limit in Gbit/s";
		}
	}
	checks_add(result, check);
}

static void judge_ports(const struct limit *limit, enum limit_kind kind, struct result *result)
{
	const struct metric *metric = &of_ports[kind].metric;

	for (enum end end = CLIENT; end < ENDS && result_is_whole(result); end++) {
		for (size_t i = 0; i < MAX(result->ends[end].devices.count, 1); i++) {
			struct port port = setup_device(&result->ends[end], i);
			struct text where = text_format("%s%s%s", end_names[end],
							*port.domain ? " " : "", port.domain);
			struct check check = check_of(limit_names[kind], metric, limit->value,
						      *(double *)((char *)&port + metric->offset));

			check.where = where.s;
			check.unit = limit->unit;
			check.reason = of_ports[kind].why_not;

			/* Errors that were counted can miss the limit, but cannot meet it. */
			if (kind == LIMIT_LINK_ERRORS && *port.counters.uncounted) {
				check.measured =
					check.measured > check.limit ? check.measured : ABSENT;
				check.reason = port.counters.uncounted;
			}
			checks_add(result, check);
		}
	}
}

static void warn_of_bare_share(const struct limits *limits, struct result *result)
{
	bool has_share = limits->each[LIMIT_BANDWIDTH].unit == UNIT_SHARE ||
			 limits->each[LIMIT_SUSTAINED].unit == UNIT_SHARE;

	if (has_share && !limits->each[LIMIT_LINK_RATE].unit)
		strings_add(&result->warnings,
			    "a port that came up at half speed still reaches its "
			    "share of that speed; add --expect-link-rate");
}

void limits_judge(const struct limits *limits, struct result *result)
{
	for (enum limit_kind kind = 0; kind < LIMIT_KINDS; kind++) {
		const struct limit *limit = &limits->each[kind];

		if (!limit->unit || kind == LIMIT_OVERSUBSCRIPTION)
			continue;
		if (kind >= LIMIT_LINK_ERRORS)
			judge_ports(limit, kind, result);
		else if (!result->devices.count || kind == LIMIT_TOTAL)
			judge_figures(limit, kind, result, NULL);
		else
			list_for_each(device, result->devices)
				judge_figures(limit, kind, result, device);
	}
	warn_of_bare_share(limits, result);
	if (cpu_wait_explains_misses(result, cpu_wait_of(result, false)))
		strings_add(&result->warnings,
			    "the %s waited for its CPU for long enough to miss a limit; stop other "
			    "work there, or choose another CPU",
			    end_names[cpu_wait_is_at(result, CLIENT) ? CLIENT : SERVER]);
	checks_settle(result);
}
