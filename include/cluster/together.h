/* Running the streams with which the judge tests for contention. */
#pragma once

#include "cluster/run.h"

/* One test case's streams, all at once. Gives -1 once the run is being cut short. */
int together_run(struct cluster_run *run, const struct rail *rail, size_t case_index,
		 struct stream *streams, size_t count);
