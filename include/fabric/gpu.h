/* GPU memory on an adapter: which GPU it takes, how that is registered, and why that fails. */
#pragma once

#include "fabric/memory.h"
#include "result/survey.h"

/*
 * A GPU for each of a test's devices. All of the host's ports are paired, so that a port has the
 * same GPU in every test, whichever others take part.
 */
int gpu_choose(const struct memory_choice *choice, struct pcie_tree *tree,
	       const struct devices *ports, const struct device *devices, size_t count,
	       struct gpu *chosen, struct error *err);

/* What the system tells of a GPU, and of the way to it from the adapter at `device`. */
void gpu_describe(struct gpu_facts *facts, enum memory_kind kind, const struct gpu *gpu,
		  struct pcie_tree *tree, struct bus_id device);

/* Add a row for each port with its GPU, and for each other GPU, of this set of kinds. */
void gpu_survey(struct survey *survey, unsigned kinds, const struct devices *ports);

struct domain;

/* `attributes` are complete, as for host memory. It records the way in `domain->registration`. */
int gpu_register(struct domain *domain, struct fi_mr_attr attributes, struct fid_mr **region,
		 struct error *err);

/*
 * Why a provider that has entries for host memory has none for a GPU's. `devices` lists their
 * names. `provider` is empty if the test names none, and no RDMA port has its own.
 */
int gpu_explain_no_offer(enum memory_kind kind, const char *provider, const char *endpoint,
			 const char *devices, struct error *err);
