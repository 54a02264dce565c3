#include "cluster/run.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void cluster_warn(struct cluster_run *run, const char *format, ...)
{
	char text[1024]; /* which holds an error's text, and words to lead to it */
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	set_add(&run->warnings, text);
}

struct result *cluster_add_error(const struct cluster_run *run, const struct error *why)
{
	const struct cluster *cluster = run->cluster;
	struct result result, *added;

	result_init(&result, &cluster->acceptance->sections->spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(&result, why);
	added = document_add(cluster->document, &result);
	result_clear(&result);
	return added;
}

struct result *cluster_add_shortfall(const struct cluster_run *run, const char *format, ...)
{
	struct error why = { .status = STATUS_ERROR };
	va_list args;

	va_start(args, format);
	vsnprintf(why.text, sizeof(why.text), format, args);
	va_end(args);
	return cluster_add_error(run, &why);
}

uint32_t cluster_add_pair(const struct cluster_run *run, struct rail *rail, uint32_t a, uint32_t b)
{
	const struct node *nodes = run->coordinator.nodes;
	uint32_t index = matrix_add(&rail->matrix, a, b);

	rail->matrix.pairs[index].is_local = !run->is_one_host && *nodes[a].own_name.s &&
					     !strcmp(nodes[a].own_name.s, nodes[b].own_name.s);
	return index;
}
