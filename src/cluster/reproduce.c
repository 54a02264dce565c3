/* The two commands with which an administrator, or a vendor, sees a fault without the cluster. */
#include "cluster/findings.h"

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

static void add_options(char *command, const json_t *test)
{
	for (const struct option_def *option = option_table; option->name; option++) {
		const char *value = json_string_value(json_object_get(test, option->name));

		if (!value)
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
static struct text server_word(const struct campaign *campaign, const struct rail *rail,
			       uint32_t server)
{
	const json_t *device = json_array_get(json_at(rail->berths[server].setup, "devices"), 0);
	const struct node *node = &campaign->roster.nodes[server];

	if (!*rail->domain.s && *json_text_at(device, "address"))
		return text_format("%s", json_text_at(device, "address"));
	return address_is_loopback(&node->address) ? node->host : address_text(&node->address);
}

json_t *symptom_commands(const struct campaign *campaign, const struct rail *rail, uint32_t index)
{
	const struct pair *pair = &rail->logbook.pairs[index];
	struct symptom symptom = rail_symptom(rail, index);
	const struct exercise *exercise = &rail->exercises[symptom.probe];
	uint32_t client = exercise_client(exercise, pair, symptom.way);
	uint32_t server = pair_partner(pair, client);
	struct text target = server_word(campaign, rail, server);
	char command[COMMAND_MAX] = "fabperf";

	add_word(command, json_text_at(exercise->test, "test"));
	add_options(command, exercise->test);
	if (*target.s == '-')
		add_word(command, "--");
	add_word(command, target.s);
	return json_pack("[{ss ss} {ss so}]", "host", campaign->roster.nodes[server].host.s,
			 "command", "fabperf serve --once", "host",
			 campaign->roster.nodes[client].host.s, "command",
			 json_safe_string(command));
}
