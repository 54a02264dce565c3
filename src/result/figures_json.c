/* The figures' keys are those of the table of metrics. One with a dot is in a nested object. */
#include "result/metric.h"

#include <string.h>

#include "base/json.h"

static double *figure_in(const void *figures, const struct metric *metric)
{
	return (double *)((const char *)figures + metric->offset);
}

static void make_absent(void *figures)
{
	for (size_t i = 0; i < sizeof(struct figures) / sizeof(double); i++)
		((double *)figures)[i] = ABSENT;
}

/* "latency_us" for "latency_us.p50", and the whole of a key that has no dot. */
static struct text outer_key(const struct metric *metric)
{
	struct text key;

	text_copy_prefix(key.s, sizeof(key.s), metric->key, strcspn(metric->key, "."));
	return key;
}

static json_t *figures_to_json(const void *figures)
{
	json_t *json = json_object();

	metric_for_each(metric) {
		if (!metric_is_figure(metric) || !is_known(*figure_in(figures, metric)))
			continue;
		const char *dot = strchr(metric->key, '.');
		double value = *figure_in(figures, metric);

		if (dot && !json_object_get(json, outer_key(metric).s))
			json_object_set_new(json, outer_key(metric).s, json_object());
		json_object_set_new(dot ? json_object_get(json, outer_key(metric).s) : json,
				    dot ? dot + 1 : metric->key,
				    metric->unit == UNIT_COUNT ? json_whole(value)
							       : json_real(value));
	}
	return json;
}

static int read_figure(void *figures, const struct metric *metric, const json_t *members,
		       struct error *err)
{
	const json_t *json = json_at(members, metric->key);

	/* A latency comes with all of its statistics. */
	if (!json && metric->unit == UNIT_US && metric != &metrics[METRIC_STDEV] &&
	    json_object_get(members, outer_key(metric).s))
		return error_usage(err, ".%s is missing", metric->key);
	if (!json)
		return 0;
	if (metric->unit == UNIT_COUNT && !json_is_whole(json))
		return error_usage(err, ".%s is not a whole number", metric->key);
	if (!json_is_number(json) || json_number_value(json) < 0)
		return error_usage(err, ".%s is not a number from 0 up", metric->key);
	*figure_in(figures, metric) = json_number_value(json);
	return 0;
}

static int figures_from_json(void *figures, json_t *members, struct error *err)
{
	metric_for_each(metric)
		if (metric_is_figure(metric) && read_figure(figures, metric, members, err))
			return -1;
	metric_for_each(metric)
		if (metric_is_figure(metric) && is_known(*figure_in(figures, metric)))
			json_object_del(members, outer_key(metric).s);
	return 0;
}

const struct record figures_record = { sizeof(struct figures), .init = make_absent,
				       .to_json = figures_to_json, .from_json = figures_from_json };
