/* A host's GPUs, and which of them each adapter takes. */
#pragma once

#include "host/device.h"

enum { GPUS_MAX = 64 };

struct gpu {
	unsigned number; /* its runtime's, which CUDA_VISIBLE_DEVICES and its kin change */
	struct bus_id bus_id;
	char name[96];
};

struct gpu_list {
	size_t count;
	struct gpu each[GPUS_MAX];
};

/*
 * Give each device the GPU that is nearest to it, and of those that are equally near, the one that
 * has the fewest devices. There must be a GPU.
 */
void gpus_pair(struct pcie_tree *tree, const struct gpu_list *gpus, const struct device *devices,
	       size_t count, const struct gpu **chosen);
