#include "simulation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "spec/hostlist.h"

struct simulation *simulation;

static void write_tests(FILE *file, const struct scenario *scenario)
{
	list_for_each(test, scenario->tests)
		list_for_each(word, test->words)
			fprintf(file, word == test->words.each ? "[%s]\n" : "%s\n", *word);
}

static void write_topology(FILE *file, const struct scenario *scenario)
{
	const struct blueprint *blueprint = &scenario->blueprint;
	size_t leaves = blueprint_leaves(blueprint);

	for (size_t leaf = 0; leaf < leaves; leaf++)
		fprintf(file, "SwitchName=leaf%zu Nodes=n[%zu-%zu]\n", leaf + 1,
			(size_t)(leaf * blueprint->leaf_nodes + 1),
			(size_t)MIN((leaf + 1) * blueprint->leaf_nodes, blueprint->nodes));
	fprintf(file, "SwitchName=spines Switches=leaf[1-%zu]\n", leaves);
}

static int write_file(const char *path, void (*write)(FILE *, const struct scenario *),
		      const struct scenario *scenario, struct error *err)
{
	FILE *file = fopen(path, "we");

	if (file)
		write(file, scenario);
	if (!file || fclose(file))
		return error_set(err, "cannot write %s: %s", path, strerror(errno));
	return 0;
}

int simulation_write_files(const struct scenario *scenario, struct error *err)
{
	return write_file("site.ini", write_tests, scenario, err)
		       ?: write_file("topology.conf", write_topology, scenario, err);
}

/* Ends with NULL, as a program's arguments do. */
static struct strings make_arguments(const struct scenario *scenario,
				     const struct scenario_command *command, const char *extra,
				     const char *output)
{
	bool is_cluster = !strcmp(command->words.each[0], "cluster");
	struct strings words = { 0 };

	strings_add(&words, "fabperf");
	strings_extend(&words, &command->words);
	if (is_cluster && scenario->tests.count)
		strings_add(&words, "site.ini");
	if (is_cluster && !scenario_option(command, "--hosts"))
		strings_add(&words, "--hosts=n[1-%zu]", (size_t)scenario->blueprint.nodes);
	if (extra)
		strings_add(&words, "%s", extra);
	strings_add(&words, "--output=%s", output);
	LIST_OPEN(words);
	return words;
}

int simulation_run(const struct scenario *scenario, size_t index, const char *extra,
		   const char *output, struct ledger *ledger)
{
	const struct scenario_command *command = &scenario->commands.each[index];
	struct strings words = make_arguments(scenario, command, extra, output);
	char *const *argv = (char *const *)words.each;
	struct invocation invocation = { commands, argv, argv + 1, .signals = -1 };
	struct simulation own = { scenario, index, .ledger = ledger, .deadline_ns = NEVER };

	while (strcmp(invocation.command->name, argv[1]) != 0)
		invocation.command++;
	fabric_open(&own.fabric, &scenario->blueprint, scenario->faults.each + command->first_fault,
		    command->fault_count, scenario->blueprint.seed << 8 | index);
	simulation = &own;

	int status = invocation.command->run(&invocation);

	simulation = NULL;
	if (ledger)
		ledger_finish(ledger, &own.agents, &own.fabric);
	agents_close(&own.agents);
	fabric_close(&own.fabric);
	strings_free(&words);
	return status;
}
