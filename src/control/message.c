/* Control messages, and the distrust with which they are read. */
#include "control/channel.h"

#include <string.h>

#include "base/text.h"

static bool nests_too_deep(const char *bytes, size_t length)
{
	bool in_string = false;
	long depth = 0;

	for (size_t i = 0; i < length && depth <= MESSAGE_NESTING_MAX; i++) {
		if (in_string && bytes[i] == '\\')
			i++;
		else if (bytes[i] == '"')
			in_string = !in_string;
		else if (!in_string)
			depth += (bytes[i] == '{' || bytes[i] == '[') -
				 (bytes[i] == '}' || bytes[i] == ']');
	}
	return depth > MESSAGE_NESTING_MAX;
}

/* With nothing but printable ASCII and no escapes, no string in it can be unsafe. */
static bool is_plain(const char *bytes, size_t length)
{
	for (size_t i = 0; i < length; i++)
		if (bytes[i] < ' ' || bytes[i] > '~' || bytes[i] == '\\')
			return false;
	return true;
}

json_t *message_parse(const char *bytes, size_t length, struct error *err)
{
	if (nests_too_deep(bytes, length)) {
		error_describe(err, STATUS_ERROR,
			       "sent a control message nested deeper than the limit of %d",
			       MESSAGE_NESTING_MAX);
		return NULL;
	}
	json_t *message = json_loadb(bytes, length, JSON_REJECT_DUPLICATES, NULL);

	if (*json_text_at(message, "type")) {
		if (!is_plain(bytes, length))
			json_make_safe(message);
		return message;
	}
	json_decref(message);
	error_describe(err, STATUS_ERROR, "does not speak fabperf's protocol");
	return NULL;
}

json_t *message_new(const char *type)
{
	return json_pack("{ss}", "type", type);
}

bool message_is(const json_t *message, const char *type)
{
	return !strcmp(json_text_at(message, "type"), type);
}

json_t *message_from_error(const struct error *err)
{
	json_t *message = message_new("error");

	json_put_count(message, "status", (uint64_t)err->status);
	json_put_text(message, "reason", err->text);
	if (err->code || *err->option) {
		json_put_count(message, "code", err->code);
		json_put_text(message, "option", err->option);
		json_put_text(message, "cause", err->cause);
	}
	return message;
}

/* A cause is worded for this end's command line. An error with no cause is shown as sent. */
void message_to_error(const json_t *message, struct error *err)
{
	uint64_t status = json_count_at(message, "status"), code = json_count_at(message, "code");
	bool is_known =
		status == STATUS_CORRUPT || status == STATUS_UNSUPPORTED || status == STATUS_USAGE;
	const char *reason = json_text_at(message, "reason"),
		   *cause = json_text_at(message, "cause");

	error_describe(err, is_known ? (int)status : STATUS_ERROR, "%s",
		       *reason ? reason : "it gave no reason");
	if (*cause && code < ERROR_CODES)
		error_make(err, err->status, (enum error_code)code, json_text_at(message, "option"),
			   "%s", cause);
}
