#include "result/document.h"

#include <string.h>

#include "base/system.h"

void document_init(struct document *document, char *const *argv)
{
	record_init(&document_record, document);
	document->format = RESULT_FORMAT;
	string_set(&document->origin.version, PACKAGE_VERSION);
	string_set(&document->origin.started, system_time_text().s);
	for (; *argv; argv++)
		strings_add(&document->origin.command, "%s", *argv);
}

void document_clear(struct document *document)
{
	record_clear(&document_record, document);
}

static bool has_result_that_counts(const struct document *document)
{
	/* From the end, which keeps the adding of many results linear. */
	for (size_t i = document->results.count; i--;)
		if (!result_is_excused(&document->results.each[i]))
			return true;
	return false;
}

static void withhold_pass(struct document *document)
{
	if (document->origin.verdict == VERDICT_PASS)
		document->origin.verdict = VERDICT_INCOMPLETE;
}

/* A failure is certain, whatever else could not be measured. */
static void update_verdict(struct document *document, enum result_status status)
{
	if (status == RESULT_FAILED)
		document->origin.verdict = VERDICT_FAIL;
	else if (status != RESULT_OK)
		withhold_pass(document);
	else if (!has_result_that_counts(document) && !*document->origin.reason)
		document->origin.verdict = VERDICT_PASS;
}

struct result *document_add(struct document *document, const struct result *result)
{
	if (!result_is_excused(result))
		update_verdict(document, result->status);
	return results_add(&document->results, result);
}

void document_judge_again(struct document *document)
{
	struct results results = document->results;

	document->results = (struct results){ 0 };
	document->origin.verdict = VERDICT_INCOMPLETE;
	list_for_each(result, results)
		document_add(document, result);
	results_free(&results);
}

void document_fall_short(struct document *document, const char *reason)
{
	if (!*document->origin.reason)
		string_set(&document->origin.reason, reason);
	withhold_pass(document);
}

int document_exit_status(const struct document *document)
{
	bool fell_short = *document->origin.reason || !has_result_that_counts(document);
	int status = fell_short ? STATUS_ERROR : STATUS_OK;

	list_for_each(result, document->results)
		if (!result_is_excused(result))
			status = status_worse(status, result_exit_status(result));
	return status;
}

void document_overlay(struct document *document, const struct document *saved, const char *name)
{
	struct origin *source =
		record_copy(&origin_record, LIST_ADD(document->sources), &saved->origin);

	string_set(&source->name, name);

	/* The overlay is as old as its oldest part, which is what a monitor must see. */
	if (document->sources.count == 1 || strcmp(source->started, document->origin.started) < 0)
		string_set(&document->origin.started, source->started);
	list_for_each(result, saved->results) {
		struct result *added = document_add(document, result);

		if (!*added->source)
			string_set(&added->source, name);
	}
	list_for_each(event, saved->events)
		record_copy(&event_record, LIST_ADD(document->events), event);
	if (*source->reason || !has_result_that_counts(saved))
		document_fall_short(document, text_format("%s is incomplete", name).s);
}
