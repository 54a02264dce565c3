#include "plan/topology.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "spec/fleet.h"
#include "spec/host_index.h"

const char *const cable_speed_names[] = { "???", "SDR", "DDR", "QDR", "FDR10", "FDR",
					  "EDR", "HDR", "NDR", "XDR", NULL };

void topology_close(struct topology *topology)
{
	list_for_each(vertex, topology->vertices) {
		string_free(vertex->name);
		free(vertex->cables.each);
	}
	free(topology->vertices.each);
	free(topology->cables.each);
	set_free(&topology->ids);
	set_free(&topology->index);
	*topology = (struct topology){ 0 };
}

/* A host and a switch may have one name. */
uint32_t topology_add_vertex(struct topology *topology, const char *id, bool is_switch,
			     struct error *err)
{
	char key[2 * sizeof(struct text)] = "";

	TEXT_APPEND(key, "%c%s", is_switch ? 'S' : 'H', id);

	uint32_t number = (uint32_t)set_add(&topology->ids, key)->index;

	if (number < topology->vertices.count)
		return number;
	*LIST_ADD(topology->vertices) =
		(struct vertex){ string_new(id), is_switch, .level = is_switch ? LEAF_LEVEL : 0 };
	topology->switches += is_switch;
	if (topology->switches > SWITCHES_MAX)
		error_describe(err, STATUS_USAGE, "there are more than %d switches", SWITCHES_MAX);
	else if (topology->vertices.count - topology->switches > NODES_MAX)
		error_describe(err, STATUS_USAGE, "there are more than %d %s", NODES_MAX,
			       topology->has_cabling ? "adapters" : "hosts");
	else
		return number;
	return NO_VERTEX;
}

uint32_t topology_add_cable(struct topology *topology, struct cable cable, struct error *err)
{
	uint32_t number = (uint32_t)topology->cables.count;

	if (number == CABLES_MAX) {
		error_describe(err, STATUS_USAGE, "there are more than %d cables", CABLES_MAX);
		return NO_CABLE;
	}
	*LIST_ADD(topology->cables) = cable;
	for (size_t end = 0; end < 2; end++)
		*LIST_ADD(topology->vertices.each[cable.ends[end]].cables) = number;
	return number;
}

struct text topology_port_key(uint64_t guid, unsigned port)
{
	return text_format("%" PRIx64 "/%u", guid, port);
}

uint32_t topology_find_rest(const struct topology *topology)
{
	const struct set_entry *all = set_find(&topology->index, "all");

	return all ? (uint32_t)all->value : NO_CABLE;
}

uint32_t topology_find_host(const struct topology *topology, const char *host)
{
	size_t cable = host_index_find(&topology->index, host);

	return cable == NOT_SET ? topology_find_rest(topology) : (uint32_t)cable;
}

uint32_t topology_find_port(const struct topology *topology, const char *guid, unsigned port)
{
	uint64_t number = 0;

	for (const char *group = guid; *group; group += *group == ':') {
		number = number << 16 | strtoull(group, NULL, 16);
		group += strcspn(group, ":");
	}
	const struct set_entry *entry =
		set_find(&topology->index, topology_port_key(number, port).s);

	return entry ? (uint32_t)entry->value : NO_CABLE;
}

void topology_count_hops(const struct topology *topology, uint32_t *queue, size_t count,
			 unsigned *hops)
{
	const struct vertex *vertices = topology->vertices.each;

	memset(hops, 0, topology->vertices.count * sizeof(*hops));
	for (size_t i = 0; i < count; i++)
		hops[queue[i]] = vertices[queue[i]].is_switch;
	for (size_t next = 0; next < count; next++) {
		list_for_each(cable, vertices[queue[next]].cables) {
			uint32_t far = cable_far_end(&topology->cables.each[*cable], queue[next]);

			if (hops[far] || !vertices[far].is_switch)
				continue;
			hops[far] = hops[queue[next]] + 1;
			queue[count++] = far;
		}
	}
}
