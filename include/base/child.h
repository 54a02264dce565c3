/* Child processes that never outlive their parent, and are never waited for without a bound. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

struct child {
	pid_t pid; /* 0 in the child itself */
	int fd;	   /* this side of a socket pair */
};

/*
 * Fork. The child gets `death_signal`, unless that is 0, when its parent dies. It keeps only the
 * standard streams, its side of the pair, and `keep` (or -1).
 */
int child_start(struct child *child, int death_signal, int keep, struct error *err);

/* Give it `patience_ns` to exit, then kill it. Gives its wait status. The caller closes `fd`. */
int child_end(pid_t pid, uint64_t patience_ns);

/* Whether a signal has stopped it. */
bool child_is_frozen(pid_t pid);
