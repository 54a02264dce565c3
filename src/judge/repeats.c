#include "judge/repeats.h"

#include <assert.h>
#include <stdlib.h>

#include "result/metric.h"
#include "spec/options.h"

void rounds_add(struct rounds *rounds, const struct result *result)
{
	list_for_each(runs, *rounds) {
		if (runs->each->test == result->test && runs->each->size == result->size) {
			results_add(runs, result);
			return;
		}
	}
	results_add(LIST_ADD(*rounds), result);
}

void rounds_free(struct rounds *rounds)
{
	list_for_each(runs, *rounds)
		results_free(runs);
	free(rounds->each);
	*rounds = (struct rounds){ 0 };
}

/* `device` is an index, or NOT_SET for the whole of each run. */
static double median_over(const struct results *runs, const struct metric *metric, size_t device)
{
	double values[REPEAT_MAX];
	size_t count = 0;

	list_for_each(run, *runs)
		if (device == NOT_SET || device < run->devices.count)
			values[count++] = metric_value(
				metric, run, device == NOT_SET ? NULL : &run->devices.each[device]);
	double median = median_of(values, count);

	return metric->unit == UNIT_COUNT ? ceil(median) : median;
}

static void take_medians(struct result *merged, const struct results *runs)
{
	double values[REPEAT_MAX];

	metric_for_each(metric) {
		if (!metric->is_median)
			continue;
		metric_set(metric, merged, NULL, median_over(runs, metric, NOT_SET));
		for (size_t i = 0; i < merged->devices.count; i++)
			metric_set(metric, merged, &merged->devices.each[i],
				   median_over(runs, metric, i));
	}
	for (size_t i = 0; i < merged->percentiles.count; i++) {
		size_t count = 0;

		list_for_each(run, *runs)
			if (i < run->percentiles.count)
				values[count++] = run->percentiles.each[i].latency_us;
		merged->percentiles.each[i].latency_us = median_of(values, count);
	}
}

/* A link error counts, whichever run saw it. So does a counter that could not count. */
static void keep_worst_counters(struct setup *merged, const struct setup *run)
{
	for (size_t i = 0; i < MIN(merged->devices.count, run->devices.count); i++) {
		struct port *kept = &merged->devices.each[i];
		const struct port *own = &run->devices.each[i];
		const char *uncounted =
			string_new(*own->counters.uncounted ? own->counters.uncounted
							    : kept->counters.uncounted);

		if (own->counters.of_kind[COUNTER_ERRORS] >
		    known_or(kept->counters.of_kind[COUNTER_ERRORS], 0)) {
			record_clear(&counter_changes_record, &kept->counters);
			record_copy(&counter_changes_record, &kept->counters, &own->counters);
		}
		string_set(&kept->counters.uncounted, uncounted);
		string_free(uncounted);
		if (*own->carried_by)
			string_set(&kept->carried_by, own->carried_by);
	}
}

/* Starts from the run that is nearest the median, and records the headline figure of each. */
static void copy_typical(struct result *merged, const struct results *runs)
{
	const struct result *typical = runs->each;
	double middle = median_over(runs, result_headline(typical), NOT_SET);
	struct repeats *repeats = &merged->repeats;

	list_for_each(run, *runs)
		if (fabs(result_headline_value(run) - middle) <
		    fabs(result_headline_value(typical) - middle))
			typical = run;
	record_copy(&result_record, merged, typical);
	repeats->count = (double)runs->count;
	string_set(&repeats->figure, result_headline(typical)->key);
	list_for_each(run, *runs) {
		*LIST_ADD(repeats->values) = result_headline_value(run);
		repeats->min = fmin(repeats->min, result_headline_value(run));
		repeats->max = fmax(repeats->max, result_headline_value(run));
	}
	repeats->spread = (repeats->max - repeats->min) / middle;
}

static void merge_whole(struct result *merged, const struct results *runs)
{
	copy_typical(merged, runs);
	take_medians(merged, runs);
	list_for_each(run, *runs) {
		for (enum end end = CLIENT; end < ENDS; end++)
			keep_worst_counters(&merged->ends[end], &run->ends[end]);
		merged->stall_seconds = fmax(merged->stall_seconds, run->stall_seconds);
		merged->traffic = MAX(merged->traffic, run->traffic);
		list_for_each(warning, run->warnings)
			strings_add_once(&merged->warnings, *warning);
	}
}

void repeats_merge(struct result *merged, const struct results *runs, size_t wanted,
		   const struct error *why_fewer)
{
	struct results whole = { runs->each, 0 };
	struct error err;

	assert(runs->each && runs->count <= REPEAT_MAX);
	while (whole.count < runs->count && result_is_whole(&runs->each[whole.count]))
		whole.count++;

	const struct result *broken = whole.count < runs->count ? &runs->each[whole.count] : NULL;

	if (broken && (!whole.count || broken->corrupt > 0)) {
		record_copy(&result_record, merged, broken);
		return;
	}
	merge_whole(merged, &whole);
	if (!broken && whole.count >= wanted)
		return;
	error_describe(&err, broken ? STATUS_ERROR : why_fewer->status,
		       "only %zu of %zu runs were made: %s", whole.count, MAX(wanted, runs->count),
		       broken ? broken->reason : why_fewer->text);
	result_fail(merged, &err);
	if (broken)
		merged->status = broken->status;
}
