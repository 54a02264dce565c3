/*
 * The list of known failures. A line is a kind of breach and then cases that show it: seeds, or
 * the names of scenario files. A case must break just the rules that it is listed for.
 */
#pragma once

#include "base/set.h"
#include "oracle.h"

/* Each entry of the set is a case, whose value has a bit for each of its breaches. */
int known_read(struct set *known, const char *path, struct error *err);
int known_write(const struct set *known, const char *path, struct error *err);
