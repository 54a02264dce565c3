/* What the results of an experiment tell the judge's log, the ports and the cycle's summaries. */
#pragma once

#include "cluster/run.h"

/* An experiment while it runs. */
struct runner {
	struct cluster_run *run;
	const struct experiment *experiment;
	struct test_case *test;
	struct counts rails;
	struct counts members; /* of a joint test, or none */
	struct spec spec;
	LIST(struct variant {
		uint32_t parts;
		struct spec *spec;
	})
	variants;		 /* of the spec, each on some of the members' rails */
	struct results *repeats; /* for each flow */
	size_t *flow_of;	 /* for each test of the step in progress */
	double from_s, to_s;
	bool has_lost_pattern;
};

/* There is a result for each flow. This also clears the experiment's parts that broke off. */
void outcomes_enter(struct runner *runner, struct results *results);
