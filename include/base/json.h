/* Reading and writing JSON fields without a check at every step. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "base/list.h"

/* `path` is keys joined by dots. What is missing, or of another type, reads as NULL, "" or 0. */
json_t *json_at(const json_t *object, const char *path);
const char *json_text_at(const json_t *object, const char *path);
double json_number_at(const json_t *object, const char *path);
uint64_t json_count_at(const json_t *object, const char *path);
bool json_flag_at(const json_t *object, const char *path);

/* A string that holds any bytes safely: see text_escape. */
json_t *json_safe_string(const char *text);

/* Escape every string within, in place, and drop each member whose key would need it. */
void json_make_safe(json_t *json);

/* An empty text is left out, as are a number that is not finite and a flag that is false. */
void json_put_text(json_t *object, const char *key, const char *text);
void json_put_number(json_t *object, const char *key, double value);
void json_put_count(json_t *object, const char *key, uint64_t value);
void json_put_flag(json_t *object, const char *key, bool value);

/* Append to the array under `key`, which this creates if need be. Takes over `value`. */
void json_append_at(json_t *object, const char *key, json_t *value);

/* Bytes travel as hexadecimal. Reading fails if they are malformed or exceed `*length`. */
json_t *json_hex(const void *bytes, size_t length);
bool json_read_hex(const json_t *hex, void *bytes, size_t *length);

/* A whole number from 0 up, also one that a tool has rewritten as 8.0. */
bool json_is_whole(const json_t *json);

/* NULL for a value that is ABSENT. */
json_t *json_whole(double value);

/* Add each item of an array. One that is not text counts as empty. */
void json_read_strings(const json_t *array, struct strings *strings);
