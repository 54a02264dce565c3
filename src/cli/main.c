#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/output.h"
#include "cli/cli.h"
#include "compat/compat.h"
#include "control/askpass.h"
#include "control/signals.h"
#include "control/ssh.h"
#include "fabric/library.h"
#include "launch/member.h"

/* The dynamic loader calls this before any library's constructor. */
__attribute__((section(".preinit_array"),
	       used)) static void (*before_libraries)(void) = signals_hold;

static const struct command *find_command(const char *name)
{
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(command->name, name))
			return command;
	return NULL;
}

static int refuse_command(const char *typed)
{
	static const char *const synonyms[][2] = { { "latency", "lat" },
						   { "bandwidth", "bw" },
						   { "version", "--version" } };
	struct suggestion suggestion = { .typed = typed };

	for (const struct command *command = commands; command->name; command++)
		suggestion_consider(&suggestion, command->name);
	for (const struct stock_tool *tool = stock_tools; tool->name; tool++)
		suggestion_consider(&suggestion, tool->name);
	for (size_t i = 0; i < COUNT_OF(synonyms); i++)
		if (!strcasecmp(typed, synonyms[i][0]))
			suggestion.best = synonyms[i][1];
	if (typed[0] == '-')
		complain("a command must come before %s; see fabperf --help", typed);
	else if (suggestion.best)
		complain("unknown command '%s'; did you mean %s?", typed, suggestion.best);
	else
		complain("unknown command '%s'; see fabperf --help", typed);
	return STATUS_USAGE;
}

static int run(char *const *argv, char *const *arguments, int signals)
{
	const struct invocation invocation = { find_command(*arguments), argv, arguments, signals };
	front_end *stock = front_end_named(*arguments);

	if (stock)
		return stock(argv, arguments, signals);
	return invocation.command ? invocation.command->run(&invocation)
				  : refuse_command(*arguments);
}

static int show_help(char *topic, int signals)
{
	static char flag[] = "--help";
	char *const arguments[] = { topic, flag, NULL };

	if (topic)
		return run(arguments, arguments, signals);
	help_overview(commands);
	return cli_finish(STATUS_OK);
}

int main(int argc, char **argv)
{
	askpass_answer(argc, argv);
	signals_reset();
	json_set_alloc_funcs(allocate_bytes, free); /* else jansson calls it a syntax error */

	front_end *stock = argc ? front_end_named(basename(argv[0])) : NULL;
	int signals = signals_open();
	struct error err;

	if (argc == 2 && !strcmp(argv[1], SSH_AGENT_FLAG)) /* its streams are not for writers */
		return member_serve_ssh(signals);
	output_start();
	if (signals_check(signals, &err))
		return error_report(&err);
	if (stock) /* this is a link, named for a stock tool */
		return stock(argv, argv, signals);
	if (argc < 2) {
		complain("a command is needed, such as lat, bw or serve; see fabperf --help");
		return STATUS_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help") ||
	    !strcmp(argv[1], "--help-all"))
		return show_help(argv[2], signals);
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("fabperf " PACKAGE_VERSION "\nlibfabric %s (%s)\n", library_version().s,
		       library_path());
		return cli_finish(STATUS_OK);
	}
	return run(argv, argv + 1, signals);
}
