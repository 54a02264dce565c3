/* What one node of a cluster would run a test on, if its peers were just like it. */
#pragma once

#include "result/record.h"

struct rail_offer {
	const char *provider;
	const char *reason; /* why there is none */
	bool needs_fabric;  /* it has RDMA hardware, and no provider was named */
	uint64_t max_size;
	struct strings rails; /* that provider's devices */
	struct strings ports; /* the active ones, which should all be rails */
};

extern const struct record rail_offer_record;
