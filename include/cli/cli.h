/* The commands. */
#pragma once

#include <signal.h>

#include "spec/acceptance.h"

struct command;

/* One run of the program. */
struct invocation {
	const struct command *command;
	char *const *argv;	/* the whole line */
	char *const *arguments; /* from the command's name on */
	int signals;
};

struct command {
	const char *name;
	int (*run)(const struct invocation *invocation); /* gives the exit status */
	unsigned options;				 /* its FOR_ bit */
	const char *operands, *summary;
	const char *examples; /* lines, each of arguments, a tab and a remark */
	unsigned of_tests; /* FOR_TESTS, if it takes the options of lat and bw for its own tests */
};

/* Ends with an entry whose name is NULL. */
extern const struct command commands[];

int run_lat(const struct invocation *invocation);
int run_bw(const struct invocation *invocation);
int run_serve(const struct invocation *invocation);
int run_compare(const struct invocation *invocation);
int run_check(const struct invocation *invocation);
int run_cluster(const struct invocation *invocation);
int run_report(const struct invocation *invocation);
int run_info(const struct invocation *invocation);

/* Parse the command's options. It exits for --help. More than `most` operands are refused. */
int cli_parse(const struct invocation *invocation, struct options *options,
	      struct operands *operands, size_t most, struct error *err);

/* Take operand `index`, if there is one, as the HOST. */
int cli_take_host(struct options *options, const struct operands *operands, size_t index,
		  struct error *err);

/* Read the acceptance file that the first operand names. */
int cli_read_acceptance(const struct invocation *invocation, struct options *options,
			const struct operands *operands, struct acceptance *acceptance,
			struct error *err);

/* While nothing has been measured, a signal may simply end the program. Gives those it held. */
sigset_t cli_admit_signals(void);
void cli_hold_signals(const sigset_t *held);

/* For --dry-run: how many cycles a burn-in would have, if one is asked for. */
void cli_show_burn_in(const struct options *options, double cycle_ns, bool has_counts);

/* Give `status`, unless standard output has failed. */
int cli_finish(int status);

void help_overview(const struct command *all);
void help_command(const struct command *command, bool describes_all);
