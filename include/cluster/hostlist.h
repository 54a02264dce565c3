/* Host lists as Slurm writes them: "n[001-004,009],login1". */
#pragma once

#include "model/fleet.h"

enum { HOST_NAME_BYTES = 128 };

/* An array of the names, in the order given and without repeats. */
json_t *hostlist_expand(const char *list, struct error *err);

/* One string, sorted and without repeats, from an array of names. */
json_t *hostlist_compress(const json_t *names);

/* Whether two names are one host's: "n1" is "n1.example.org", but "n1.a" is not "n1.b". */
bool host_is(const char *name, const char *other);
