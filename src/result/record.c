/* Making, copying and freeing records. */
// NOLINTBEGIN(misc-no-recursion): as deep as the tables of fields
#include "result/record.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

size_t field_item_size(const struct field *field)
{
	switch (field->type) {
	case FIELD_RECORD:
		return field->record->size;
	case FIELD_TEXT:
		return sizeof(const char *);
	default:
		return sizeof(uint64_t); /* or a double: no list is of the other types */
	}
}

void field_init_item(const struct field *field, void *item)
{
	if (field->type == FIELD_RECORD)
		record_init(field->record, item);
	else if (field->type == FIELD_TEXT)
		*(const char **)item = no_string;
	else if (field->type == FIELD_WORD)
		*(int *)item = field->traits == REQUIRED ? 0 : -1;
	else if (field->type == FIELD_COUNT)
		*(uint64_t *)item = NOT_SET;
	else if (field->type >= FIELD_NUMBER && field->type <= FIELD_WHOLE)
		*(double *)item = ABSENT;
}

void *record_init(const struct record *record, void *value)
{
	memset(value, 0, record->size);
	field_for_each(field, record)
		if (!(field->traits & AS_LIST))
			field_init_item(field, (char *)value + field->offset);
	if (record->init)
		record->init(value);
	return value;
}

static void free_item(const struct field *field, void *item)
{
	if (field->type == FIELD_TEXT)
		string_free(*(const char **)item);
	else if (field->type == FIELD_UNKNOWN)
		json_decref(*(json_t **)item);
	else if (field->type == FIELD_RECORD)
		field_for_each(inner, field->record)
			field_clear(inner, (char *)item + inner->offset);
}

void field_clear(const struct field *field, void *member)
{
	struct any_list list;

	if (!(field->traits & AS_LIST)) {
		free_item(field, member);
		field_init_item(field, member);
		return;
	}
	memcpy(&list, member, sizeof(list));
	for (size_t i = 0; i < list.count; i++)
		free_item(field, list.each + i * field_item_size(field));
	free(list.each);
	memset(member, 0, sizeof(list));
}

void record_clear(const struct record *record, void *value)
{
	field_for_each(field, record)
		field_clear(field, (char *)value + field->offset);
	record_init(record, value);
}

void records_free(const struct record *record, void *list)
{
	field_clear(&(struct field){ .type = FIELD_RECORD, .traits = AS_LIST, .record = record },
		    list);
}

static void detach(const struct field *field, void *member);

/* Give a bytewise copy its own strings and lists. */
static void detach_item(const struct field *field, void *item)
{
	if (field->type == FIELD_TEXT && *(const char **)item != no_string)
		*(const char **)item = string_new(*(const char **)item);
	else if (field->type == FIELD_UNKNOWN)
		json_incref(*(json_t **)item);
	else if (field->type == FIELD_RECORD)
		field_for_each(inner, field->record)
			detach(inner, (char *)item + inner->offset);
}

static void detach(const struct field *field, void *member)
{
	size_t size = field_item_size(field);
	struct any_list list, copy = { 0 };

	if (!(field->traits & AS_LIST)) {
		detach_item(field, member);
		return;
	}
	memcpy(&list, member, sizeof(list));
	if (list.each)
		copy.each = list_make_room(NULL, 0, size);
	for (; list.each && copy.count < list.count; copy.count++) {
		size_t at = copy.count * size;

		copy.each = list_make_room(copy.each, copy.count, size);
		detach_item(field, memcpy(copy.each + at, list.each + at, size));
	}
	memcpy(member, &copy, sizeof(copy));
}

void *record_copy(const struct record *record, void *to, const void *from)
{
	memcpy(to, from, record->size);
	field_for_each(field, record)
		detach(field, (char *)to + field->offset);
	return to;
}
// NOLINTEND(misc-no-recursion)
