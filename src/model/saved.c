#include "model/saved.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "model/checks.h"
#include "model/result.h"
#include "model/unicode.h"

enum type { TEXT, COUNT, NUMBER, FLAG, OBJECT, TEXTS, OBJECTS };

struct field {
	const char *key;
	enum type type;
	bool is_required;
	const char *const *words;  /* all that a text may be */
	const struct field *inner; /* of an object, or of each one */
};

static const char *const type_names[] = {
	"text",	     "a whole number",	"a number from 0 up", "a boolean",
	"an object", "a list of texts", "a list of objects"
};
static const char *const verdicts[] = { "pass", "fail", "incomplete", NULL };
static const char *const statuses[] = {
	"ok", "failed", "error", "unsupported", "interrupted", NULL
};
static const char *const check_verdicts[] = { "pass", "fail", "unmeasured", NULL };

/* Only what a verdict or a figure rests on. Anything else reads as absent if it is malformed. */
static const struct field latency_fields[] = {
	{ "min", NUMBER, .is_required = true },
	{ "mean", NUMBER, .is_required = true },
	{ "p50", NUMBER, .is_required = true },
	{ "p99", NUMBER, .is_required = true },
	{ "p99_9", NUMBER, .is_required = true },
	{ "max", NUMBER, .is_required = true },
	{ 0 },
};

static const struct field check_fields[] = {
	{ "name", TEXT, .is_required = true },
	{ "verdict", TEXT, true, .words = check_verdicts },
	{ "limit", NUMBER, .is_required = true },
	{ "measured", .type = NUMBER },
	{ "baseline", .type = NUMBER },
	{ 0 },
};

static const struct field device_fields[] = {
	{ "bytes_per_s", .type = NUMBER },
	{ "latency_us", OBJECT, .inner = latency_fields },
	{ 0 },
};

static const struct field result_fields[] = {
	{ "test", TEXT, true, .words = test_names },
	{ "op", TEXT, .is_required = true },
	{ "status", TEXT, true, .words = statuses },
	{ "section", .type = TEXT },
	{ "provider", .type = TEXT },
	{ "fabric", .type = TEXT },
	{ "endpoint", .type = TEXT },
	{ "reason", .type = TEXT },
	{ "size", .type = COUNT },
	{ "lanes", .type = COUNT },
	{ "iterations", .type = COUNT },
	{ "lost", .type = COUNT },
	{ "corrupt", .type = COUNT },
	{ "seconds", .type = NUMBER },
	{ "bytes_per_s", .type = NUMBER },
	{ "messages_per_s", .type = NUMBER },
	{ "same_host", .type = FLAG },
	{ "client", .type = OBJECT },
	{ "server", .type = OBJECT },
	{ "warnings", .type = TEXTS },
	{ "latency_us", OBJECT, .inner = latency_fields },
	{ "devices", OBJECTS, .inner = device_fields },
	{ "checks", OBJECTS, .inner = check_fields },
	{ 0 },
};

static const struct field document_fields[] = {
	{ "version", TEXT, .is_required = true },
	{ "command", TEXTS, .is_required = true },
	{ "started", TEXT, .is_required = true },
	{ "verdict", TEXT, true, .words = verdicts },
	{ "results", OBJECTS, true, .inner = result_fields },
	{ "comparison", .type = OBJECTS },
	{ 0 },
};

static bool is_list_of(const json_t *list, json_type type)
{
	for (size_t i = 0; i < json_array_size(list); i++)
		if (json_typeof(json_array_get(list, i)) != type)
			return false;
	return json_is_array(list);
}

static bool has_type(const json_t *value, enum type type)
{
	switch (type) {
	case TEXT:
		return json_is_string(value);
	case COUNT:
		return json_is_integer(value) && json_integer_value(value) >= 0;
	case NUMBER:
		return json_is_number(value) && json_number_value(value) >= 0;
	case FLAG:
		return json_is_boolean(value);
	case OBJECT:
		return json_is_object(value);
	default:
		return is_list_of(value, type == TEXTS ? JSON_STRING : JSON_OBJECT);
	}
}

static bool is_one_of(const char *const *words, const char *text)
{
	int index = text_index(words, text);

	return index >= 0 && !strcmp(words[index], text);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables above */
static int check_fields_of(const json_t *object, const struct field *fields, struct error *err)
{
	for (const struct field *field = fields; field && field->key; field++) {
		const json_t *value = json_object_get(object, field->key);

		if (!value && field->is_required)
			return error_usage(err, "%s is missing", field->key);
		if (!value)
			continue;
		if (!has_type(value, field->type))
			return error_usage(err, "%s is not %s", field->key,
					   type_names[field->type]);
		if (field->words && !is_one_of(field->words, json_string_value(value)))
			return error_usage(err, "%s cannot be '%.40s'", field->key,
					   json_string_value(value));
		if (field->type == OBJECT && check_fields_of(value, field->inner, err)) {
			error_prefix(err, "%s.", field->key);
			return -1;
		}
		for (size_t i = 0; field->inner && i < json_array_size(value); i++) {
			if (check_fields_of(json_array_get(value, i), field->inner, err)) {
				error_prefix(err, "%s[%zu].", field->key, i);
				return -1;
			}
		}
	}
	return 0;
}

static int check_sense(const json_t *document, struct error *err)
{
	const json_t *results = json_at(document, "results"), *result;
	size_t i;

	json_array_foreach(results, i, result) {
		const char *figure = headline_of(result).key;

		/* A front end's server counts round trips, but may not time them. */
		if (result_is_whole(result) && !json_at(result, figure) &&
		    !json_at(result, "iterations"))
			return error_usage(err, "results[%zu].%s is missing", i, figure);
		if (!result_exit_status(result) &&
		    checks_count(result, "pass") < json_array_size(json_at(result, "checks")))
			return error_usage(err, "results[%zu] is ok, yet misses a check", i);
	}
	if (!strcmp(json_text_at(document, "verdict"), "pass") && document_exit_status(document))
		return error_usage(err, "its verdict is a pass, and its results are not");
	return 0;
}

static int check_document(const json_t *document, const char *path, struct error *err)
{
	uint64_t format = json_count_at(document, "format");

	if (!format)
		return error_usage(
			err, "%s is not a result file of fabperf: it has no format number", path);
	if (format > RESULT_FORMAT)
		return error_usage(
			err,
			"%s has the newer format %llu, and this fabperf reads format %d; "
			"upgrade it",
			path, (unsigned long long)format, RESULT_FORMAT);
	if (!check_fields_of(document, document_fields, err) && !check_sense(document, err))
		return 0;
	error_prefix(err, "%s is damaged: ", path);
	return -1;
}

/* A file that has been through Windows starts with a byte-order mark, and may be UTF-16. */
static json_t *load_marked(FILE *file, json_error_t *fault)
{
	char *bytes = NULL, chunk[BUFSIZ];
	size_t length = 0, got;
	FILE *copy = open_memstream(&bytes, &length);
	struct error ignored;

	while (copy && (got = fread(chunk, 1, sizeof(chunk), file)))
		fwrite(chunk, 1, got, copy);

	char *text = copy && !fclose(copy) ? unicode_decode(bytes, length, &ignored) : NULL;
	json_t *document = json_loads(text ? text : "", JSON_REJECT_DUPLICATES, fault);

	free(text);
	free(bytes);
	return document;
}

json_t *saved_parse(FILE *file, const char *path, struct error *err)
{
	int first = ungetc(fgetc(file), file);
	json_error_t fault;
	json_t *document = first == 0xef || first >= 0xfe
				   ? load_marked(file, &fault)
				   : json_loadf(file, JSON_REJECT_DUPLICATES, &fault);

	if (ferror(file))
		error_describe(err, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
	else if (first == EOF)
		error_describe(err, STATUS_USAGE, "%s is empty", path);
	else if (!document)
		error_describe(err, STATUS_USAGE, "%s is damaged, or is not JSON: line %d: %s",
			       path, fault.line, fault.text);
	else if (!check_document(document, path, err)) {
		json_make_safe(document);
		return document;
	}
	json_decref(document);
	return NULL;
}

json_t *saved_read(const char *path, struct error *err)
{
	FILE *file = fopen(path, "re");

	if (!file) {
		error_describe(err, STATUS_USAGE, "cannot read %s: %s", path, strerror(errno));
		return NULL;
	}
	json_t *document = saved_parse(file, path, err);

	fclose(file);
	return document;
}

void saved_overlay(json_t *overlay, const json_t *saved, const char *name)
{
	static const char *const kept[] = { "version", "command",    "started",
					    "verdict", "acceptance", "reason" };
	json_t *source = json_object(), *result;
	size_t counted = 0, i;

	json_put_text(source, "name", name);
	for (i = 0; i < COUNT_OF(kept); i++)
		json_object_set(source, kept[i], json_at(saved, kept[i]));

	/* The overlay is as old as its oldest part, which is what a monitor must see. */
	if (!json_at(overlay, "sources") ||
	    strcmp(json_text_at(saved, "started"), json_text_at(overlay, "started")) < 0)
		json_object_set(overlay, "started", json_at(saved, "started"));
	json_append_at(overlay, "sources", source);
	json_array_foreach(json_at(saved, "results"), i, result) {
		if (!json_at(result, "source"))
			json_object_set(result, "source", json_at(source, "name"));
		counted += !result_is_excused(result);
		document_add(overlay, result);
	}
	if (json_at(saved, "reason") || !counted)
		document_fall_short(overlay, text_format("%s is incomplete", name).s);
}
