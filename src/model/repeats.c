#include "model/repeats.h"

#include <math.h>
#include <stdlib.h>

#include "model/options.h"
#include "model/result.h"

void repeats_add(json_t *rounds, json_t *result)
{
	struct text key = text_format(
		"%s %lld", json_text_at(result, "test"),
		json_at(result, "size") ? json_integer_value(json_at(result, "size")) : -1);

	json_append_at(rounds, key.s, json_incref(result));
}

static int ascending(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Of the numbers in an array, or 0. */
static double median(const json_t *numbers)
{
	double sorted[REPEAT_MAX];
	size_t count = MIN(json_array_size(numbers), REPEAT_MAX);

	for (size_t i = 0; i < count; i++)
		sorted[i] = json_number_value(json_array_get(numbers, i));
	qsort(sorted, count, sizeof(*sorted), ascending);
	return count ? (sorted[(count - 1) / 2] + sorted[count / 2]) / 2 : 0;
}

/* What each of `alike` has under `path`, or at `index` if there is no path. */
static json_t *column(const json_t *alike, const char *path, size_t index)
{
	json_t *found = json_array(), *one;
	size_t i;

	json_array_foreach(alike, i, one)
		json_array_append(found, path ? json_at(one, path) : json_array_get(one, index));
	return found;
}

/* Make each number within `into` the median of its like. Takes over `alike`. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as a result */
static void take_medians(json_t *into, json_t *alike)
{
	const char *key;
	json_t *value;
	size_t i;

	if (json_is_real(into))
		json_real_set(into, median(alike));
	if (json_is_integer(into))
		json_integer_set(into, (json_int_t)ceil(median(alike)));
	json_array_foreach(into, i, value)
		take_medians(value, column(alike, NULL, i));
	json_object_foreach(into, key, value)
		take_medians(value, column(alike, key, 0));
	json_decref(alike);
}

/* A link error counts, whichever run saw it. */
static void keep_worst_counters(json_t *merged, const json_t *run, const char *devices)
{
	json_t *device;
	size_t i;

	json_array_foreach(json_at(merged, devices), i, device) {
		json_t *counters = json_at(json_array_get(json_at(run, devices), i), "counters");

		if (json_count_at(counters, "errors") > json_count_at(device, "counters.errors"))
			json_object_set(device, "counters", counters);
	}
}

static void keep_warnings(json_t *merged, const json_t *run)
{
	json_t *warning;
	size_t i;

	json_array_foreach(json_at(run, "warnings"), i, warning) {
		const json_t *kept = json_at(merged, "warnings");
		size_t at = 0;

		while (at < json_array_size(kept) && !json_equal(json_array_get(kept, at), warning))
			at++;
		if (at == json_array_size(kept))
			json_append_at(merged, "warnings", json_incref(warning));
	}
}

/* Records the headline figure of every run, and gives the run that is nearest their median. */
static const json_t *put_spread(json_t *repeats, const json_t *runs)
{
	const json_t *typical = json_array_get(runs, 0), *run;
	const char *key = headline_of(typical).key;
	json_t *values = column(runs, key, 0);
	double middle = median(values), low = middle, high = middle;
	size_t i;

	json_array_foreach(runs, i, run) {
		double value = json_number_at(run, key);

		low = MIN(low, value);
		high = MAX(high, value);
		if (fabs(value - middle) < fabs(json_number_at(typical, key) - middle))
			typical = run;
	}
	json_put_count(repeats, "count", json_array_size(runs));
	json_put_text(repeats, "figure", key);
	json_object_set_new(repeats, "values", values);
	json_put_number(repeats, "min", low);
	json_put_number(repeats, "max", high);
	json_put_number(repeats, "spread", (high - low) / middle);
	return typical;
}

json_t *repeats_merge(const json_t *runs, size_t wanted, const struct error *why_fewer)
{
	static const char *const figures[] = {
		"iterations",
		"seconds",
		"bytes_per_s",
		"messages_per_s",
		"lost",
		"link_share",
		"latency_us",
		"percentiles",
		"forward",
		"reverse",
		"devices",
		"worst_interval.bytes_per_s",
		"worst_interval.messages_per_s",
	};
	json_t *run;
	size_t i;

	json_array_foreach(runs, i, run)
		if (!result_is_whole(run))
			return json_incref(run);

	json_t *repeats = json_object(), *merged = json_deep_copy(put_spread(repeats, runs));

	json_object_set_new(merged, "repeats", repeats);
	for (i = 0; i < COUNT_OF(figures); i++)
		take_medians(json_at(merged, figures[i]), column(runs, figures[i], 0));
	json_array_foreach(runs, i, run) {
		keep_worst_counters(merged, run, "client.devices");
		keep_worst_counters(merged, run, "server.devices");
		keep_warnings(merged, run);
	}
	if (json_array_size(runs) < wanted) {
		struct error err;

		error_describe(&err, why_fewer->status, "only %zu of %zu runs were made: %s",
			       json_array_size(runs), wanted, why_fewer->text);
		result_fail(merged, &err);
	}
	return merged;
}
