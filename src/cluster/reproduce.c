/* The two commands with which an administrator, or a vendor, sees a fault without the cluster. */
#include "cluster/reasons.h"

enum { COMMAND_MAX = 4096 };

static void add_options(char *command, enum test_kind test, const struct variables *options)
{
	for (const struct option_def *option = option_table; option->name; option++) {
		const char *value = variables_get(options, option->name);

		if (!*value || !(option->commands & (test == TEST_LAT ? FOR_LAT : FOR_BW)))
			continue;
		if (!option->argument) {
			text_append_word(command, COMMAND_MAX,
					 text_format("--%s=%s", option->name, value).s);
			continue;
		}
		text_append_word(command, COMMAND_MAX,
				 (option->letter ? text_format("-%c", option->letter)
						 : text_format("--%s", option->name))
					 .s);
		text_append_word(command, COMMAND_MAX, value);
	}
}

/* Without a device, the test goes over the network of the address, so a name will not do. */
static struct text server_word(const struct cluster_run *run, const struct rail *rail,
			       uint32_t server)
{
	const char *address = setup_device(&rail->ports[server].setup, 0).address;
	const struct node *node = &run->coordinator.nodes[server];

	if (!*rail->domain.s && *address)
		return text_format("%s", address);
	return !node->address.family || address_is_loopback(&node->address)
		       ? node->host
		       : address_text(&node->address);
}

static struct text serve_command(const struct spec *spec)
{
	enum memory_kind kind = spec_peer_memory(spec);

	return kind == MEMORY_HOST
		       ? text_format("fabperf serve --once")
		       : text_format("fabperf serve --once --allow %s", memory_names[kind]);
}

void reproduce_add(const struct cluster_run *run, const struct observation *proof,
		   struct fleet_suspect *suspect)
{
	const struct test_case *test_case = &run->tests.each[proof->test];
	const struct rail *rail = &run->rails.each[*test_log_of(run, test_case)->rails.each];
	uint32_t client = flow_rank_at(test_case->spec, proof->flow, CLIENT);
	uint32_t server = partner_in(proof, client);
	struct text target = server_word(run, rail, server);
	char command[COMMAND_MAX] = "fabperf";

	text_append_word(command, COMMAND_MAX, test_names[test_case->section->spec.test]);
	add_options(command, test_case->spec->test, &test_case->options);
	if (*target.s == '-')
		text_append_word(command, COMMAND_MAX, "--");
	text_append_word(command, COMMAND_MAX, target.s);
	*LIST_ADD(suspect->reproduce) =
		(struct host_command){ string_new(run->coordinator.nodes[server].host.s),
				       string_new(serve_command(test_case->spec).s) };
	*LIST_ADD(suspect->reproduce) =
		(struct host_command){ string_new(run->coordinator.nodes[client].host.s),
				       string_new(command) };
}
