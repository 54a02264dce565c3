#include "model/baseline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "model/offer.h"
#include "model/result.h"
#include "model/saved.h"
#include "model/summary.h"

#define DEFAULT_TOLERANCE 0.05

/* Results match on the core provider. The whole name decides where a run has several of those. */
enum likeness { SAME_PROVIDER, SAME_CORE, ANY_PATH };

static struct title identity(const json_t *result, enum likeness likeness)
{
	struct text provider =
		provider_label(json_text_at(result, "provider"), json_text_at(result, "fabric"));
	const char *direction = json_text_at(result, "direction");
	struct title key = { "" };

	TEXT_APPEND(key.s, "%d\n%s\n%s\n%" PRIu64 "\n%s\n%" PRIu64 "\n", likeness,
		    json_text_at(result, "test"), json_text_at(result, "op"),
		    json_at(result, "size") ? json_count_at(result, "size") : NOT_SET,
		    *direction ? direction : "forward", MAX(json_count_at(result, "lanes"), 1));
	if (likeness != ANY_PATH)
		TEXT_APPEND(key.s, "%s\n%s\n", json_text_at(result, "endpoint"),
			    likeness == SAME_CORE ? provider_core(provider.s).s : provider.s);
	TEXT_APPEND(key.s, "%s", json_text_at(result, "section"));
	return key;
}

static struct text path_key(const json_t *result)
{
	return text_format("path\n%s", result_path_name(result).s);
}

static json_t *find(const struct baseline *baseline, const json_t *result, enum likeness likeness)
{
	return json_object_get(baseline->index, identity(result, likeness).s);
}

static const json_t *result_at(const struct baseline *baseline, const json_t *place)
{
	return json_array_get(json_at(baseline->document, "results"),
			      (size_t)json_integer_value(place));
}

static bool is_comparable(const json_t *result)
{
	return result_is_whole(result) && json_at(result, headline_of(result).key);
}

static int build_index(struct baseline *baseline, const char *path, struct error *err)
{
	const json_t *results = json_at(baseline->document, "results"), *result;
	size_t i;

	json_array_foreach(results, i, result) {
		if (!is_comparable(result))
			continue;
		if (find(baseline, result, SAME_PROVIDER))
			return error_usage(err,
					   "%s cannot be a baseline: it has two results for %s",
					   path, result_title(result).s);
		for (enum likeness likeness = SAME_PROVIDER; likeness <= ANY_PATH; likeness++)
			json_object_set_new_nocheck(baseline->index, identity(result, likeness).s,
						    json_integer((json_int_t)i));
		json_object_set_new_nocheck(baseline->index, path_key(result).s, json_null());
	}
	if (!json_object_size(baseline->index))
		return error_usage(err, "%s cannot be a baseline: nothing in it was measured",
				   path);
	baseline->is_met = calloc(i + 1, sizeof(bool));
	return baseline->is_met ? 0 : error_no_memory(err);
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
	*baseline = (struct baseline){ 0 };
	if (baseline_tolerance(options, &baseline->tolerance, err))
		return -1;
	if (!options->baseline)
		return 0;
	baseline->document = saved_read(options->baseline, err);
	baseline->index = json_object();
	if (!baseline->document || build_index(baseline, options->baseline, err)) {
		baseline_close(baseline);
		return -1;
	}
	baseline->changes = json_object();
	baseline->summary =
		json_pack("{so sO sf si s[] s[] s[]}", "path", json_safe_string(options->baseline),
			  "started", json_at(baseline->document, "started"), "tolerance",
			  baseline->tolerance, "compared", 0, "changes", "missing", "added");
	return 0;
}

struct fact {
	const char *name, *key;
	enum unit unit; /* UNIT_NONE for text */
};

static struct text fact_text(const json_t *json, const struct fact *fact)
{
	if (fact->unit && json_at(json, fact->key))
		return unit_text(fact->unit, json_number_at(json, fact->key));
	return text_format("%s", json_text_at(json, fact->key));
}

/* `facts` ends with one that has no name. */
static void note_changes(struct baseline *baseline, const char *whose, const struct fact *facts,
			 const json_t *old, const json_t *new)
{
	for (const struct fact *fact = facts; fact->name; fact++) {
		struct text was = fact_text(old, fact), is = fact_text(new, fact);
		char line[512] = "";

		if (!*was.s || !*is.s || !strcmp(was.s, is.s))
			continue;
		TEXT_APPEND(line, "the %s%s was %s, and is %s", whose, fact->name, was.s, is.s);
		json_object_set_new_nocheck(baseline->changes, line, json_null());
	}
}

static void compare_setups(struct baseline *baseline, const json_t *old, const json_t *new)
{
	static const struct fact of_path[] = { { "provider", "provider", UNIT_NONE },
					       { "endpoint type", "endpoint", UNIT_NONE },
					       { "way of timing a write", "settings.write_method",
						 UNIT_NONE },
					       { "way of waiting", "settings.wait", UNIT_NONE },
					       { 0 } };
	static const struct fact of_end[] = {
		{ "host", "host", UNIT_NONE },	   { "libfabric", "libfabric", UNIT_NONE },
		{ "kernel", "kernel", UNIT_NONE }, { "device", "domain", UNIT_NONE },
		{ "memory", "memory", UNIT_NONE }, { 0 }
	};
	static const struct fact of_device[] = {
		{ "MTU", "mtu", UNIT_COUNT },
		{ "link rate", "link_bytes_per_s", UNIT_BYTES_PER_S },
		{ "driver", "driver", UNIT_NONE },
		{ "firmware", "firmware", UNIT_NONE },
		{ "PCIe link", "pcie", UNIT_NONE },
		{ 0 },
	};

	note_changes(baseline, "", of_path, old, new);
	for (enum end end = CLIENT; end < ENDS; end++) {
		const json_t *was = json_at(old, end_names[end]),
			     *is = json_at(new, end_names[end]), *device;
		struct text whose = text_format("%s's ", end_names[end]);
		size_t rail;

		note_changes(baseline, whose.s, of_end, was, is);
		json_array_foreach(json_at(is, "devices"), rail, device)
			note_changes(baseline, whose.s, of_device,
				     json_array_get(json_at(was, "devices"), rail), device);
	}
}

/* `old` and `new` are results, or one device's part of them. */
static void judge_figure(const struct baseline *baseline, const json_t *old, const json_t *new,
			 json_t *result)
{
	struct headline headline = headline_of(result);
	double was = json_number_at(old, headline.key);
	const struct check check = {
		.name = "baseline",
		.where = json_text_at(new, "domain"),
		.unit = headline.unit,
		.bound = headline.bound,
		.limit = was * (1 + (headline.bound == BOUND_MAX ? 1 : -1) * baseline->tolerance),
		.measured = json_at(new, headline.key) ? json_number_at(new, headline.key) : NAN,
		.why_not = "the result lacks that figure",
	};

	json_put_number(checks_add(result, &check), "baseline", was);
}

static void judge_against(struct baseline *baseline, const json_t *place, json_t *result)
{
	const json_t *old = result_at(baseline, place), *old_devices = json_at(old, "devices");
	const json_t *devices = json_at(result, "devices"), *device;
	size_t i;

	baseline->is_met[json_integer_value(place)] = true;
	json_put_count(baseline->summary, "compared",
		       json_count_at(baseline->summary, "compared") + 1);
	compare_setups(baseline, old, result);
	judge_figure(baseline, old, result, result);
	if (json_array_size(devices) == json_array_size(old_devices))
		json_array_foreach(devices, i, device)
			judge_figure(baseline, json_array_get(old_devices, i), device, result);
}

void baseline_judge(struct baseline *baseline, json_t *result)
{
	if (!baseline->document)
		return;
	const json_t *place = find(baseline, result, SAME_PROVIDER);

	place = place ? place : find(baseline, result, SAME_CORE);
	if (json_object_get(baseline->index, path_key(result).s))
		json_object_del(result, "optional"); /* it worked then, so it must now */
	checks_drop(result, "baseline");
	if (place) {
		judge_against(baseline, place, result);
	} else if (result_is_whole(result)) {
		json_append_at(baseline->summary, "added",
			       json_safe_string(result_title(result).s));
		place = find(baseline, result, ANY_PATH);
		if (place && !json_at(baseline->document, "comparison"))
			compare_setups(baseline, result_at(baseline, place), result);
	}
	checks_settle(result);
}

void baseline_conclude(struct baseline *baseline, json_t *document)
{
	const json_t *results = json_at(baseline->document, "results");
	const char *change;
	json_t *value;
	size_t i;

	if (!baseline->document)
		return;
	json_array_foreach(results, i, value)
		if (is_comparable(value) && !baseline->is_met[i])
			json_append_at(baseline->summary, "missing",
				       json_safe_string(result_title(value).s));
	json_object_foreach(baseline->changes, change, value)
		json_append_at(baseline->summary, "changes", json_safe_string(change));
	json_object_set(document, "baseline", baseline->summary);
	if (!json_count_at(baseline->summary, "compared"))
		document_fall_short(document, "no result has its like in the baseline");
}

void baseline_close(struct baseline *baseline)
{
	json_decref(baseline->document);
	json_decref(baseline->index);
	json_decref(baseline->changes);
	json_decref(baseline->summary);
	free(baseline->is_met);
	*baseline = (struct baseline){ 0 };
}
