/* Providers side by side: which is best at each metric, and which cannot be told from it. */
#pragma once

#include "result/document.h"

extern const struct ranked_metric {
	const char *title;
	const char *column; /* a table's heading, for the figure times `scale` */
	double scale;
	enum test_kind test;
	enum metric_id metric;
	bool at_largest; /* size, rather than the smallest */
} ranked_metrics[RANKED_METRICS];

/* Add the document's comparison: a row for each provider and endpoint type in its results. */
void ranking_put(struct document *document);

/* The size that a metric was taken at, wherever the provider could carry it. */
uint64_t ranking_size(const struct document *document, size_t ranked);

static inline bool ranked_path_was_measured(const struct ranked_path *path)
{
	return is_known(path->standings[0].median);
}

static inline struct text ranked_path_name(const struct ranked_path *path)
{
	return path_name(path->provider, path->fabric, path->endpoint);
}
