#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "fabric/library.h"
#include "session/signals.h"

static const struct command *find_command(const char *name)
{
	for (const struct command *command = commands; command->name; command++)
		if (!strcmp(command->name, name))
			return command;
	return NULL;
}

static int refuse_command(const char *typed)
{
	struct suggestion suggestion = { .typed = typed };

	for (const struct command *command = commands; command->name; command++)
		suggestion_consider(&suggestion, command->name);
	if (typed[0] == '-')
		complain("a command must come before %s; see fabperf --help", typed);
	else if (suggestion.best)
		complain("unknown command '%s'; did you mean %s?", typed, suggestion.best);
	else
		complain("unknown command '%s'; see fabperf --help", typed);
	return STATUS_USAGE;
}

static int run(const struct command *command, char *const *argv, char *const *arguments)
{
	const struct invocation invocation = { command, argv, arguments, signals_open() };

	return command->run(&invocation);
}

static int show_help(char *topic)
{
	static char flag[] = "--help";
	const struct command *command = topic ? find_command(topic) : NULL;
	char *const arguments[] = { topic, flag, NULL };

	if (topic)
		return command ? run(command, arguments, arguments) : refuse_command(topic);
	help_overview();
	return cli_finish(STATUS_OK);
}

int main(int argc, char **argv)
{
	signals_reset();

	const struct command *command = argc ? find_command(basename(argv[0])) : NULL;

	if (command && !command->options) /* a link, named for a front end */
		return run(command, argv, argv);
	if (argc < 2) {
		complain("a command is needed, such as lat, bw or serve; see fabperf --help");
		return STATUS_USAGE;
	}
	if (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h") || !strcmp(argv[1], "help"))
		return show_help(argv[2]);
	if (!strcmp(argv[1], "--version") || !strcmp(argv[1], "-V")) {
		printf("fabperf " PACKAGE_VERSION "\nlibfabric %s (%s)\n", library_version().s,
		       library_path());
		return cli_finish(STATUS_OK);
	}
	command = find_command(argv[1]);
	return command ? run(command, argv, argv + 1) : refuse_command(argv[1]);
}
