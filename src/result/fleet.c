#include "result/fleet.h"

#include "spec/hostlist.h"

double column_value(const struct column_values *values, size_t column)
{
	return column < values->count && values->each[column] > 0 ? values->each[column] : ABSENT;
}

const struct node_rail *fleet_node_rail(const struct fleet *fleet, size_t node, size_t rail)
{
	return node < fleet->nodes.count && rail < fleet->nodes.each[node].rails.count
		       ? &fleet->nodes.each[node].rails.each[rail]
		       : NULL;
}

double fleet_node_median(const struct fleet *fleet, size_t node, size_t rail, size_t column)
{
	const struct node_rail *found = fleet_node_rail(fleet, node, rail);

	return found ? column_value(&found->medians, column) : ABSENT;
}

struct text fleet_node_name(const struct fleet *fleet, size_t node)
{
	const char *host = fleet->nodes.each[node].host;

	return *host ? text_format("%s", host) : text_format("rank %zu", node);
}

struct text rail_title(const char *provider, const char *domain)
{
	return text_format("%s%s%s", provider, *domain ? " on " : "", domain);
}

void fleet_list_excluded(struct fleet *fleet)
{
	struct strings hosts = { 0 };

	list_for_each(suspect, fleet->suspects)
		strings_extend(&hosts, &suspect->culprit.hosts);
	string_free(fleet->cluster.exclude);
	fleet->cluster.exclude = hostlist_compress(&hosts);
	strings_free(&hosts);
}
