/* The set-up of both ends, as far as the system told it. */
#include "report/html.h"

#include <stdlib.h>
#include <string.h>

#include "base/units.h"
#include "model/summary.h"
#include "report/markup.h"

enum style { WORDS, NUMBER, RATE, BYTES };

struct fact {
	const char *title, *key;
	enum style style;
};

static const struct fact of_end[] = {
	{ "Host", "host", WORDS },
	{ "Kernel", "kernel", WORDS },
	{ "libfabric", "libfabric", WORDS },
	{ "Library", "library", WORDS },
	{ "GPU", "gpu", WORDS },
	{ "Locked-memory limit", "locked_memory_bytes", BYTES },
	{ 0 },
};

static const struct fact of_device[] = {
	{ "Device", "name", WORDS },
	{ "Port", "port", NUMBER },
	{ "Link", "link_layer", WORDS },
	{ "State", "state", WORDS },
	{ "Link rate", "link_bytes_per_s", RATE },
	{ "MTU", "mtu", NUMBER },
	{ "Address", "address", WORDS },
	{ "GID", "gid", WORDS },
	{ "GUID", "guid", WORDS },
	{ "Driver", "driver", WORDS },
	{ "Firmware", "firmware", WORDS },
	{ "PCIe link", "pcie", WORDS },
	{ 0 },
};

static struct text fact_text(const json_t *json, const struct fact *fact)
{
	if (fact->style == WORDS || !json_at(json, fact->key))
		return text_format("%s", json_text_at(json, fact->key));
	if (fact->style == RATE)
		return bit_rate_text(json_number_at(json, fact->key));
	if (fact->style == BYTES)
		return memory_text(json_count_at(json, fact->key));
	return text_format("%.0f", json_number_at(json, fact->key));
}

static void write_facts(FILE *file, const struct fact *facts, const json_t *client,
			const json_t *server)
{
	for (const struct fact *fact = facts; fact->title; fact++)
		if (json_at(client, fact->key) || json_at(server, fact->key))
			markup(file, "<tr%s><th>%s</th><td>%s</td><td>%s</td></tr>\n",
			       fact == of_device ? " class=first" : "", fact->title,
			       fact_text(client, fact).s, fact_text(server, fact).s);
}

static void write_variables(FILE *file, const json_t *result)
{
	json_t *client = json_at(result, "client.environment"), *unused;
	json_t *server = json_at(result, "server.environment"), *names = json_object();
	const char *name;

	json_object_update(names, client);
	json_object_update(names, server);
	json_object_foreach(names, name, unused)
		markup(file, "<tr><th>%s</th><td>%s</td><td>%s</td></tr>\n", name,
		       json_string_value(json_object_get(client, name)),
		       json_string_value(json_object_get(server, name)));
	json_decref(names);
}

/* Rows are collected as text, since results that differ in other ways still share them. */
static void keep_rows(json_t *set, const json_t *result, size_t rail, bool of_a_device)
{
	const json_t *client = json_at(result, "client"), *server = json_at(result, "server");
	char *rows = NULL;
	size_t length;
	FILE *file = open_memstream(&rows, &length);

	if (!file)
		return;
	if (of_a_device) {
		write_facts(file, of_device, json_array_get(json_at(client, "devices"), rail),
			    json_array_get(json_at(server, "devices"), rail));
	} else {
		write_facts(file, of_end, client, server);
		write_variables(file, result);
	}
	if (!fclose(file) && length)
		json_object_set_new_nocheck(set, rows, json_null());
	free(rows);
}

/* For each source and pair of hosts, the set of row groups that describe it. */
static json_t *gather(const json_t *document)
{
	json_t *pairs = json_object(), *result;
	size_t i;

	json_array_foreach(json_at(document, "results"), i, result) {
		struct title name = { "" };

		if (!json_at(result, "client") && !json_at(result, "server"))
			continue;
		if (json_at(result, "source"))
			TEXT_APPEND(name.s, "%s: ", json_text_at(result, "source"));
		TEXT_APPEND(name.s, "%s to %s", json_text_at(result, "client.host"),
			    json_text_at(result, "server.host"));
		if (!json_object_get(pairs, name.s))
			json_object_set_new_nocheck(pairs, name.s, json_object());

		json_t *set = json_object_get(pairs, name.s);

		keep_rows(set, result, 0, false);
		for (size_t rail = 0; rail < json_array_size(json_at(result, "client.devices"));
		     rail++)
			keep_rows(set, result, rail, true);
	}
	return pairs;
}

void html_setup(FILE *file, const json_t *document)
{
	json_t *pairs = gather(document), *set, *unused;
	const char *name, *rows;

	if (json_object_size(pairs))
		markup(file, "<section id=setup><h2>Set-up</h2>\n");
	json_object_foreach(pairs, name, set) {
		html_open_table(file, (const char *[]){ json_object_size(pairs) > 1 ? name : "",
							"Client", "Server", NULL });
		json_object_foreach(set, rows, unused)
			fputs(rows, file);
		html_close_table(file);
	}
	if (json_object_size(pairs))
		markup(file, "</section>\n");
	json_decref(pairs);
}
