/* Testing every node of a job: all that the cluster command needs. */
#pragma once

#include "judge/standards.h"
#include "plan/pairs_file.h"
#include "plan/topology.h"
#include "result/document.h"
#include "spec/acceptance.h"

struct coordinator;

/* Whoever shows the run. Only rank 0 calls these. */
struct watcher {
	void (*progress)(void *context, const char *line);

	/* Called now and then in a child process, with the run so far added to the document. */
	void (*checkpoint)(void *context);

	/* Called once, with the whole run added. The other ranks are still there. */
	void (*conclude)(void *context);
	void *context;

	/* Called once the ranks have gathered, to set the hooks for periods, tests and events. */
	void (*follow)(void *context, struct coordinator *coordinator);
};

/* What was asked for, checked and ready. */
struct cluster {
	const struct options *options;
	const struct acceptance *acceptance;
	struct standards standards;
	struct strings expected_hosts; /* with those of --pairs-file */
	struct pairs_file pairs_file;
	struct topology topology;
	struct document baseline, earlier; /* of --baseline and --retest, or empty */

	struct document *document; /* the caller's */
	struct watcher watcher;
};

/* Check the options, and read the files that they name. Closing is safe whatever this gives. */
int cluster_open(struct cluster *cluster, const struct options *options,
		 const struct acceptance *acceptance, struct error *err);
void cluster_close(struct cluster *cluster);

/* The tests to run when there is no file. */
extern const char cluster_default_tests[];
#define CLUSTER_DEFAULT_TESTS_NAME "the default tests"

bool cluster_has_default_tests(const struct cluster *cluster);

/* How the nodes of a job of this size would be paired. */
struct pairing cluster_pairing(const struct cluster *cluster, size_t nodes);

/* Whether the section's sweep measures each pair briefly, and leaves the long test to retests. */
bool cluster_screens(const struct cluster *cluster, const struct section *section);

/*
 * How long one round takes on so many rails. A test that counts iterations is taken to need no
 * time for them.
 */
double cluster_round_ns(const struct cluster *cluster, const struct pairing *pairing, size_t rails);

/* The same for all of a section that runs a pattern, on one rail or on all together. */
double cluster_pattern_ns(const struct section *section, const struct pairing *pairing);

/* Rank 0's part. Gives the status of the signal that cut it short, or 0. */
int cluster_coordinate(const struct cluster *cluster, int signals);

/* Rank 0's part when its input is bad: tell the others to exit, or they would wait for it. */
void cluster_cancel(const struct options *options, int signals);

/* Any other rank's part. */
int cluster_join(const struct options *options, int signals, struct error *err);
