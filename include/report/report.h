/* Where a command's results go: standard output and live files as they come, the rest at the end.
 */
#pragma once

#include "judge/baseline.h"
#include "report/live.h"
#include "report/table.h"
#include "spec/acceptance.h"

struct report {
	struct document document;
	enum format format;
	const struct output_list *outputs;
	bool streams;	  /* standard output gets a table, row by row */
	bool is_deferred; /* it gets the whole table at the end */
	struct table table;
	struct live live;
	bool has_checkpoints; /* the caller saves the files now and then */
	struct baseline baseline;
	bool is_concluded;
	bool has_lost_output;
	bool shows_progress, progress_is_showing;
	struct set told; /* the warnings and errors that standard error has had */
};

/* Checks, before anything runs, that every file can be written, and reads the baseline. */
int report_open(struct report *report, const struct options *options, char *const *argv,
		struct error *err);

/* Keep a copy of the file in the document. */
void report_set_acceptance(struct report *report, const struct acceptance *acceptance);

/* Print no rows as they come, but the table of the finished document. */
void report_defer(struct report *report);

/* These fit struct observer, with the report as the context. The first applies the baseline. */
int report_result(void *context, struct result *result, struct error *err);
int report_interval(void *context, const struct result *result, const struct part *period,
		    struct error *err);

/* These fit the coordinator's hooks, and feed the live outputs. */
int report_period(void *context, const struct result *result, const struct part *period,
		  struct error *err);
int report_run(void *context, const struct result *result, struct error *err);
void report_event(void *context, const struct event *event);

/* Whether anything is shown or written while a test runs. If so, report its progress. */
bool report_follows_progress(const struct report *report);

/* Show how far a result has come, on a terminal, with `lead` in front. */
void report_progress_of(struct report *report, const char *lead, const struct result *result,
			double done);

/* Rewrite the line of progress on a terminal. An empty one clears it. */
void report_status(struct report *report, const char *line);

/* No more results will come, so the verdict is final. report_close does this if need be. */
void report_conclude(struct report *report);

/* The reason of the worst result, or "". */
const char *report_reason(const struct report *report);

/* Write the document wherever it is still due. Gives the exit status that it calls for. */
int report_close(struct report *report);

/* Instead, when nothing was run after all: write nothing. */
void report_abandon(struct report *report);

/* Gives -1 if standard output could not take what was printed. */
int report_flush(struct error *err);

/* Whether standard output and standard error lead to the same file, pipe or terminal. */
bool report_has_one_reader(void);
