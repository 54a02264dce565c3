/* What the measuring commands share: a session and a report, from their start to the exit status.
 */
#pragma once

#include "cli/cli.h"
#include "judge/repeats.h"
#include "report/report.h"
#include "run/session.h"

/* Where the judged results of job_run_section go, and their periods: at first, to the report. */
struct sink {
	int (*result)(void *context, struct result *result, struct error *err);
	int (*interval)(void *context, const struct result *result, const struct part *period,
			struct error *err);
	void *context;
};

struct job {
	struct session session;
	struct report report;
	struct sink sink;
};

/* Nothing is contacted yet. After a failure there is nothing to close. */
int job_open(struct job *job, const struct invocation *invocation, const struct options *options,
	     struct error *err);

/* Measure a test as often as it says, judge it and report it. */
void job_run_section(struct job *job, const struct section *section);

/*
 * One of several rounds: adds the results to `rounds`, for repeats_merge. Gives -1, and why, if the
 * test broke off. `label` leads the line of progress.
 */
int job_run_round(struct job *job, const struct spec *spec, struct rounds *rounds,
		  const char *label, struct error *err);

/* Gives the exit status. */
int job_close(struct job *job);
