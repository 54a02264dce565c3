#include "host/gpu.h"

#include <stdlib.h>

#include "base/list.h"

struct adapter {
	const struct device *device;
	unsigned nearness[GPUS_MAX], best;
};

static unsigned nearness(struct pcie_route route)
{
	return route.path << 8 | route.depth;
}

/* Rails choose first, so that a port for storage or management does not make two share a GPU. */
static int by_precedence(const void *left, const void *right)
{
	const struct adapter *a = left, *b = right;

	if (device_can_be_rail(a->device) != device_can_be_rail(b->device))
		return device_can_be_rail(a->device) ? -1 : 1;
	if (a->best != b->best)
		return a->best > b->best ? -1 : 1;
	if (a->device->bytes_per_s != b->device->bytes_per_s)
		return a->device->bytes_per_s > b->device->bytes_per_s ? -1 : 1;
	return a->device < b->device ? -1 : 1;
}

void gpus_pair(struct pcie_tree *tree, const struct gpu_list *gpus, const struct device *devices,
	       size_t count, const struct gpu **chosen)
{
	struct adapter *adapters = allocate(count, sizeof(*adapters));
	size_t load[GPUS_MAX] = { 0 };

	for (size_t i = 0; i < count; i++) {
		adapters[i].device = &devices[i];
		for (size_t gpu = 0; gpu < gpus->count; gpu++) {
			adapters[i].nearness[gpu] = nearness(
				pcie_route(tree, devices[i].bus_id, gpus->each[gpu].bus_id));
			adapters[i].best = MAX(adapters[i].best, adapters[i].nearness[gpu]);
		}
	}
	qsort(adapters, count, sizeof(*adapters), by_precedence);
	for (const struct adapter *adapter = adapters; adapter < adapters + count; adapter++) {
		size_t taken = 0;

		for (size_t gpu = 1; gpu < gpus->count; gpu++)
			if (adapter->nearness[gpu] == adapter->best &&
			    (adapter->nearness[taken] < adapter->best || load[gpu] < load[taken]))
				taken = gpu;
		load[taken]++;
		chosen[adapter->device - devices] = &gpus->each[taken];
	}
	free(adapters);
}
