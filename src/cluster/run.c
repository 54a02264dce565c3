#include "cluster/run.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void campaign_warn(struct campaign *campaign, const char *format, ...)
{
	char text[512];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	set_add(&campaign->warnings, text);
}

struct result *campaign_add_error(const struct campaign *campaign, const struct error *why)
{
	const struct cluster *cluster = campaign->cluster;
	struct result result, *added;

	result_init(&result, &cluster->acceptance->sections->spec, "", ENDPOINT_ANY, NOT_SET);
	result_fail(&result, why);
	added = document_add(cluster->document, &result);
	result_clear(&result);
	return added;
}

struct result *campaign_fall_short(const struct campaign *campaign, const char *format, ...)
{
	struct error why = { .status = STATUS_ERROR };
	va_list args;

	va_start(args, format);
	vsnprintf(why.text, sizeof(why.text), format, args);
	va_end(args);
	return campaign_add_error(campaign, &why);
}

uint32_t campaign_enter(const struct campaign *campaign, struct rail *rail, uint32_t a, uint32_t b)
{
	const struct node *nodes = campaign->coordinator.nodes;
	uint32_t index = logbook_enter(&rail->logbook, a, b);

	if (index != NO_PAIR)
		rail->logbook.pairs[index].is_local = !campaign->is_one_host && *nodes[a].host.s &&
						      !strcmp(nodes[a].host.s, nodes[b].host.s);
	return index;
}
