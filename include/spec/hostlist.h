/* Host lists as Slurm writes them: "n[001-004,009],login1". */
#pragma once

#include "base/list.h"
#include "spec/fleet.h"

enum { HOST_NAME_BYTES = 128 };

/* Add the names, in the order given and without repeats. */
int hostlist_expand(struct strings *names, const char *list, struct error *err);

/* A new string, sorted and without repeats. */
const char *hostlist_compress(const struct strings *names);

/* Whether two names are one host's: "n1" is "n1.example.org", but "n1.a" is not "n1.b". */
bool host_is(const char *name, const char *other);
