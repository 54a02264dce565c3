/* Writing records as JSON, and reading them back. Nothing that is read is trusted. */
// NOLINTBEGIN(misc-no-recursion): as deep as the tables of fields
#include "result/record.h"

#include <string.h>

#include "base/json.h"
#include "base/text.h"

static json_t *unless_empty(json_t *json)
{
	if (json_is_array(json) ? json_array_size(json)
				: !json_is_object(json) || json_object_size(json))
		return json;
	json_decref(json);
	return NULL;
}

/* NULL for what is absent. */
static json_t *item_to_json(const struct field *field, const void *item)
{
	switch (field->type) {
	case FIELD_TEXT:
		return *(const char *const *)item == no_string
			       ? NULL
			       : json_string(*(const char *const *)item);
	case FIELD_WORD:
		return *(const int *)item < 0 ? NULL
					      : json_string(field->words[*(const int *)item]);
	case FIELD_WHOLE:
		return json_whole(*(const double *)item);
	case FIELD_COUNT:
		return *(const uint64_t *)item == NOT_SET
			       ? NULL
			       : json_integer((json_int_t)MIN(*(const uint64_t *)item, INT64_MAX));
	case FIELD_FLAG:
		return *(const bool *)item ? json_true() : NULL;
	case FIELD_ANSWER:
		return *(const enum answer *)item ? json_boolean(*(const enum answer *)item == YES)
						  : NULL;
	case FIELD_RECORD:
		return record_to_json(field->record, item);
	case FIELD_UNKNOWN:
		return json_incref(*(json_t *const *)item);
	default:
		return json_real(*(const double *)item); /* which refuses what is not finite */
	}
}

static json_t *list_to_json(const struct field *field, const void *member)
{
	bool is_map = (field->traits & AS_MAP) == AS_MAP;
	struct any_list list;

	memcpy(&list, member, sizeof(list));
	if (!list.each && (field->traits & REQUIRED) != REQUIRED)
		return NULL;
	json_t *json = is_map ? json_object() : json_array();

	for (size_t i = 0; list.each && i < list.count; i++) {
		const char *item = list.each + i * field_item_size(field);
		const struct field *value = is_map ? &field->record->fields[1] : field;
		json_t *written = item_to_json(value, item + (is_map ? value->offset : 0));

		if (is_map)
			json_object_set_new(json, *(const char *const *)item, written);
		else
			json_array_append_new(json, written ? written : json_null());
	}
	return json;
}

/* NULL for what is absent. */
static json_t *member_to_json(const struct field *field, const void *value)
{
	const char *member = (const char *)value + field->offset;

	return field->traits & AS_LIST ? list_to_json(field, member)
				       : unless_empty(item_to_json(field, member));
}

/* What is absent is null, or is left off at the end. */
static json_t *row_to_json(const struct record *record, const void *value)
{
	json_t *row = json_array();

	field_for_each(field, record) {
		json_t *written = member_to_json(field, value);

		while (written && json_array_size(row) < (size_t)(field - record->fields))
			json_array_append(row, json_null());
		json_array_append_new(row, written);
	}
	return row;
}

json_t *record_to_json(const struct record *record, const void *value)
{
	if (record->to_json)
		return record->to_json(value);
	if (record->is_row)
		return row_to_json(record, value);
	json_t *json = json_object();

	field_for_each(field, record) {
		json_t *written = member_to_json(field, value);

		if (field->key && field->type != FIELD_UNKNOWN)
			json_object_set(json, field->key, written);
		else
			json_object_update_missing(json, written);
		json_decref(written);
	}
	return json;
}

/* An error's text goes on from the name of what is wrong, which the callers put in front. */
static int is_not(const char *what, struct error *err)
{
	return error_usage(err, " is not %s", what);
}

static int word_from_json(const struct field *field, int *word, const char *text, struct error *err)
{
	int index = text_index(field->words, text);

	if (index < 0 || strcmp(field->words[index], text) != 0)
		return error_usage(err, " cannot be '%s'", text_shortened(text, 40).s);
	*word = index;
	return 0;
}

static int number_from_json(const struct field *field, void *item, const json_t *json,
			    struct error *err)
{
	double number = json_number_value(json);

	if (field->type == FIELD_WHOLE || field->type == FIELD_COUNT) {
		if (!json_is_whole(json))
			return is_not("a whole number", err);
	} else if (!json_is_number(json) || (number < 0 && field->type != FIELD_SIGNED)) {
		return is_not("a number from 0 up", err);
	}
	if (field->type != FIELD_COUNT)
		*(double *)item = number;
	else
		*(uint64_t *)item = json_is_integer(json) ? (uint64_t)json_integer_value(json)
							  : nearest_count(number);
	return 0;
}

static int take_members(const struct record *record, void *value, json_t *members,
			struct error *err);

static int take_member(const struct field *field, void *member, const json_t *json,
		       struct error *err);

static int row_from_json(const struct record *record, void *value, const json_t *row,
			 struct error *err)
{
	field_for_each(field, record) {
		const json_t *json = json_array_get(row, (size_t)(field - record->fields));

		if (field->type != FIELD_UNKNOWN &&
		    take_member(field, (char *)value + field->offset,
				json_is_null(json) ? NULL : json, err) < 0)
			return -1;
	}
	return json_is_array(row) ? 0 : is_not("a list", err);
}

static int nested_from_json(const struct record *record, void *value, const json_t *json,
			    struct error *err)
{
	if (record->is_row)
		return row_from_json(record, value, json, err);
	if (!record->from_json && !json_is_object(json))
		return is_not("an object", err);
	json_t *members = json_copy((json_t *)json);
	int rc = take_members(record, value, members, err);

	json_decref(members);
	return rc;
}

static int item_from_json(const struct field *field, void *item, const json_t *json,
			  struct error *err)
{
	if (field->type == FIELD_RECORD)
		return nested_from_json(field->record, item, json, err);
	if (field->type >= FIELD_NUMBER && field->type <= FIELD_COUNT)
		return number_from_json(field, item, json, err);
	if (field->type <= FIELD_WORD ? !json_is_string(json) : !json_is_boolean(json))
		return is_not(field->type <= FIELD_WORD ? "text" : "a boolean", err);
	if (field->type == FIELD_WORD)
		return word_from_json(field, item, json_string_value(json), err);
	if (field->type == FIELD_TEXT)
		*(const char **)item = string_new(json_string_value(json));
	else if (field->type == FIELD_FLAG)
		*(bool *)item = json_is_true(json);
	else
		*(enum answer *)item = answer_of(json_is_true(json));
	return 0;
}

static char *add_item(const struct field *field, struct any_list *list)
{
	size_t size = field_item_size(field);

	list->each = list_make_room(list->each, list->count, size);
	field_init_item(field, list->each + list->count * size);
	return list->each + list->count++ * size;
}

static int map_from_json(const struct field *field, struct any_list *list, const json_t *json,
			 struct error *err)
{
	const struct field *value = &field->record->fields[1];
	const char *name;
	json_t *each;

	json_object_foreach((json_t *)json, name, each) {
		char *item = add_item(field, list);

		*(const char **)item = string_new(name);
		if (item_from_json(value, item + value->offset, each, err))
			return -1;
	}
	return json_is_object(json) ? 0 : is_not("an object", err);
}

static int list_from_json(const struct field *field, struct any_list *list, const json_t *json,
			  struct error *err)
{
	const json_t *each;
	size_t i;

	json_array_foreach(json, i, each) {
		char *item = add_item(field, list);

		if (field->type == FIELD_NUMBER && json_is_null(each))
			continue;
		if (item_from_json(field, item, each, err)) {
			error_prefix(err, "[%zu]", i);
			return -1;
		}
	}
	return json_is_array(json) ? 0 : is_not("a list", err);
}

static int member_from_json(const struct field *field, void *member, const json_t *json,
			    struct error *err)
{
	if (!(field->traits & AS_LIST))
		return item_from_json(field, member, json, err);
	struct any_list list = { list_make_room(NULL, 0, field_item_size(field)), 0 };
	int rc = (field->traits & AS_MAP) == AS_MAP ? map_from_json(field, &list, json, err)
						    : list_from_json(field, &list, json, err);

	memcpy(member, &list, sizeof(list));
	return rc;
}

/* What the struct cannot tell from "absent" stays among the unknown members, and so is kept. */
static bool is_representable(const struct field *field, const json_t *json)
{
	if (field->type == FIELD_FLAG)
		return json_is_true(json);
	return field->traits & AS_LIST || !json_is_object(json) || json_object_size(json);
}

/* Gives 1 if the member now holds all that `json` has. `json` is NULL if it is missing. */
static int take_member(const struct field *field, void *member, const json_t *json,
		       struct error *err)
{
	if (!json)
		return (field->traits & REQUIRED) == REQUIRED ? error_usage(err, " is missing") : 0;
	if (member_from_json(field, member, json, err)) {
		field_clear(field, member);
		return field->traits & CHECKED ? -1 : 0;
	}
	return is_representable(field, json);
}

/* Removes from `members` those that it has read. */
static int take_members(const struct record *record, void *value, json_t *members,
			struct error *err)
{
	if (record->from_json)
		return record->from_json(value, members, err);
	field_for_each(field, record) {
		void *member = (char *)value + field->offset;

		if (field->type == FIELD_UNKNOWN) {
			*(json_t **)member = unless_empty(json_incref(members));
		} else if (!field->key) {
			if (take_members(field->record, member, members, err))
				return -1;
		} else {
			int rc = take_member(field, member, json_object_get(members, field->key),
					     err);

			if (rc < 0) {
				error_prefix(err, ".%s", field->key);
				return -1;
			}
			if (rc)
				json_object_del(members, field->key);
		}
	}
	return 0;
}

int record_from_json(const struct record *record, void *value, const json_t *json,
		     struct error *err)
{
	if (!nested_from_json(record, value, json, err))
		return 0;
	return error_usage(err, "%s%s", *err->text == '.' ? "" : "it",
			   err->text + (*err->text == '.'));
}
// NOLINTEND(misc-no-recursion)
