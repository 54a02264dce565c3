/* A trial: a scenario's commands are run, each before the oracle, in a process of their own. */
#pragma once

#include "oracle.h"

struct trial {
	struct breaches breaches;
	uint64_t struck_at_request; /* the latest that set off a fault, or 0 */
};

/* The commands' files go into the working directory. */
struct trial trial_run(const char *text);
