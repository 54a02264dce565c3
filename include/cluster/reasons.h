/* Findings in words. */
#pragma once

#include "cluster/run.h"

/* Append what the finding is, and what proves it. `switch_name` is set if it names a switch. */
void reasons_tell(const struct cluster_run *run, const struct finding *finding,
		  const char **switch_name, const char **text);

/* "sending", "receiving" or "both" */
const char *reasons_direction(const struct finding *finding);

/* The time of day at which an observation began. */
struct text reasons_time(const struct cluster_run *run, const struct observation *observation);

/* The commands, one for each end, that measure that figure again. */
void reproduce_add(const struct cluster_run *run, const struct observation *proof,
		   struct fleet_suspect *suspect);
