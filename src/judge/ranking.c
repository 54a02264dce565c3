#include "judge/ranking.h"

#include <string.h>

/* A percentile is known no better than this, however alike the rounds were. */
#define RESOLUTION 0.01

const struct ranked_metric ranked_metrics[RANKED_METRICS] = {
	{ "Latency", "p50 us", 1, TEST_LAT, METRIC_P50, false },
	{ "Message rate", "Mmsg/s", 1e-6, TEST_BW, METRIC_RATE, false },
	{ "Bandwidth", "Gbit/s", 8e-9, TEST_BW, METRIC_BANDWIDTH, true },
};

static void take_figure(struct standing *held, const struct ranked_metric *ranked,
			const struct result *result)
{
	const struct metric *metric = &metrics[ranked->metric];
	double median = metric_value(metric, result, NULL);
	double scale = median / result_headline_value(result);

	if (result->test != ranked->test || !(median > 0) ||
	    (is_known(held->median) && ranked->at_largest != (result->size > held->size)))
		return;
	*held = (struct standing){ .size = result->size,
				   .unit = metric->unit,
				   .median = median,
				   .min = scale * result->repeats.min,
				   .max = scale * result->repeats.max,
				   .spread = result->repeats.spread };
}

static struct ranked_path *path_of(struct document *document, const struct result *result)
{
	list_for_each(path, document->comparison)
		if (!strcmp(ranked_path_name(path).s, result_path_name(result).s))
			return path;
	struct ranked_path *added = RECORD_ADD(document->comparison, ranked_path);

	string_set(&added->provider, result->provider);
	string_set(&added->fabric, result->fabric);
	added->endpoint = result->endpoint;
	string_set(&added->domain, result->ends[CLIENT].domain);
	return added;
}

static void take_result(struct ranked_path *path, const struct result *result)
{
	if (!result_is_whole(result) && !*path->reason)
		string_set(&path->reason, result->reason);
	for (size_t i = 0; i < RANKED_METRICS && result_has_repeats(result); i++)
		take_figure(&path->standings[i], &ranked_metrics[i], result);
}

/* Within the noise: their rounds overlap. */
static bool is_tied(const struct standing *a, const struct standing *b)
{
	return (a->min <= b->max && b->min <= a->max) ||
	       fabs(a->median / b->median - 1) <= RESOLUTION;
}

static void rank(struct document *document, size_t ranked)
{
	const struct metric *metric = &metrics[ranked_metrics[ranked].metric];
	struct standing *best = NULL;

	list_for_each(path, document->comparison) {
		struct standing *own = &path->standings[ranked];

		if (best ? metric_share(metric, own->median, best->median) > 1
			 : is_known(own->median))
			best = own;
	}
	if (!best)
		return;
	best->standing = PLACE_BEST;
	list_for_each(path, document->comparison) {
		struct standing *own = &path->standings[ranked];

		own->ratio = own->median / best->median;
		if (own != best && is_tied(own, best))
			own->standing = best->standing = PLACE_TIE;
	}
}

static double latency_of_path(const struct ranked_path *path)
{
	return known_or(path->standings[0].median, INFINITY);
}

/* By insertion, which keeps the order of those that were not measured. */
static void sort_by_latency(struct ranked_path *paths, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct ranked_path path = paths[i];
		size_t at = i;

		for (; at && latency_of_path(&paths[at - 1]) > latency_of_path(&path); at--)
			paths[at] = paths[at - 1];
		paths[at] = path;
	}
}

void ranking_put(struct document *document)
{
	LIST_OPEN(document->comparison);
	list_for_each(result, document->results)
		take_result(path_of(document, result), result);
	sort_by_latency(document->comparison.each, document->comparison.count);
	for (size_t i = 0; i < RANKED_METRICS; i++)
		rank(document, i);
}

uint64_t ranking_size(const struct document *document, size_t ranked)
{
	uint64_t size = 0;

	list_for_each(path, document->comparison)
		if (path->standings[ranked].size != NOT_SET)
			size = MAX(size, path->standings[ranked].size);
	return size;
}
