/* The perftest front end: flags become a spec, and results become perftest's tables and JSON. */
#pragma once

#include "compat/perftest_flags.h"
#include "report/report.h"
#include "run/session.h"

/* One run, at either end. */
struct perftest {
	struct flags flags;
	struct options options;
	struct session session; /* the server uses it only to look at its devices */
	struct report report;
	struct clock clock;	/* under -C */
	const char *json_path;	/* of the stock JSON, or NULL */
	json_t *info;		/* its "test_info", once the heading is printed */
	struct results results; /* fabperf's own, which go to the report when the table has ended */
	json_t *rows;		/* its "results", for each size */
	json_t *peer_flags;	/* from the client's hello; the server's flags point into them */
	struct result begun;	/* at the server: the first result, before it had figures */
	uint64_t periods;	/* rows printed under --run_infinitely */
};

static inline bool perftest_is_client(const struct perftest *perftest)
{
	return perftest->flags.host;
}

/* Fill in the options from the flags alone. */
int perftest_translate(struct flags *flags, struct options *options, struct error *err);

/* The time at each end of -D that is not counted. */
uint64_t perftest_margin_ns(const struct flags *flags);

/* The bytes a second that the table, and so -w, counts as 1. */
double perftest_bandwidth_unit(const struct flags *flags);

/* Keep this process, and so its workers, to the CPUs of --pin_cores or --numa_node. */
int perftest_confine(const struct flags *flags, struct error *err);

/* Turn -d, -i, -O, -x and their kin into this host's devices and address. */
int perftest_place(const struct flags *flags, struct spec *spec, struct error *err);

/* The RDMA port of that name, or the first device's if NULL. Its `port` is 0 if there is none. */
struct device perftest_rdma_port(const char *name, unsigned port);

/* Ask this host what it has, choose the endpoint type, and fit the defaults to it. */
int perftest_fit(struct perftest *perftest, struct error *err);

/* Each plays its part to the end. Their failure is one that no result has told of. */
int perftest_client(struct perftest *perftest, struct error *err);
int perftest_server(struct perftest *perftest, struct error *err);

/* Whether a peer that opens with these bytes is the stock tool. It needs four. */
bool perftest_is_stock(const uint8_t *bytes);
void perftest_describe_stock(const char *peer, struct error *err);

/* The heading, as stock's JSON has it, from a result that has its set-up. */
json_t *perftest_info(const struct perftest *perftest, const struct result *result);
void perftest_print_info(const struct flags *flags, const json_t *info);

/* A row, under the keys of stock's JSON: of a result, or else of its `period`, if there is one. */
json_t *perftest_row(const struct perftest *perftest, const struct result *result,
		     const struct part *period, enum direction direction);
void perftest_print_rule(void);
void perftest_print_titles(const struct flags *flags);
void perftest_print_row(const struct flags *flags, const json_t *row);
void perftest_print_direction(const struct perftest *perftest, bool is_local);
void perftest_print_samples(const struct perftest *perftest, const struct result *result);

/* The key of the one figure that --output asks for. */
const char *perftest_only_key(const struct flags *flags);

/* A size that broke off has none: a script would take its figures for the fabric's. */
bool perftest_has_row(const struct result *result);

/* What both ends do as the test goes; `context` is the perftest. They fail when stdout does. */
int perftest_output_open(struct perftest *perftest, char *const *argv, struct error *err);
void perftest_output_begin(struct perftest *perftest, const struct result *result);
int perftest_output_period(void *context, const struct result *result, const struct part *period,
			   struct error *err);
int perftest_output_result(struct perftest *perftest, struct result *result, struct error *err);

/* Record a failure that belongs to no size. */
void perftest_output_fail(struct perftest *perftest, const struct error *why);

/* Finish the table, and only then say what went wrong: scripts take the line above its end. */
void perftest_output_end_table(struct perftest *perftest);

/* Save the files. Gives the exit status that they call for. */
int perftest_output_close(struct perftest *perftest);
