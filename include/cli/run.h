/* What the measuring commands share: a session and a report, from their start to the exit status.
 */
#pragma once

#include "cli/cli.h"
#include "model/acceptance.h"
#include "report/report.h"
#include "session/measure.h"

struct run {
	struct session session;
	struct report report;
};

/* Nothing is contacted yet. After a failure there is nothing to close. */
int run_open(struct run *run, const struct invocation *invocation, const struct options *options,
	     struct error *err);

/* Measure a test as often as it says, judge it and report it. */
void run_section(struct run *run, const struct section *section);

/*
 * One of several rounds: adds the results to `rounds`, for repeats_merge. Gives -1, and why, if the
 * test broke off. `label` leads the line of progress.
 */
int run_round(struct run *run, const struct spec *spec, json_t *rounds, const char *label,
	      struct error *err);

/* Gives the exit status. */
int run_close(struct run *run);
