/* Providers side by side: which is best at each figure, and which cannot be told from it. */
#pragma once

#include "model/checks.h"

enum { RANKED_FIGURES = 3 };

extern const struct ranked_figure {
	const char *name; /* its key in a row */
	const char *title, *test, *key;
	enum unit unit;
	bool at_largest; /* size, rather than the smallest */
} ranked_figures[RANKED_FIGURES];

/* Add the document's "comparison": a row for each provider and endpoint type in its results. */
void ranking_put(json_t *document);

/* The size that a figure was taken at, wherever the provider could carry it. */
uint64_t ranking_size(const json_t *comparison, const struct ranked_figure *figure);
