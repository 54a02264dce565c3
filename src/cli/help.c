#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "compat/compat.h"

void help_overview(const struct command *all)
{
	puts("Is this fabric as fast as it should be?\n"
	     "\n"
	     "  fabperf lat           latency between two cores of this machine\n"
	     "  fabperf serve         on one host, and then on another:\n"
	     "  fabperf bw node1      bandwidth, over the best provider that both have\n"
	     "\n"
	     "Commands:");
	for (const struct command *command = all; command->name; command++)
		printf("  %-27s %s\n", text_format("%s %s", command->name, command->operands).s,
		       command->summary);
	fputs("\nWith the stock tools' flags and tables:", stdout);
	for (size_t i = 0; stock_tools[i].name; i++)
		printf("%s%s", i % 4 == 1 || !i ? "\n  " : "  ", stock_tools[i].name);
	puts("\n\nfabperf COMMAND --help lists a command's options, and --version the libfabric in "
	     "use.");
}

static void show_examples(const struct command *command)
{
	const char *line = command->examples;

	while (*line) {
		int arguments = (int)strcspn(line, "\t"), length = (int)strcspn(line, "\n");

		printf("  %-46s %.*s\n",
		       text_format("fabperf %s %.*s", command->name, arguments, line).s,
		       length - arguments - 1, line + arguments + 1);
		line += length + 1;
	}
}

static const char *help_for(const struct command *command, const struct option_def *option)
{
	if (command->options == FOR_COMPARE && option->compare_help)
		return option->compare_help;
	if (command->options == FOR_CLUSTER && option->cluster_help)
		return option->cluster_help;
	return option->help;
}

void help_command(const struct command *command)
{
	const char *heading = NULL;

	printf("fabperf %s [options]%s%s: %s\n\n", command->name, *command->operands ? " " : "",
	       command->operands, command->summary);
	show_examples(command);
	for (const struct option_def *option = option_table; option->name; option++) {
		heading = option->heading ? option->heading : heading;
		if (!(option->commands & command->options))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		printf("  %-3s %-22s %s\n",
		       option->letter ? text_format("-%c,", option->letter).s : "",
		       text_format("--%s %s", option->name,
				   option->argument ? option->argument : "")
			       .s,
		       help_for(command, option));
	}
}
