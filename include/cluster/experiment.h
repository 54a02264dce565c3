/* Running flows. Every flow of a cluster run goes through here, and so into the judge's log. */
#pragma once

#include "cluster/run.h"

/* What only the planned experiments need. */
struct staging {
	const struct spec *spec; /* in place of the test's, or NULL */

	/* These may be NULL. See struct step. */
	void (*meanwhile)(void *context);
	void *context;

	/* What it gave. The caller frees the results, of which there is one for each flow. */
	struct results results;
	double total; /* the median of the repeats' sums, or ABSENT if a flow failed */
};

/* `staging` may be NULL. Gives -1 once the run is being cut short. */
int experiment_run(struct cluster_run *run, const struct experiment *experiment,
		   struct staging *staging);

/* Run a planned step of a joint test, in the turns that the judge finds its rails to need. */
int experiment_run_joint(struct cluster_run *run, const struct experiment *experiment,
			 const uint32_t *doubtful);

/* Let the judge run the experiments that it wants of a test. After a signal it only looks. */
void experiment_inquire(struct cluster_run *run, size_t test);
