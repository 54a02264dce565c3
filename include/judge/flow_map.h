/* A flow, and a hash table from flows to numbers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/util.h"

#define NOBODY UINT32_MAX

/* One sender's traffic to one receiver. Whatever repeats a flow repeats all of this struct. */
struct flow {
	uint32_t from, to;
};

static inline struct flow flow_turned(struct flow flow)
{
	return (struct flow){ flow.to, flow.from };
}

/* The same for both directions between two nodes. */
static inline struct flow flow_pair(struct flow flow)
{
	return flow.from < flow.to ? flow : flow_turned(flow);
}

struct flows {
	struct flow *each;
	size_t count;
};

/* All zeros is an empty map. */
struct flow_map {
	struct flow_slot *slots;
	size_t count, capacity;
};

/* NOBODY if the flow is not in the map. */
uint32_t flow_map_get(const struct flow_map *map, struct flow flow);
void flow_map_put(struct flow_map *map, struct flow flow, uint32_t value);

/* Leaves the map empty. */
void flow_map_free(struct flow_map *map);
