#include "model/ranking.h"

#include <math.h>
#include <string.h>

#include "model/result.h"

/* A percentile is known no better than this, however alike the rounds were. */
#define RESOLUTION 0.01

const struct ranked_figure ranked_figures[RANKED_FIGURES] = {
	{ "latency", "Latency", "lat", "latency_us.p50", UNIT_US, false },
	{ "rate", "Message rate", "bw", "messages_per_s", UNIT_MESSAGES_PER_S, false },
	{ "bandwidth", "Bandwidth", "bw", "bytes_per_s", UNIT_BYTES_PER_S, true },
};

static void take_figure(json_t *row, const struct ranked_figure *figure, const json_t *result)
{
	const json_t *held = json_at(row, figure->name);
	uint64_t size = json_count_at(result, "size");
	double median = json_number_at(result, figure->key);
	double scale = median / json_number_at(result, headline_of(result).key);

	if (strcmp(json_text_at(result, "test"), figure->test) != 0 || median <= 0 ||
	    (held && figure->at_largest != (size > json_count_at(held, "size"))))
		return;
	json_t *cell = json_pack("{sI ss sf}", "size", (json_int_t)size, "unit",
				 unit_names[figure->unit], "median", median);

	json_put_number(cell, "min", scale * json_number_at(result, "repeats.min"));
	json_put_number(cell, "max", scale * json_number_at(result, "repeats.max"));
	json_put_number(cell, "spread", json_number_at(result, "repeats.spread"));
	json_object_set_new(row, figure->name, cell);
}

static void take_result(json_t *rows, const json_t *result)
{
	struct text title = result_path_name(result);
	json_t *row = json_object_get(rows, title.s);

	if (!row) {
		row = json_object();
		json_put_text(row, "provider", json_text_at(result, "provider"));
		json_put_text(row, "fabric", json_text_at(result, "fabric"));
		json_put_text(row, "endpoint", json_text_at(result, "endpoint"));
		json_put_text(row, "domain", json_text_at(result, "client.domain"));
		json_object_set_new_nocheck(rows, title.s, row);
	}
	if (!result_is_whole(result) && !json_at(row, "reason"))
		json_put_text(row, "reason", json_text_at(result, "reason"));
	for (size_t i = 0; i < RANKED_FIGURES && json_at(result, "repeats"); i++)
		take_figure(row, &ranked_figures[i], result);
}

/* Within the noise: their rounds overlap. */
static bool is_tied(const json_t *a, const json_t *b)
{
	return (json_number_at(a, "min") <= json_number_at(b, "max") &&
		json_number_at(b, "min") <= json_number_at(a, "max")) ||
	       fabs(json_number_at(a, "median") / json_number_at(b, "median") - 1) <= RESOLUTION;
}

static void rank(const json_t *comparison, const struct ranked_figure *figure)
{
	double sign = figure->unit == UNIT_US ? -1 : 1;
	json_t *best = NULL, *row;
	size_t i;

	json_array_foreach(comparison, i, row) {
		json_t *cell = json_at(row, figure->name);

		if (cell && (!best || sign * json_number_at(cell, "median") >
					      sign * json_number_at(best, "median")))
			best = cell;
	}
	json_put_text(best, "standing", "best");
	json_array_foreach(comparison, i, row) {
		json_t *cell = json_at(row, figure->name);

		if (!cell)
			continue;
		json_put_number(cell, "ratio",
				json_number_at(cell, "median") / json_number_at(best, "median"));
		if (cell == best)
			continue;
		json_put_text(cell, "standing", is_tied(cell, best) ? "tie" : "behind");
		if (is_tied(cell, best))
			json_put_text(best, "standing", "tie");
	}
}

static double latency_of(const json_t *row)
{
	return json_at(row, "latency") ? json_number_at(row, "latency.median") : INFINITY;
}

void ranking_put(json_t *document)
{
	json_t *rows = json_object(), *comparison = json_array(), *each;
	const char *title;
	size_t i;

	json_array_foreach(json_at(document, "results"), i, each)
		take_result(rows, each);
	json_object_foreach(rows, title, each) {
		for (i = json_array_size(comparison);
		     i && latency_of(json_array_get(comparison, i - 1)) > latency_of(each);)
			i--;
		json_array_insert(comparison, i, each);
	}
	for (i = 0; i < RANKED_FIGURES; i++)
		rank(comparison, &ranked_figures[i]);
	json_object_set_new(document, "comparison", comparison);
	json_decref(rows);
}

uint64_t ranking_size(const json_t *comparison, const struct ranked_figure *figure)
{
	const json_t *row;
	uint64_t size = 0;
	size_t i;

	json_array_foreach(comparison, i, row)
		size = MAX(size, json_count_at(json_at(row, figure->name), "size"));
	return size;
}
