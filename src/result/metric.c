#include "result/metric.h"

#include <stdlib.h>

#define FIGURE(member, text, in)                                                                   \
	offsetof(struct result, figures.member), text, .unit = (in), .is_median = true
#define OF_RESULT(member, text, in) offsetof(struct result, member), text, .unit = (in)

#define LATENCY(member, word, characters, title)                                                   \
	FIGURE(latency_us.member, "latency_us." #member, UNIT_US),                                 \
		.name = (word), .bound = BOUND_MAX,                                                \
		.column[TEST_LAT] = { word " us", .width = (characters) },                         \
		.page[TEST_LAT] = (title), .csv = #member "_us"
#define LATENCY_GAUGE(word)                                                                        \
	.prometheus = { "latency_seconds", "Half a round trip, or a whole operation.", word }

#define QUIET_LATENCY(member)                                                                      \
	OF_RESULT(quiet_latency_us.member, "quiet_latency_us." #member, UNIT_US),                  \
		.bound = BOUND_MAX, .csv = "quiet_" #member "_us",                                 \
		.prometheus = { "quiet_latency_seconds", "Latency without the load.", #member }
#define IMPACT(member)                                                                             \
	OF_RESULT(impact.member, "impact." #member, UNIT_NONE),                                    \
		.bound = BOUND_MAX, .csv = "impact_" #member,                                      \
		.prometheus = { "impact_ratio", "Loaded latency over quiet latency.", #member }

#define ONE_WAY(member, in)                                                                        \
	{ FIGURE(forward.member, "forward." #member, in) },                                        \
	{                                                                                          \
		FIGURE(reverse.member, "reverse." #member, in)                                     \
	}

/* clang-format off */
const struct metric metrics[] = {
	[METRIC_ITERATIONS] = { FIGURE(total.iterations, "iterations", UNIT_COUNT),
		.column = { { "iterations", .width = 12 }, { "messages", .width = 13 } },
		.page = { "Round trips", "Messages" }, .csv = "iterations" },
	[METRIC_SECONDS] = { FIGURE(total.seconds, "seconds", UNIT_NONE), .csv = "seconds" },
	[METRIC_MIN] = { LATENCY(min, "min", 8, "Min"), LATENCY_GAUGE("min") },
	[METRIC_MEAN] = { LATENCY(mean, "mean", 8, "Mean"), LATENCY_GAUGE("mean") },
	[METRIC_STDEV] = { LATENCY(stdev, "stdev", 9, NULL) },
	[METRIC_P50] = { LATENCY(p50, "p50", 8, "p50"), LATENCY_GAUGE("p50") },
	[METRIC_P99] = { LATENCY(p99, "p99", 8, "p99"), LATENCY_GAUGE("p99") },
	[METRIC_P99_9] = { LATENCY(p99_9, "p99.9", 9, "p99.9"), LATENCY_GAUGE("p99.9") },
	[METRIC_MAX] = { LATENCY(max, "max", 8, "Max"), LATENCY_GAUGE("max") },
	[METRIC_BANDWIDTH] = { FIGURE(total.bytes_per_s, "bytes_per_s", UNIT_BYTES_PER_S),
		.name = "bandwidth", .column[TEST_BW] = { "Gbit/s", .width = 10 },
		.page[TEST_BW] = "Bandwidth", .csv = "bytes_per_s",
		.prometheus = { "bandwidth_bytes_per_second", .help = "Payload that arrived." } },
	[METRIC_MEGABYTES] = { FIGURE(total.bytes_per_s, "bytes_per_s", UNIT_BYTES_PER_S),
		.column[TEST_BW] = { "MB/s", 10, 1e-6 } },
	[METRIC_RATE] = { FIGURE(total.messages_per_s, "messages_per_s", UNIT_MESSAGES_PER_S),
		.name = "rate", .column[TEST_BW] = { "msg/s", .width = 12 },
		.page[TEST_BW] = "Message rate", .csv = "messages_per_s",
		.prometheus = { "messages_per_second", .help = "Messages that arrived." } },
	[METRIC_SPREAD] = { OF_RESULT(repeats.spread, "repeats.spread", UNIT_SHARE),
		.column[TEST_BW] = { "spread", .width = 7 }, .shown = SHOWN_REPEATED,
		.page[TEST_BW] = "Spread", .csv = "spread",
		.prometheus = { "spread_ratio",
				.help = "The range of repeated runs over their median." } },
	[METRIC_FORWARD] = { FIGURE(forward.bytes_per_s, "forward.bytes_per_s", UNIT_BYTES_PER_S),
		.column[TEST_BW] = { "out Gbit/s", .width = 11 }, .shown = SHOWN_BOTH_WAYS,
		.page[TEST_BW] = "Out", .csv = "forward_bytes_per_s" },
	[METRIC_REVERSE] = { FIGURE(reverse.bytes_per_s, "reverse.bytes_per_s", UNIT_BYTES_PER_S),
		.column[TEST_BW] = { "in Gbit/s", .width = 11 }, .shown = SHOWN_BOTH_WAYS,
		.page[TEST_BW] = "In", .csv = "reverse_bytes_per_s" },
	[METRIC_LINK_SHARE] = { FIGURE(link_share, "link_share", UNIT_SHARE),
		.column[TEST_BW] = { "of link", .width = 8 }, .shown = SHOWN_WITH_LINK,
		.page[TEST_BW] = "Of link", .csv = "link_share",
		.prometheus = { "link_share_ratio", .help = "Bandwidth over the link's rate." } },
	[METRIC_SUSTAINED] = { OF_RESULT(worst_interval.figures.total.bytes_per_s,
					 "worst_interval.bytes_per_s", UNIT_BYTES_PER_S),
		.is_median = true, .page[TEST_BW] = "Worst period",
		.prometheus = { "worst_period_bytes_per_second",
				.help = "Bandwidth in the worst period." } },
	[METRIC_LOST] = { FIGURE(total.lost, "lost", UNIT_COUNT), .bound = BOUND_MAX,
		.column = { { "lost", .width = 16 }, { "lost", .width = 18 } },
		.shown = SHOWN_FOR_DATAGRAMS,
		.page = { "Lost", "Lost" }, .csv = "lost",
		.prometheus = { "lost_messages", .help = "Datagrams that did not arrive." } },
	[METRIC_P50_SPREAD] = { OF_RESULT(repeats.spread, "repeats.spread", UNIT_SHARE),
		.column[TEST_LAT] = { "p50 spread", .width = 11 }, .shown = SHOWN_REPEATED,
		.page[TEST_LAT] = "p50 spread" },
	[METRIC_WINDOW] = { OF_RESULT(settings.window, "settings.window", UNIT_COUNT),
		.column[TEST_BW] = { "window", .width = 7 },
		.page[TEST_BW] = "Window", .csv = "window" },
	[METRIC_CLIENT_CPU] = { OF_RESULT(ends[CLIENT].cpu_percent, "client.cpu_percent",
					  UNIT_NONE),
		.column[TEST_BW] = { "CPU %", .width = 6 }, .csv = "client_cpu_percent" },
	[METRIC_SERVER_CPU] = { OF_RESULT(ends[SERVER].cpu_percent, "server.cpu_percent",
					  UNIT_NONE),
		.column[TEST_BW] = { "peer %", .width = 7 }, .csv = "server_cpu_percent" },
	[METRIC_REPEATS] = { OF_RESULT(repeats.count, "repeats.count", UNIT_COUNT),
		.csv = "repeats" },
	[METRIC_TOTAL] = { OF_RESULT(total_bytes_per_s, "total_bytes_per_s", UNIT_BYTES_PER_S),
		.name = "total", .csv = "total_bytes_per_s",
		.prometheus = { "total_bytes_per_second",
				.help = "The sum of the flows that ran at once." } },
	[METRIC_NODE_TOTAL] = { OF_RESULT(least_node_bytes_per_s, "least_node_bytes_per_s",
					  UNIT_BYTES_PER_S), .csv = "least_node_bytes_per_s" },
	[METRIC_IMPACT] = { IMPACT(p99) },
	[METRIC_MEAN_IMPACT] = { IMPACT(mean) },
	[METRIC_QUIET_MEAN] = { QUIET_LATENCY(mean) },
	[METRIC_QUIET_P50] = { QUIET_LATENCY(p50) },
	[METRIC_QUIET_P99] = { QUIET_LATENCY(p99) },
	[METRIC_LOAD] = { OF_RESULT(load_bytes_per_s, "load_bytes_per_s", UNIT_BYTES_PER_S),
		.csv = "load_bytes_per_s",
		.prometheus = { "load_bytes_per_second",
				.help = "What the other nodes moved meanwhile." } },
	[METRIC_SLOWEST_FLOW] = { OF_RESULT(slowest_flow.bytes_per_s, "slowest_flow.bytes_per_s",
					    UNIT_BYTES_PER_S), .csv = "slowest_flow_bytes_per_s",
		.prometheus = { "slowest_flow_bytes_per_second",
				.help = "The slowest of a pattern's flows." } },
	{ OF_RESULT(worst_interval.figures.total.messages_per_s, "worst_interval.messages_per_s",
		    UNIT_MESSAGES_PER_S), .is_median = true },
	ONE_WAY(iterations, UNIT_COUNT),
	ONE_WAY(seconds, UNIT_NONE),
	ONE_WAY(messages_per_s, UNIT_MESSAGES_PER_S),
	ONE_WAY(lost, UNIT_COUNT),
	{ 0 },
};
/* clang-format on */

double metric_value(const struct metric *metric, const struct result *result,
		    const struct part *part)
{
	const void *base = part ? (const void *)&part->figures : result;

	return part && !metric_is_figure(metric)
		       ? ABSENT
		       : *(const double *)((const char *)base + metric->offset);
}

void metric_set(const struct metric *metric, struct result *result, struct part *part, double value)
{
	void *base = part ? (void *)&part->figures : result;

	if (!part || metric_is_figure(metric))
		*(double *)((char *)base + metric->offset) = value;
}

const struct metric *metric_headline(enum test_kind test, uint64_t size)
{
	if (test == TEST_LAT)
		return &metrics[METRIC_P50];
	return &metrics[size && size != NOT_SET ? METRIC_BANDWIDTH : METRIC_RATE];
}

static int ascending(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double median_of(double *values, size_t count)
{
	size_t known = 0;

	for (size_t i = 0; i < count; i++)
		if (is_known(values[i]))
			values[known++] = values[i];
	if (!known)
		return ABSENT;
	qsort(values, known, sizeof(*values), ascending);
	return (values[(known - 1) / 2] + values[known / 2]) / 2;
}
