#include "base/json.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static const char HEX_DIGITS[] = "0123456789abcdef";

json_t *json_at(const json_t *object, const char *path)
{
	struct text key;

	for (const char *dot; (dot = strchr(path, '.')); path = dot + 1) {
		text_copy_prefix(key.s, sizeof(key.s), path, (size_t)(dot - path));
		object = json_object_get(object, key.s);
	}
	return json_object_get(object, path);
}

const char *json_text_at(const json_t *object, const char *path)
{
	const char *text = json_string_value(json_at(object, path));

	return text ? text : "";
}

double json_number_at(const json_t *object, const char *path)
{
	return json_number_value(json_at(object, path));
}

uint64_t json_count_at(const json_t *object, const char *path)
{
	json_int_t value = json_integer_value(json_at(object, path));

	return value > 0 ? (uint64_t)value : 0;
}

bool json_flag_at(const json_t *object, const char *path)
{
	const json_t *flag = json_at(object, path);

	return json_is_true(flag);
}

json_t *json_safe_string(const char *text)
{
	const char *safe = string_new(text);
	json_t *string = json_string(safe);

	string_free(safe);
	return string;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth */
void json_make_safe(json_t *json)
{
	const char *key;
	json_t *value;
	void *next;
	size_t i;

	if (json_is_string(json)) {
		value = json_safe_string(json_string_value(json));
		json_string_set(json, value ? json_string_value(value) : "");
		json_decref(value);
	}
	json_array_foreach(json, i, value)
		json_make_safe(value);
	json_object_foreach_safe(json, next, key, value) {
		if (strcmp(key, text_safe(key).s) != 0)
			json_object_del(json, key);
		else
			json_make_safe(value);
	}
}

void json_put_text(json_t *object, const char *key, const char *text)
{
	if (text && *text)
		json_object_set_new(object, key, json_safe_string(text));
}

void json_put_number(json_t *object, const char *key, double value)
{
	if (isfinite(value))
		json_object_set_new(object, key, json_real(value));
}

void json_put_count(json_t *object, const char *key, uint64_t value)
{
	json_object_set_new(object, key, json_integer((json_int_t)MIN(value, INT64_MAX)));
}

void json_put_flag(json_t *object, const char *key, bool value)
{
	if (value)
		json_object_set_new(object, key, json_true());
}

void json_append_at(json_t *object, const char *key, json_t *value)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_array());
	json_array_append_new(json_object_get(object, key), value);
}

json_t *json_hex(const void *bytes, size_t length)
{
	const uint8_t *byte = bytes;
	char *text = malloc(2 * length + 1);

	if (!text)
		return NULL;
	for (size_t i = 0; i < length; i++) {
		text[2 * i] = HEX_DIGITS[byte[i] >> 4];
		text[2 * i + 1] = HEX_DIGITS[byte[i] & 15];
	}
	json_t *hex = json_stringn(text, 2 * length);

	free(text);
	return hex;
}

bool json_read_hex(const json_t *hex, void *bytes, size_t *length)
{
	const char *text = json_string_value(hex);
	size_t digits = json_string_length(hex);

	if (!text || digits % 2 || digits / 2 > *length || strspn(text, HEX_DIGITS) != digits)
		return false;
	*length = digits / 2;
	for (size_t i = 0; i < *length; i++)
		((uint8_t *)bytes)[i] =
			(uint8_t)((strchr(HEX_DIGITS, text[2 * i]) - HEX_DIGITS) << 4 |
				  (strchr(HEX_DIGITS, text[2 * i + 1]) - HEX_DIGITS));
	return true;
}

bool json_is_whole(const json_t *json)
{
	double number = json_number_value(json);

	return json_is_number(json) && number >= 0 && number == floor(number);
}

json_t *json_whole(double value)
{
	return is_known(value) ? json_integer((json_int_t)nearest_count(value)) : NULL;
}

void json_read_strings(const json_t *array, struct strings *strings)
{
	const json_t *item;
	size_t i;

	json_array_foreach(array, i, item)
		strings_add(strings, "%s", json_is_string(item) ? json_string_value(item) : "");
}
