/* The two commands with which an administrator, or a vendor, sees a fault without the cluster. */
#include "cluster/suspects.h"

#include <string.h>

enum { COMMAND_MAX = 4096 };

/* As one word for a shell, whatever it holds. */
static void add_word(char *command, const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789%+,-./:=_";

	if (*word && !word[strspn(word, plain)]) {
		text_append(command, COMMAND_MAX, " %s", word);
		return;
	}
	text_append(command, COMMAND_MAX, " '");
	for (; *word; word++)
		text_append(command, COMMAND_MAX, *word == '\'' ? "'\\%c'" : "%c", *word);
	text_append(command, COMMAND_MAX, "'");
}

static void add_options(char *command, const struct variables *options)
{
	for (const struct option_def *option = option_table; option->name; option++) {
		const char *value = variables_get(options, option->name);

		if (!*value)
			continue;
		if (!option->argument) {
			add_word(command, text_format("--%s=%s", option->name, value).s);
			continue;
		}
		add_word(command, (option->letter ? text_format("-%c", option->letter)
						  : text_format("--%s", option->name))
					  .s);
		add_word(command, value);
	}
}

/* Without a device, the test goes over the network of the address, so a name will not do. */
static struct text server_word(const struct cluster_run *run, const struct rail *rail,
			       uint32_t server)
{
	const char *address = setup_device(&rail->ranks[server].setup, 0).address;
	const struct node *node = &run->coordinator.nodes[server];

	if (!*rail->domain.s && *address)
		return text_format("%s", address);
	return address_is_loopback(&node->address) ? node->host : address_text(&node->address);
}

void reproduce_add(const struct cluster_run *run, const struct rail *rail, uint32_t index,
		   struct fleet_suspect *suspect)
{
	const struct pair *pair = &rail->matrix.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	const struct test_case *test_case = &rail->cases.each[symptom.case_index];
	uint32_t client = test_case_client(test_case, pair, symptom.way);
	uint32_t server = pair_partner(pair, client);
	struct text target = server_word(run, rail, server);
	char command[COMMAND_MAX] = "fabperf";

	add_word(command, test_names[test_case->section->spec.test]);
	add_options(command, &test_case->options);
	if (*target.s == '-')
		add_word(command, "--");
	add_word(command, target.s);
	*LIST_ADD(suspect->reproduce) =
		(struct host_command){ string_new(run->coordinator.nodes[server].host.s),
				       string_new("fabperf serve --once") };
	*LIST_ADD(suspect->reproduce) =
		(struct host_command){ string_new(run->coordinator.nodes[client].host.s),
				       string_new(command) };
}
