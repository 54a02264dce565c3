/* The table of metrics, which the judge, the merging of repeats and every report walk. */
#pragma once

#include "result/result.h"

/* In the order of a table's columns. */
enum metric_id {
	METRIC_ITERATIONS,
	METRIC_SECONDS,
	METRIC_MIN,
	METRIC_MEAN,
	METRIC_STDEV,
	METRIC_P50,
	METRIC_P99,
	METRIC_P99_9,
	METRIC_MAX,
	METRIC_BANDWIDTH,
	METRIC_MEGABYTES, /* the same again, in a table's other unit */
	METRIC_RATE,
	METRIC_SPREAD,
	METRIC_FORWARD,
	METRIC_REVERSE,
	METRIC_LINK_SHARE,
	METRIC_SUSTAINED,
	METRIC_LOST,
	METRIC_P50_SPREAD,
	METRIC_WINDOW,
	METRIC_CLIENT_CPU,
	METRIC_SERVER_CPU,
	METRIC_REPEATS,
	METRIC_TOTAL,
	METRIC_NODE_TOTAL,
	METRIC_IMPACT,
	METRIC_MEAN_IMPACT,
	METRIC_QUIET_MEAN,
	METRIC_QUIET_P50,
	METRIC_QUIET_P99,
	METRIC_LOAD,
	METRIC_SLOWEST_FLOW,
	METRICS_NAMED, /* those that no code asks for by name follow */
};

/* When a table has a metric's column. */
enum shown { SHOWN_ALWAYS, SHOWN_BOTH_WAYS, SHOWN_FOR_DATAGRAMS, SHOWN_WITH_LINK, SHOWN_REPEATED };

struct metric {
	size_t offset;	 /* of its double, in struct result */
	const char *key; /* in a result's JSON */
	const char *name;
	enum unit unit;
	enum bound bound; /* BOUND_MIN where more is better */
	bool is_median;	  /* of repeated runs; else it is the typical run's */

	/* Where it is shown, in each kind of test. With no title it is left out. */
	struct {
		const char *title;
		int width;
		double scale; /* or 0, for Gbit/s and for units that need none */
	} column[TEST_KINDS];
	enum shown shown;
	const char *page[TEST_KINDS];
	const char *csv;
	struct {
		const char *name, *help, *statistic;
	} prometheus;
};

/* Ends with a row that has no key. */
extern const struct metric metrics[];

#define metric_for_each(each) for (const struct metric *(each) = metrics; (each)->key; (each)++)

/* Whether each device and each period has one of its own. */
static inline bool metric_is_figure(const struct metric *metric)
{
	return metric->offset < sizeof(struct figures);
}

/* `part` is one of the result's devices or periods, or NULL for the whole. */
double metric_value(const struct metric *metric, const struct result *result,
		    const struct part *part);
void metric_set(const struct metric *metric, struct result *result, struct part *part,
		double value);

/* The figure that stands for a test: p50 in lat, and bandwidth in bw unless no bytes move. */
const struct metric *metric_headline(enum test_kind test, uint64_t size);

static inline const struct metric *result_headline(const struct result *result)
{
	return metric_headline(result->test, result->size);
}

static inline double result_headline_value(const struct result *result)
{
	return metric_value(result_headline(result), result, NULL);
}

/* A figure as a share of what is usual: under 1 is worse, for latency too. */
static inline double metric_share(const struct metric *metric, double value, double usual)
{
	return metric->bound == BOUND_MAX ? usual / value : value / usual;
}

/* Sorts the values, and skips those that are ABSENT. So is the median of none. */
double median_of(double *values, size_t count);
