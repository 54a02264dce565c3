/* Which GPU each adapter takes, and what is recorded of the two. */
#include "fabric/gpu.h"

#include <stdlib.h>

/* Its place in the list, which it joins unless it is one of the ports or their interfaces. */
static size_t find_or_add(struct device *all, size_t *count, size_t ports,
			  const struct device *device)
{
	for (size_t i = 0; i < ports; i++)
		if (device_is_on(device, &all[i]))
			return i;
	all[*count] = *device;
	return (*count)++;
}

int gpu_choose(const struct memory_choice *choice, struct pcie_tree *tree,
	       const struct devices *ports, const struct device *devices, size_t count,
	       struct gpu *chosen, struct error *err)
{
	size_t places[RAILS_MAX], total = ports->count;
	struct gpu_list gpus;

	if (memory_list_gpus(choice, &gpus, err))
		return -1;
	struct device *all = allocate(total + count, sizeof(*all));
	const struct gpu **paired = allocate(total + count, sizeof(struct gpu *));

	for (size_t i = 0; i < total; i++)
		all[i] = ports->each[i];
	for (size_t i = 0; i < count; i++)
		places[i] = find_or_add(all, &total, ports->count, &devices[i]);
	gpus_pair(tree, &gpus, all, total, paired);
	for (size_t i = 0; i < count; i++)
		chosen[i] = *paired[places[i]];
	free(paired);
	free(all);
	return 0;
}

void gpu_describe(struct gpu_facts *facts, enum memory_kind kind, const struct gpu *gpu,
		  struct pcie_tree *tree, struct bus_id device)
{
	string_set(&facts->kind, memory_names[kind]);
	facts->number = gpu->number;
	string_set(&facts->name, gpu->name);
	string_set(&facts->bus_id, gpu->bus_id.s);
	string_set(&facts->path, pcie_path_names[pcie_route(tree, device, gpu->bus_id).path]);
	string_set(&facts->pcie, pcie_link(pcie_folder(gpu->bus_id).s).s);
	string_set(&facts->acs, pcie_acs(tree, device, gpu->bus_id));
	string_set(&facts->iommu, pcie_iommu(gpu->bus_id));
}

static void survey_kind(struct survey *survey, enum memory_kind kind, const struct gpu_list *gpus,
			const struct devices *ports)
{
	struct pcie_tree *tree = pcie_tree_open();
	const struct gpu **paired = allocate(ports->count, sizeof(struct gpu *));
	bool is_taken[GPUS_MAX] = { false };

	gpus_pair(tree, gpus, ports->each, ports->count, paired);
	for (size_t i = 0; i < ports->count; i++) {
		struct gpu_facts *row = RECORD_ADD(survey->gpus, gpu_facts);

		gpu_describe(row, kind, paired[i], tree, ports->each[i].bus_id);
		string_set(&row->device, device_port_name(&ports->each[i]).s);
		is_taken[paired[i] - gpus->each] = true;
	}
	for (size_t i = 0; i < gpus->count; i++)
		if (!is_taken[i])
			gpu_describe(RECORD_ADD(survey->gpus, gpu_facts), kind, &gpus->each[i],
				     tree, (struct bus_id){ "" });
	pcie_tree_close(tree);
	free(paired);
}

void gpu_survey(struct survey *survey, unsigned kinds, const struct devices *ports)
{
	struct gpu_list gpus;
	struct error ignored; /* most hosts lack most kinds; a test that asks for one is told why */

	for (enum memory_kind kind = MEMORY_CUDA; kind < MEMORY_KINDS; kind++)
		if (kinds & 1U << kind &&
		    !memory_list_gpus(&(struct memory_choice){ .kind = kind }, &gpus, &ignored))
			survey_kind(survey, kind, &gpus, ports);
}
