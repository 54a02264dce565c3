/* The set-up of both ends, as far as the system told it. */
#include "report/html.h"

#include <stdlib.h>

#include "base/set.h"
#include "report/markup.h"
#include "result/facts.h"
#include "result/summary.h"

static void write_facts(FILE *file, const struct setup *ends, bool of_device, size_t device)
{
	const char *class = of_device ? " class=first" : "";

	fact_for_each(fact) {
		if (!fact->title || fact->is_of_device != of_device)
			continue;
		struct text client = fact_text(fact, &ends[CLIENT], device);
		struct text server = fact_text(fact, &ends[SERVER], device);

		if (!*client.s && !*server.s)
			continue;
		markup(file, "<tr%s><th>%s</th><td>%s</td><td>%s</td></tr>\n", class, fact->title,
		       client.s, server.s);
		class = "";
	}
}

static void write_variables(FILE *file, const struct setup *ends)
{
	struct set names = { 0 };

	for (enum end end = CLIENT; end < ENDS; end++)
		list_for_each(variable, ends[end].environment)
			set_add(&names, variable->name);
	set_for_each(name, names)
		markup(file, "<tr><th>%s</th><td>%s</td><td>%s</td></tr>\n", name->text,
		       variables_get(&ends[CLIENT].environment, name->text),
		       variables_get(&ends[SERVER].environment, name->text));
	set_free(&names);
}

/* Rows are collected as text, since results that differ in other ways still share them. */
static void keep_rows(struct set *groups, const struct setup *ends, bool of_device, size_t device)
{
	char *rows = NULL;
	size_t length;
	FILE *file = open_memstream(&rows, &length);

	if (!file)
		out_of_memory();
	write_facts(file, ends, of_device, device);
	if (!of_device)
		write_variables(file, ends);
	if (!fclose(file) && length)
		set_add(groups, rows);
	free(rows);
}

static struct title hosts_of(const struct result *result)
{
	struct title name = { "" };

	TEXT_APPEND(name.s, "%s%s%s to %s", result->source, *result->source ? ": " : "",
		    result->ends[CLIENT].host, result->ends[SERVER].host);
	return name;
}

/* A table for each source and pair of hosts. */
void html_setup(FILE *file, const struct document *document)
{
	struct set *groups = allocate(document->results.count, sizeof(*groups)), pairs = { 0 };

	list_for_each(result, document->results) {
		if (!*result->ends[CLIENT].host && !*result->ends[SERVER].host)
			continue;
		struct set *own = &groups[set_add(&pairs, hosts_of(result).s)->index];

		keep_rows(own, result->ends, false, 0);
		for (size_t i = 0; i < result->ends[CLIENT].devices.count; i++)
			keep_rows(own, result->ends, true, i);
	}
	if (pairs.count)
		markup(file, "<section id=setup><h2>Set-up</h2>\n");
	set_for_each(pair, pairs) {
		html_open_table(file, (const char *[]){ pairs.count > 1 ? pair->text : "", "Client",
							"Server", NULL });
		set_for_each(rows, groups[pair->index])
			fputs(rows->text, file);
		html_close_table(file);
		set_free(&groups[pair->index]);
	}
	if (pairs.count)
		markup(file, "</section>\n");
	set_free(&pairs);
	free(groups);
}
