#include "judge/baseline.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "judge/checks.h"
#include "result/facts.h"
#include "result/saved.h"
#include "result/summary.h"

#define DEFAULT_TOLERANCE 0.05

/* Results match on the core provider. The whole name decides where a run has several of those. */
enum likeness { SAME_PROVIDER, SAME_CORE, ANY_PATH };

static struct title identity(const struct result *result, enum likeness likeness)
{
	struct text provider = provider_label(result->provider, result->fabric);
	struct title key = { "" };

	TEXT_APPEND(key.s, "%d %d %d %" PRIu64 " %d %.0f\n", likeness, result->test, result->op,
		    result->size, MAX(result->direction, DIRECTION_FORWARD),
		    fmax(result->lanes, 1));
	if (likeness != ANY_PATH)
		TEXT_APPEND(key.s, "%d %s\n", result->endpoint,
			    likeness == SAME_CORE ? provider_core(provider.s).s : provider.s);
	TEXT_APPEND(key.s, "%s\n%s\n%s\n%s", result->pattern, result->load, result->domain,
		    result->section);
	return key;
}

struct title result_identity(const struct result *result)
{
	return identity(result, SAME_CORE);
}

static struct text path_key(const struct result *result)
{
	return text_format("path %s", result_path_name(result).s);
}

static const struct result *find(const struct baseline *baseline, const struct result *result,
				 enum likeness likeness)
{
	const struct set_entry *entry = set_find(&baseline->index, identity(result, likeness).s);

	return entry ? &baseline->document.results.each[entry->value] : NULL;
}

static bool is_comparable(const struct result *result)
{
	return result_is_whole(result) && is_known(result_headline_value(result));
}

static int build_index(struct baseline *baseline, struct error *err)
{
	const struct results *results = &baseline->document.results;

	for (size_t i = 0; i < results->count; i++) {
		const struct result *result = &results->each[i];

		if (!is_comparable(result))
			continue;
		if (find(baseline, result, SAME_PROVIDER))
			return error_usage(err,
					   "%s cannot be a baseline: it has two results for %s",
					   baseline->path, result_title(result).s);
		for (enum likeness likeness = SAME_PROVIDER; likeness <= ANY_PATH; likeness++)
			set_add(&baseline->index, identity(result, likeness).s)->value = i;
		set_add(&baseline->index, path_key(result).s);
	}
	if (!baseline->index.count)
		return error_usage(err, "%s cannot be a baseline: nothing in it was measured",
				   baseline->path);
	baseline->is_met = allocate(results->count, sizeof(bool));
	return 0;
}

int baseline_tolerance(const struct options *options, double *tolerance, struct error *err)
{
	*tolerance = options->tolerance.unit ? options->tolerance.value : DEFAULT_TOLERANCE;
	if (options->tolerance.unit && !options->baseline)
		return error_usage(err, "--tolerance needs --baseline");
	return 0;
}

int baseline_open(struct baseline *baseline, const struct options *options, struct error *err)
{
	*baseline = (struct baseline){ .path = options->baseline };
	if (baseline_tolerance(options, &baseline->tolerance, err))
		return -1;
	if (!baseline->path ||
	    (!saved_read(&baseline->document, baseline->path, err) && !build_index(baseline, err)))
		return 0;
	baseline_close(baseline);
	return -1;
}

static void note_change(struct baseline *baseline, const char *what, const char *was,
			const char *is)
{
	struct title line = { "" };

	if (!*was || !*is || !strcmp(was, is))
		return;
	TEXT_APPEND(line.s, "the %s was %s, and is %s", what, was, is);
	set_add(&baseline->changes, line.s);
}

static void compare_ends(struct baseline *baseline, enum end end, const struct setup *old,
			 const struct setup *new)
{
	for (size_t device = 0; device < MAX(new->devices.count, 1); device++)
		fact_for_each(fact)
			if (fact->compared & AGAINST_BASELINE)
				note_change(baseline,
					    text_format("%s's %s", end_names[end], fact->name).s,
					    fact_text(fact, old, device).s,
					    fact_text(fact, new, device).s);
}

static void compare_setups(struct baseline *baseline, const struct result *old,
			   const struct result *new)
{
	note_change(baseline, "provider", old->provider, new->provider);
	note_change(baseline, "endpoint type", endpoint_text(old->endpoint),
		    endpoint_text(new->endpoint));
	note_change(baseline, "way of timing a write", old->settings.write_method,
		    new->settings.write_method);
	note_change(baseline, "traffic class", unit_text(UNIT_COUNT, old->settings.traffic_class).s,
		    unit_text(UNIT_COUNT, new->settings.traffic_class).s);
	note_change(baseline, "way of waiting", old->settings.wait, new->settings.wait);
	for (enum end end = CLIENT; end < ENDS; end++)
		compare_ends(baseline, end, &old->ends[end], &new->ends[end]);
}

/* `device` is one of the result's several, or NULL. */
static void judge_figure(const struct baseline *baseline, double was, struct result *result,
			 const struct part *device)
{
	const struct metric *metric = result_headline(result);
	struct check check =
		check_of("baseline", metric, limit_within(metric, was, baseline->tolerance),
			 metric_value(metric, result, device));

	check.where = device ? device->domain : result->domain;
	check.baseline = was;
	check.reason = "the result lacks that figure";
	if (is_known(was))
		checks_add(result, check);
}

static void judge_against(struct baseline *baseline, const struct result *old,
			  struct result *result)
{
	baseline->is_met[old - baseline->document.results.each] = true;
	baseline->compared++;
	compare_setups(baseline, old, result);
	judge_figure(baseline, result_headline_value(old), result, NULL);
	for (size_t i = 0; old->devices.count == result->devices.count && i < old->devices.count;
	     i++)
		judge_figure(baseline,
			     metric_value(result_headline(old), old, &old->devices.each[i]), result,
			     &result->devices.each[i]);
}

void baseline_judge(struct baseline *baseline, struct result *result)
{
	if (!baseline->path)
		return;
	const struct result *old = find(baseline, result, SAME_PROVIDER);

	old = old ? old : find(baseline, result, SAME_CORE);
	if (set_find(&baseline->index, path_key(result).s))
		result->optional = false; /* it worked then, so it must now */
	checks_drop(result, "baseline");
	if (old) {
		judge_against(baseline, old, result);
	} else if (result_is_whole(result)) {
		strings_add(&baseline->added, "%s", result_title(result).s);
		old = find(baseline, result, ANY_PATH);
		if (old && !baseline->document.comparison.each)
			compare_setups(baseline, old, result);
	}
	checks_settle(result);
}

void baseline_summarise(struct baseline_summary *summary, const char *path,
			const struct document *baseline, double tolerance, size_t compared)
{
	record_clear(&baseline_summary_record, summary);
	string_set(&summary->path, path);
	string_set(&summary->started, baseline->origin.started);
	summary->tolerance = tolerance;
	summary->compared = (double)compared;
	LIST_OPEN(summary->changes);
	LIST_OPEN(summary->missing);
	LIST_OPEN(summary->added);
}

void baseline_conclude(const struct baseline *baseline, struct document *document)
{
	const struct results *results = &baseline->document.results;
	struct baseline_summary *summary = &document->baseline;

	if (!baseline->path)
		return;
	baseline_summarise(summary, baseline->path, &baseline->document, baseline->tolerance,
			   baseline->compared);
	set_for_each(change, baseline->changes)
		strings_add(&summary->changes, "%s", change->text);
	for (size_t i = 0; i < results->count; i++)
		if (is_comparable(&results->each[i]) && !baseline->is_met[i])
			strings_add(&summary->missing, "%s", result_title(&results->each[i]).s);
	strings_extend(&summary->added, &baseline->added);
	if (!baseline->compared)
		document_fall_short(document, "no result has its like in the baseline");
}

void baseline_close(struct baseline *baseline)
{
	document_clear(&baseline->document);
	set_free(&baseline->index);
	set_free(&baseline->changes);
	strings_free(&baseline->added);
	free(baseline->is_met);
	*baseline = (struct baseline){ 0 };
}
