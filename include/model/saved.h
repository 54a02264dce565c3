/* Result files, read back. Nothing in them is trusted. */
#pragma once

#include <stdio.h>

#include "model/json.h"

/* The document, with all its text safe to print. NULL if it is damaged, or of a newer format. */
json_t *saved_read(const char *path, struct error *err);

/* The same for an open file, which `path` only names. */
json_t *saved_parse(FILE *file, const char *path, struct error *err);

/* Add a saved document's results to `overlay`, each with `name` as its "source". */
void saved_overlay(json_t *overlay, const json_t *saved, const char *name);
