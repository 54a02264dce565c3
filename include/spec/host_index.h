/* Finding a host among many, by any name that host_is would take for it. */
#pragma once

#include "base/set.h"

/* A host keeps the first value that it is given. */
void host_index_add(struct set *index, const char *host, size_t value);

/* NOT_SET if it is not there, or if a name without a domain could be several hosts. */
size_t host_index_find(const struct set *index, const char *host);
