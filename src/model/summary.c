#include "model/summary.h"

#include <inttypes.h>
#include <string.h>

#include "model/checks.h"
#include "model/provider.h"
#include "model/result.h"

enum { LISTED_MAX = 12 };

struct title result_path_title(const json_t *result)
{
	const char *op = json_text_at(result, "op"), *direction = json_text_at(result, "direction");
	struct text label =
		provider_label(json_text_at(result, "provider"), json_text_at(result, "fabric"));
	struct title title = { "" };

	if (json_at(result, "section"))
		TEXT_APPEND(title.s, "[%s] ", json_text_at(result, "section"));
	TEXT_APPEND(title.s, "%s", *label.s ? label.s : "no provider");
	if (json_at(result, "endpoint"))
		TEXT_APPEND(title.s, " %s", json_text_at(result, "endpoint"));
	if (json_at(result, "domain")) /* a cluster's rail */
		TEXT_APPEND(title.s, " on %s", json_text_at(result, "domain"));
	if (strcmp(op, "send") != 0)
		TEXT_APPEND(title.s, ", %s", op);
	if (*direction && strcmp(direction, "forward") != 0)
		TEXT_APPEND(title.s, ", %s", strcmp(direction, "both") ? direction : "both ways");
	if (json_count_at(result, "lanes") > 1)
		TEXT_APPEND(title.s, ", %" PRIu64 " lanes", json_count_at(result, "lanes"));
	if (json_at(result, "source"))
		TEXT_APPEND(title.s, " (%s)", json_text_at(result, "source"));
	return title;
}

struct title result_title(const json_t *result)
{
	struct title title = { "" };

	TEXT_APPEND(title.s, "%s", json_text_at(result, "test"));
	if (json_at(result, "size"))
		TEXT_APPEND(title.s, " of %s", size_text(json_count_at(result, "size")).s);
	TEXT_APPEND(title.s, ": %s", result_path_title(result).s);
	return title;
}

struct score summary_score(const json_t *document)
{
	const json_t *results = json_at(document, "results"), *result;
	struct score score = { 0 };
	size_t i;

	json_array_foreach(results, i, result) {
		if (result_is_excused(result))
			continue;
		score.passed += checks_count(result, "pass");
		score.missed += checks_count(result, "fail");
		score.unjudged += checks_count(result, "unmeasured");
		score.on_one_host += result_is_whole(result) && json_flag_at(result, "same_host");
		if (result_is_whole(result))
			score.whole++;
		else if (json_count_at(result, "corrupt"))
			score.corrupt++;
		else
			score.broken++;
	}
	return score;
}

bool summary_is_judged(const json_t *document)
{
	struct score score = summary_score(document);

	return json_at(document, "acceptance") || json_at(document, "baseline") || score.passed ||
	       score.missed || score.unjudged;
}

struct title summary_text(const json_t *document)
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
	if (json_at(document, "reason"))
		TEXT_APPEND(text.s, "; %s", json_text_at(document, "reason"));
	return text;
}

static void note_each(json_t *document, const char *path, const char *lead)
{
	const json_t *items = json_at(document, path);
	size_t count = json_array_size(items);

	for (size_t i = 0; i < MIN(count, LISTED_MAX); i++)
		if (json_is_string(json_array_get(items, i)))
			json_append_at(document, "notes",
				       json_sprintf("%s: %s", lead,
						    json_string_value(json_array_get(items, i))));
	if (count > LISTED_MAX)
		json_append_at(document, "notes",
			       json_sprintf("%s: %zu more, which the JSON lists", lead,
					    count - LISTED_MAX));
}

void summary_put_notes(json_t *document)
{
	struct score score = summary_score(document);

	json_object_del(document, "notes");
	if (score.on_one_host)
		json_append_at(
			document, "notes",
			json_sprintf("both ends %swere on one host, so no cable was tested%s",
				     score.on_one_host < score.whole ? "of some tests " : "",
				     score.on_one_host < score.whole ? " by those" : ""));
	note_each(document, "baseline.changes", "changed since the baseline");
	note_each(document, "baseline.missing", "in the baseline, but missing here");
	note_each(document, "baseline.added", "missing from the baseline, so not compared");
}
