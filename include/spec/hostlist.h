/* Host lists, as Slurm writes them and more: "n[001-004,009],root@m[2-6/2],[fd00::1]". */
#pragma once

#include "base/list.h"
#include "spec/fleet.h"

#define LOGIN_PUNCTUATION "-_.:%@"

enum { HOST_NAME_BYTES = 128 };

/* Add each host once, in the order given, with any "user@" that it first came with. */
int hostlist_expand(struct strings *names, const char *list, struct error *err);

/* The host's name, without the user, which is only for ssh. */
const char *host_of_login(const char *login);

/* A new string, sorted and without repeats. */
const char *hostlist_compress(const struct strings *names);

/* Whether two names are one host's: "n1" is "n1.example.org", but "n1.a" is not "n1.b". */
bool host_is(const char *name, const char *other);
