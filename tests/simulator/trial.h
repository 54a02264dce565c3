/* A trial: a scenario's commands are run, each before the oracle, in a process of their own. */
#pragma once

#include "oracle.h"

struct trial {
	struct breaches breaches;
	bool has_struck; /* a fault that waited for a request got it */
};

/* The commands' files go into the working directory. */
struct trial trial_run(const char *text);
