/* The option table. It drives the parser, --help, the man page and the spec on the wire. */
#pragma once

#include <jansson.h>

#include "spec/fleet.h"

enum { DEFAULT_PORT = 14759, OUTPUTS_MAX = 16, CLIENTS_MAX = 64, OPERANDS_MAX = 4096 };
enum { OPTIONS_MAX = 128, REPEAT_MAX = 1000 };
#define DEFAULT_TIMEOUT_NS (10 * NS_PER_S)

enum format {
	FORMAT_TABLE,
	FORMAT_JSON,
	FORMAT_CSV,
	FORMAT_JUNIT,
	FORMAT_HTML,
	FORMAT_PROMETHEUS,
	FORMAT_NDJSON
};
extern const char *const format_names[];

struct output_list {
	size_t count;
	struct output_file {
		const char *path;
		enum format format;
	} each[OUTPUTS_MAX];
};

/* How agents are started through ssh. What is NULL or 0 takes its default. */
struct ssh_options {
	bool is_wanted;
	const char *command, *program;
	uint64_t fanout;
};

/* How a client reaches its server. */
struct contact {
	const char *host; /* NULL: start a peer on this machine */
	uint64_t port;
	uint64_t timeout_ns;
	const char *token_file;
	struct ssh_options ssh;
	int family;		    /* AF_INET or AF_INET6, where a front end insists */
	const char *server_command; /* what a front end's user must start there */
};

/* What a server allows. */
struct policy {
	const char *bind;
	bool once;
	uint64_t max_memory; /* 0: half of this host's */
	uint64_t max_duration_ns;
	uint64_t max_clients;
	unsigned gpu_kinds;	 /* a bit for each enum memory_kind that a test may use */
	const char *mapped_path; /* the one file that a test may map */
	uint64_t mapped_offset;
};

/* Paths point into the text that was parsed, which must outlive this. */
struct options {
	struct spec spec;
	struct limits limits;
	uint64_t repeat; /* 0: the command's default */
	struct pattern_options pattern;

	/* What is above shapes one test, and what is below the whole run. */
	struct contact contact;
	struct policy policy;
	struct fleet_options fleet;
	enum format format;
	struct output_list outputs;
	const char *baseline;
	struct limit tolerance;
	uint64_t burn_in_ns; /* or 0 */
	bool dry_run, help, help_all;

	const char *given[OPTIONS_MAX]; /* each value as typed, in the table's order */
};

/* The commands that take an option. */
enum {
	FOR_LAT = 1 << 0,
	FOR_BW = 1 << 1,
	FOR_SERVE = 1 << 2,
	FOR_INFO = 1 << 3,
	FOR_COMPARE = 1 << 4,
	FOR_CHECK = 1 << 5, /* which also takes those FOR_TESTS, for its sections */
	FOR_REPORT = 1 << 6,
	FOR_CLUSTER = 1 << 7, /* the same as check */
	FOR_TESTS = FOR_LAT | FOR_BW,
	FOR_RUNS = FOR_TESTS | FOR_COMPARE | FOR_CHECK | FOR_CLUSTER,
	FOR_RESULTS = FOR_RUNS | FOR_REPORT,
	FOR_CLIENTS = FOR_RUNS | FOR_INFO,
	FOR_SESSIONS = FOR_CLIENTS | FOR_SERVE,
	FOR_ALL = FOR_SESSIONS | FOR_REPORT,
};

struct value_kind;

struct option_def {
	const char *name;
	char letter;
	const char *argument; /* NULL for a flag */
	unsigned commands;    /* none: only a front end sets it */
	size_t offset;	      /* in struct options */
	const struct value_kind *kind;
	const char *help;
	/* Where that command's meaning or default differs. */
	const char *compare_help, *cluster_help, *info_help;
	const char *const *choices;
	uint64_t min, max;
	bool on_wire;	     /* it shapes an end, so the server must understand it */
	bool is_common;	     /* --help describes it, and only names the others */
	const char *heading; /* it opens this group of options */

	/* If only cluster takes it. */
	unsigned sections;	   /* FOR_LAT or FOR_BW, the tests that it shapes */
	const char *value_for_any; /* one that shapes the other test too, or NULL */
};

/* Ends with an entry whose name is NULL. */
extern const struct option_def option_table[];

void options_init(struct options *options, enum test_kind test);
const struct option_def *option_find(const char *name);

static inline bool option_shapes_a_test(const struct option_def *option)
{
	return option->offset < offsetof(struct options, contact);
}

static inline bool option_is_limit(const struct option_def *option)
{
	return option->offset - offsetof(struct options, limits) < sizeof(struct limits);
}

static inline bool option_was_given(const struct options *options, const char *name)
{
	return options->given[option_find(name) - option_table];
}

/* The error says what is wrong with the value; the caller says where it stood. */
int option_set(struct options *options, const struct option_def *option, const char *value,
	       struct error *err);

struct operands {
	size_t count;
	const char *each[OPERANDS_MAX];
};

/* Parse a command's arguments, which follow argv[0], its name. */
int options_parse(struct options *options, unsigned command, char *const *argv,
		  struct operands *operands, struct error *err);

/* On the wire, a spec is the options that shape an end and are not at their default. */
json_t *spec_to_json(const struct spec *spec);
int spec_from_json(struct spec *spec, json_t *json, struct error *err);
