/* What one node of a cluster would run a test on, if its peers were just like it. */
#pragma once

#include "result/record.h"

struct rail_offer {
	const char *provider;
	const char *reason; /* why there is none */
	bool needs_fabric;  /* it has RDMA hardware, and no provider was named */
	uint64_t max_size;
	uint64_t exclusions;	       /* a bit for each of the spec's excluded names that it has */
	struct strings rails;	       /* that provider's devices */
	struct strings ports;	       /* the active ones, which should all be rails */
	struct strings internal_ports; /* the active ones that cannot reach another node */
	const char *device, *address;  /* that it would take */
	struct strings subnets;	       /* of that device, but for link-local ones and loopback */

	/* Where it is in a topology: its RDMA port, and Slurm's variables. */
	const char *guid, *gid;
	uint64_t port;
	const char *topology_address, *topology_pattern;
};

/* One for each rank. That of a rank that is not present has nothing in it. */
struct rail_offers {
	struct rail_offer *each;
	size_t count;
};

extern const struct record rail_offer_record;
