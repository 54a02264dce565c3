#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "compat/compat.h"

enum { FEW_OPTIONS = 20 };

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
		printf("  %-22s %s\n", text_format("%s %s", command->name, command->operands).s,
		       command->summary);
	fputs("\nWith the stock tools' flags and tables:", stdout);
	for (size_t i = 0; stock_tools[i].name; i++)
		printf("%s%s", i % 4 == 1 || !i ? "\n  " : "  ", stock_tools[i].name);
	puts("\n\nfabperf COMMAND --help lists its options, and --version the libfabric in use.");
}

static void show_examples(const struct command *command)
{
	const char *line = command->examples;

	while (*line) {
		int arguments = (int)strcspn(line, "\t"), length = (int)strcspn(line, "\n");
		struct text example =
			text_format("fabperf %s %.*s", command->name, arguments, line);

		text_print_wrapped(
			stdout, HELP_WIDTH, text_format("  %-41s  ", example.s).s,
			text_format("%.*s", length - arguments - 1, line + arguments + 1).s);
		line += length + 1;
	}
}

/* Of the options of its tests, a command lists the common ones and the limits. */
static bool is_listed(const struct command *command, const struct option_def *option)
{
	return option->commands & command->options ||
	       (option->commands & command->of_tests && option_shapes_a_test(option) &&
		(option->is_common || option_is_limit(option)));
}

static void describe(const struct command *command, const struct option_def *option)
{
	struct text form = option->argument ? text_format("--%s %s", option->name, option->argument)
					    : text_format("--%s", option->name);
	const char *help = option->help;

	if (command->options == FOR_COMPARE && option->compare_help)
		help = option->compare_help;
	if (command->options == FOR_CLUSTER && option->cluster_help)
		help = option->cluster_help;
	if (command->options == FOR_INFO && option->info_help)
		help = option->info_help;
	text_print_option(option->letter, form.s, help);
}

static void describe_all(const struct command *command)
{
	const char *heading = NULL;

	for (const struct option_def *option = option_table; option->name; option++) {
		heading = option->heading ? option->heading : heading;
		if (!is_listed(command, option))
			continue;
		if (heading)
			printf("\n%s:\n", heading);
		heading = NULL;
		describe(command, option);
	}
}

static void describe_common(const struct command *command)
{
	char others[OPTIONS_MAX * 32] = "";

	puts("\nCommon options:");
	for (const struct option_def *option = option_table; option->name; option++) {
		if (is_listed(command, option) && option->is_common)
			describe(command, option);
		else if (is_listed(command, option))
			TEXT_APPEND(others, "%s--%s", *others ? " " : "", option->name);
	}
	printf("\nOther options, which fabperf %s --help-all describes:\n", command->name);
	text_print_wrapped(stdout, HELP_WIDTH, "  ", others);
}

void help_command(const struct command *command, bool describes_all)
{
	size_t count = 0;

	for (const struct option_def *option = option_table; option->name; option++)
		count += is_listed(command, option);
	printf("fabperf %s [options]%s%s: %s\n\n", command->name, *command->operands ? " " : "",
	       command->operands, command->summary);
	show_examples(command);
	(describes_all || count <= FEW_OPTIONS ? describe_all : describe_common)(command);
	if (command->of_tests)
		puts("\nIt also takes the options of lat and bw, which beat those in the file.");
}
