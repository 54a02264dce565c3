/*
 * A record is a struct with a table of its fields. That one table lets it be cleared, copied,
 * written as JSON and read back, so no other code names a key.
 */
#pragma once

#include "base/error.h"
#include "base/list.h"

struct json_t;

enum answer { UNKNOWN, NO, YES };

static inline enum answer answer_of(bool is_so)
{
	return is_so ? YES : NO;
}

/* Each type has one value that stands for "absent", and that is not written. */
enum field_type {
	FIELD_TEXT,    /* a string; no_string */
	FIELD_WORD,    /* an enum that indexes `words`; -1 */
	FIELD_NUMBER,  /* a double from 0 up; ABSENT */
	FIELD_SIGNED,  /* the same, of either sign */
	FIELD_WHOLE,   /* the same as a number, written without a fraction */
	FIELD_COUNT,   /* a uint64_t; NOT_SET */
	FIELD_FLAG,    /* a bool; false */
	FIELD_ANSWER,  /* an enum answer; UNKNOWN */
	FIELD_RECORD,  /* a `record`; one with nothing in it */
	FIELD_UNKNOWN, /* the members of a file that no other field took, kept for writing back */
};

enum {
	AS_LIST = 1 << 0,	     /* a LIST of the type; absent until it is opened */
	AS_MAP = 1 << 1 | AS_LIST,   /* of records that are a name and a value, as one object */
	CHECKED = 1 << 2,	     /* a malformed one is an error; others just read as absent */
	REQUIRED = 1 << 3 | CHECKED, /* and so is one that is missing */
};

struct field {
	const char *key; /* NULL for a record whose members stand among its parent's */
	size_t offset;
	enum field_type type;
	unsigned traits;
	const char *const *words;
	const struct record *record;
};

struct record {
	size_t size, count;
	const struct field *fields;
	bool is_row; /* it is an array of its fields' values, which is much quicker to read */

	/* These may be NULL. They are for what a table of fields cannot describe. */
	void (*init)(void *value);
	struct json_t *(*to_json)(const void *value);
	int (*from_json)(void *value, struct json_t *json, struct error *err);
};

/* Rows of a table. The key is the member's name, and a member of another type does not compile. */
#define FIELD(owner, member, c_type, ...)                                                          \
	{                                                                                          \
		.key = #member,                                                                    \
		.offset = _Generic(((struct owner *)0)->member, typeof(c_type)                     \
				   : offsetof(struct owner, member)),                              \
		__VA_ARGS__                                                                        \
	}
#define TEXT(owner, member, ...) FIELD(owner, member, const char *, FIELD_TEXT, __VA_ARGS__)
#define NUMBER(owner, member, ...) FIELD(owner, member, double, FIELD_NUMBER, __VA_ARGS__)
#define WHOLE(owner, member, ...) FIELD(owner, member, double, FIELD_WHOLE, __VA_ARGS__)
#define COUNT(owner, member, ...) FIELD(owner, member, uint64_t, FIELD_COUNT, __VA_ARGS__)
#define FLAG(owner, member, ...) FIELD(owner, member, bool, FIELD_FLAG, __VA_ARGS__)
#define ANSWER(owner, member, ...) FIELD(owner, member, enum answer, FIELD_ANSWER, __VA_ARGS__)
#define WORD(owner, member, type, names, more) FIELD(owner, member, type, FIELD_WORD, more, names)
#define TEXTS(owner, member, more)                                                                 \
	FIELD(owner, member, struct strings, FIELD_TEXT, AS_LIST | (more))
#define COUNTS(owner, member) FIELD(owner, member, struct counts, FIELD_COUNT, AS_LIST)
#define NESTED(owner, member, name, more)                                                          \
	FIELD(owner, member, struct name, FIELD_RECORD, more, .record = &name##_record)
#define NESTED_AS(text, owner, member, name, more)                                                 \
	{                                                                                          \
		text, offsetof(struct owner, member), FIELD_RECORD, more, .record = &name##_record \
	}
#define RECORDS(owner, member, name, more) NESTED_AS(#member, owner, member, name, AS_LIST | (more))
#define UNKNOWN_MEMBERS(owner) FIELD(owner, unknown, struct json_t *, FIELD_UNKNOWN)

#define RECORD_OF(name)                                                                            \
	{                                                                                          \
		sizeof(struct name), COUNT_OF(name##_fields), .fields = name##_fields              \
	}

/* The same struct, for the control channel. */
#define ROW_OF(name)                                                                               \
	{                                                                                          \
		sizeof(struct name), COUNT_OF(name##_fields), name##_fields, .is_row = true        \
	}

struct counts {
	uint64_t *each;
	size_t count;
};

/* Make every field absent. Gives `value`. */
void *record_init(const struct record *record, void *value);

/* Free what it owns, and make every field absent. */
void record_clear(const struct record *record, void *value);

/* `to` must own nothing. Gives it. */
void *record_copy(const struct record *record, void *to, const void *from);

#define RECORD_ADD(list, name) ((struct name *)record_init(&name##_record, LIST_ADD(list)))

/* Free a LIST of such records, and leave it empty. */
void records_free(const struct record *record, void *list);

struct json_t *record_to_json(const struct record *record, const void *value);

/* `value` must have been through record_init, and needs clearing even after a failure. */
int record_from_json(const struct record *record, void *value, const struct json_t *json,
		     struct error *err);

#define field_for_each(each, record)                                                               \
	for (const struct field *(each) = (record)->fields;                                        \
	     (each) && (each) < (record)->fields + (record)->count; (each)++)

/* Any LIST, for the code that walks the tables. */
struct any_list {
	char *each;
	size_t count;
};

size_t field_item_size(const struct field *field);

/* One value of the field's type: the member itself, or an item of its list. */
void field_init_item(const struct field *field, void *item);
void field_clear(const struct field *field, void *member);
