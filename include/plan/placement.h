/* Where the nodes of a job are in a topology, on one rail. Pure. */
#pragma once

#include "plan/topology.h"

/* A distance is the number of switches on the shortest path, but for these. */
enum { DISTANCE_UNKNOWN, DISTANCE_NO_PATH = 15, DISTANCES };

/* All zeros is that of a job with no topology. */
struct placement {
	const struct topology *topology;
	size_t nodes, leaves;
	struct attachment {
		uint32_t leaf;	/* a vertex, or NO_VERTEX if the topology lacks the node */
		unsigned port;	/* of the leaf, or 0 */
		uint32_t row;	/* its leaf's, from 0 to `leaves` */
		uint32_t place; /* in `order` */
	} * each;
	uint32_t *leaf_of_row;
	uint8_t *distances; /* between rows */

	/* The nodes leaf by leaf, with near leaves together, and those that have none last. */
	uint32_t *order;
};

/* `cables` has each node's, or NO_CABLE. If no node is on a switch, it is left all zeros. */
void placement_open(struct placement *placement, const struct topology *topology,
		    const uint32_t *cables, size_t nodes);
void placement_close(struct placement *placement);

static inline uint32_t placement_leaf(const struct placement *placement, uint32_t node)
{
	return placement->each ? placement->each[node].leaf : NO_VERTEX;
}

/* With no topology, the order is that of the ranks. */
static inline uint32_t placement_node_at(const struct placement *placement, size_t place)
{
	return placement->order ? placement->order[place] : (uint32_t)place;
}

static inline uint32_t placement_place(const struct placement *placement, uint32_t node)
{
	return placement->each ? placement->each[node].place : node;
}

unsigned placement_distance(const struct placement *placement, uint32_t a, uint32_t b);
