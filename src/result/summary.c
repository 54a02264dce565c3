#include "result/summary.h"

enum { LISTED_MAX = 12 };

struct title result_path_title(const struct result *result)
{
	struct title title = { "" };

	if (*result->section)
		TEXT_APPEND(title.s, "[%s] ", result->section);
	TEXT_APPEND(title.s, "%s",
		    *result->provider ? provider_label(result->provider, result->fabric).s
				      : "no provider");
	if (result->endpoint != ENDPOINT_ANY)
		TEXT_APPEND(title.s, " %s", endpoint_names[result->endpoint]);
	if (*result->domain)
		TEXT_APPEND(title.s, " on %s", result->domain);
	if (result_is_of_pattern(result))
		TEXT_APPEND(title.s, ", %s%s%s", result->pattern, *result->load ? "under " : "",
			    result->load);
	if (result->op != OP_SEND)
		TEXT_APPEND(title.s, ", %s", op_names[result->op]);
	if (result->direction > DIRECTION_FORWARD)
		TEXT_APPEND(title.s,
			    result->direction == DIRECTION_BOTH ? ", both ways" : ", reverse");
	if (result->lanes > 1)
		TEXT_APPEND(title.s, ", %.0f lanes", result->lanes);
	if (*result->source)
		TEXT_APPEND(title.s, " (%s)", result->source);
	return title;
}

struct title result_title(const struct result *result)
{
	struct title title = { "" };

	TEXT_APPEND(title.s, "%s", test_names[result->test]);
	if (result->size != NOT_SET)
		TEXT_APPEND(title.s, " of %s", size_text(result->size).s);
	TEXT_APPEND(title.s, ": %s", result_path_title(result).s);
	return title;
}

struct text result_size_text(const struct result *result)
{
	return result->size == NOT_SET ? text_format("-") : size_text(result->size);
}

struct score summary_score(const struct document *document)
{
	struct score score = { 0 };

	list_for_each(result, document->results) {
		if (result_is_excused(result))
			continue;
		score.passed += result_count_checks(result, CHECK_PASS);
		score.missed += result_count_checks(result, CHECK_FAIL);
		score.unjudged += result_count_checks(result, CHECK_UNMEASURED);
		score.on_one_host += result_is_whole(result) && result->same_host == YES;
		if (result_is_whole(result))
			score.whole++;
		else if (result->corrupt > 0)
			score.corrupt++;
		else
			score.broken++;
	}
	return score;
}

bool summary_is_judged(const struct document *document)
{
	struct score score = summary_score(document);

	return *document->origin.acceptance.path || *document->baseline.path || score.passed ||
	       score.missed || score.unjudged;
}

struct title summary_text(const struct document *document)
{
	struct score score = summary_score(document);
	size_t checks = score.passed + score.missed + score.unjudged;
	struct title text = { "" };

	if (checks)
		TEXT_APPEND(text.s, "%zu of %zu check%s met", score.passed, checks, plural(checks));
	else if (score.whole)
		TEXT_APPEND(text.s, "%zu test%s measured, against no limit", score.whole,
			    plural(score.whole));
	else
		TEXT_APPEND(text.s, "nothing was measured");
	if (score.missed)
		TEXT_APPEND(text.s, ", %zu missed", score.missed);
	if (score.unjudged)
		TEXT_APPEND(text.s, ", %zu not measured", score.unjudged);
	if (score.broken)
		TEXT_APPEND(text.s, "; %zu test%s did not finish", score.broken,
			    plural(score.broken));
	if (score.corrupt)
		TEXT_APPEND(text.s, "; data arrived corrupted");
	if (*document->origin.reason)
		TEXT_APPEND(text.s, "; %s", document->origin.reason);
	return text;
}

static void note_each(struct strings *notes, const struct strings *items, const char *lead)
{
	for (size_t i = 0; i < MIN(items->count, LISTED_MAX); i++)
		strings_add(notes, "%s: %s", lead, items->each[i]);
	if (items->count > LISTED_MAX)
		strings_add(notes, "%s: %zu more, which the JSON lists", lead,
			    items->count - LISTED_MAX);
}

void summary_note_traffic(const struct document *document, struct strings *notes)
{
	char looped[TITLE_MAX] = "", unconfirmed[TITLE_MAX] = "";
	size_t count = 0, checked = 0;

	list_for_each(result, document->results) {
		checked += result->traffic != TRAFFIC_UNCHECKED;
		count += result->traffic == TRAFFIC_UNCONFIRMED;
		list_for_each(device, result->ends[CLIENT].devices) {
			if (result->looped)
				text_list_add(looped, sizeof(looped), device->domain);
			if (result->traffic == TRAFFIC_UNCONFIRMED)
				text_list_add(unconfirmed, sizeof(unconfirmed), device->domain);
		}
	}
	if (*looped)
		strings_add(
			notes,
			"a port was looped to itself, which tests its adapter and PCIe link: %s",
			looped);
	if (count)
		strings_add(
			notes,
			"the traffic's way through %s is not confirmed%s: counters are missing, "
			"or too coarse for so short a run",
			unconfirmed,
			count < checked ? text_format(" in %zu of %zu results", count, checked).s
					: "");
}

void summary_put_notes(struct document *document)
{
	const struct baseline_summary *baseline = &document->baseline;
	struct score score = summary_score(document);
	struct strings *notes = &document->notes;

	strings_free(notes);
	if (!document_is_cluster(document))
		summary_note_traffic(document, notes);
	if (score.on_one_host == score.whole && score.whole)
		strings_add(notes, "both ends were on one host, so no cable was tested");
	else if (score.on_one_host)
		strings_add(notes, "both ends of some tests were on one host, so no cable was "
				   "tested by those");
	list_for_each(result, document->results)
		if (document_is_cluster(document) && *result->settings.traffic_class_variable &&
		    *settings_class_text(&result->settings).s)
			strings_add_once(notes,
					 text_format("the traffic class was %s",
						     settings_class_text(&result->settings).s)
						 .s);
	if (document_is_burn_in(document))
		burn_in_add_notes(&document->burn_in, notes);
	note_each(notes, &baseline->changes, "changed since the baseline");
	note_each(notes, &baseline->missing, "in the baseline, but missing here");
	note_each(notes, &baseline->added, "missing from the baseline, so not compared");
}
