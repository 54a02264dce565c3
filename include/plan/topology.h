/* A fabric as a site describes it: switches, and the hosts or adapters that are cabled to them. */
#pragma once

#include "base/error.h"
#include "base/set.h"

#define NO_VERTEX UINT32_MAX
#define NO_CABLE UINT32_MAX

enum { SWITCHES_MAX = 1 << 14, CABLES_MAX = 1 << 19, LEAF_LEVEL = 1 };

/* A switch, or else a host of Slurm's or an adapter. */
struct vertex {
	const char *name;
	bool is_switch;
	unsigned level; /* 0 for a host or an adapter, and from LEAF_LEVEL up for a switch */
	unsigned model; /* its device ID, or 0 */
	LIST(uint32_t) cables;
};

/* Slurm's formats tell only the ends, of which the first is the parent. The rest is then 0. */
struct cable {
	uint32_t ends[2];
	unsigned ports[2];
	unsigned width, speed; /* the latter indexes cable_speed_names */
};

extern const char *const cable_speed_names[]; /* from the slowest, and NULL-terminated */

/* All zeros is no topology. */
struct topology {
	const char *noun; /* "switch", or what Slurm has in place of switches, such as "block" */
	bool has_cabling; /* it is from ibnetdiscover, so it knows ports by GUID, and not hosts */
	LIST(struct vertex) vertices;
	LIST(struct cable) cables;
	size_t switches;
	unsigned warnings, first_warning_line; /* that ibnetdiscover gave while it searched */

	struct set ids;	  /* of the vertices, in their order */
	struct set index; /* of hosts or of ports. The values are cables */
};

void topology_close(struct topology *topology);

/* The vertex that has this ID, which is added if it is new. NO_VERTEX past the limits. */
uint32_t topology_add_vertex(struct topology *topology, const char *id, bool is_switch,
			     struct error *err);

/* NO_CABLE past the limit. */
uint32_t topology_add_cable(struct topology *topology, struct cable cable, struct error *err);

/* How the index knows an adapter's port. The GUID may be the adapter's or the port's. */
struct text topology_port_key(uint64_t guid, unsigned port);

/* The cable of the hosts that no leaf names, if one has Slurm's Nodes=ALL, or else NO_CABLE. */
uint32_t topology_find_rest(const struct topology *topology);

/* These give its cable, or NO_CABLE. The GUID is as sysfs has it, or is the end of such a GID. */
uint32_t topology_find_host(const struct topology *topology, const char *host);
uint32_t topology_find_port(const struct topology *topology, const char *guid, unsigned port);

/*
 * For every switch, count the switches on the shortest path to it from any of `count` vertices,
 * with both ends, or give 0. `queue` starts with those vertices. Both arrays have room for all.
 */
void topology_count_hops(const struct topology *topology, uint32_t *queue, size_t count,
			 unsigned *hops);

static inline uint32_t cable_far_end(const struct cable *cable, uint32_t vertex)
{
	return cable->ends[cable->ends[0] == vertex];
}
