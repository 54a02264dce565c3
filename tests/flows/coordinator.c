/*
 * Runs one step of flows between servers, and prints each result as a line of JSON.
 * Usage: coordinator [bw's options] FROM,TO...   Each is a server's HOST:PORT, or "self".
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "control/handshake.h"
#include "control/net.h"
#include "control/signals.h"
#include "run/measure.h"
#include "spec/options.h"

static int attach(struct coordinator *coordinator, struct node *node, struct error *err)
{
	struct text host = node->name;
	char *port = host.s;

	strsep(&port, ":");

	const struct dialling dialling = { host.s,
					   port ? (unsigned)strtoul(port, NULL, 10) : DEFAULT_PORT,
					   .timeout_ns = DEFAULT_TIMEOUT_NS, .signals = -1,
					   .server_command = "fabperf serve" };
	struct channel channel = channel_on(net_connect(&dialling, err), DEFAULT_TIMEOUT_NS);
	const struct handshake handshake = { &channel, &(struct token){ 0 }, DEFAULT_TIMEOUT_NS, -1,
					     node->name.s };
	json_t *hello = channel.fd < 0 ? NULL : handshake_greet(&handshake, NULL, err);

	if (!hello)
		return -1;
	coordinator_attach(coordinator, node, channel, hello);
	json_decref(hello);
	return 0;
}

static struct node *find_node(struct coordinator *coordinator, struct text name, struct error *err)
{
	struct node *node = coordinator->nodes;

	for (; node->presence != NODE_ABSENT; node++)
		if (!strcmp(node->name.s, name.s))
			return node;
	node->name = name;
	if (!strcmp(name.s, "self"))
		return coordinator_start_own(coordinator, node, err) ? NULL : node;
	return attach(coordinator, node, err) ? NULL : node;
}

static int add_flow(struct step *step, const char *names, const struct spec *spec,
		    struct error *err)
{
	struct node *ends[ENDS];
	struct text name;

	for (enum end end = CLIENT; end < ENDS; end++) {
		if (!text_list_next(&names, &name))
			return error_usage(err, "a flow is FROM,TO");
		if (!(ends[end] = find_node(step->coordinator, name, err)))
			return -1;
	}
	step_add(step, ends[CLIENT], ends[SERVER], spec);
	return 0;
}

static int print_result(void *context, size_t index, struct result *result, struct error *err)
{
	json_t *json = record_to_json(&result_record, result);

	(void)context, (void)err;
	json_put_count(json, "flow", index);
	json_dumpf(json, stdout, JSON_COMPACT);
	json_decref(json);
	puts("");
	fflush(stdout);
	return 0;
}

int main(int argc, char **argv)
{
	static struct options options;
	static struct operands flows;
	struct coordinator coordinator = { 0 };
	struct step step;
	struct error err;

	(void)argc;
	signals_reset();
	options_init(&options, TEST_BW);

	int rc = options_parse(&options, FOR_BW, argv, &flows, &err) ||
		 coordinator_open(&coordinator, ENDS * flows.count, options.contact.timeout_ns,
				  signals_open(), &err);

	step_open(&step, &coordinator, flows.count);
	for (size_t i = 0; !rc && i < flows.count; i++)
		rc = add_flow(&step, flows.each[i], &options.spec, &err);
	if (!rc)
		step_measure(&step, &(struct observer){ .result = print_result });
	step_close(&step);
	coordinator_dismiss(&coordinator, STATUS_OK, NULL);
	coordinator_close(&coordinator);
	return rc ? error_report(&err) : 0;
}
