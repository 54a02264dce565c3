/* One end's side of a test: its devices, its domains and its lanes, placed on CPUs. */
#pragma once

#include "fabric/discover.h"
#include "fabric/domain.h"
#include "fabric/verbs.h"

/* Lane i is on rail i % rails, and belongs to thread i % threads. */
struct path {
	/* The caller fills these in. */
	const struct spec *spec;
	struct layout layout;
	bool is_client;
	struct fi_info *entries[RAILS_MAX];
	_Atomic uint64_t *progress;
	const struct cpu_map *cpu_map;
	size_t peers; /* how many each lane may take, one after another */

	size_t rails, threads, lane_count, domain_count;
	struct device devices[RAILS_MAX];
	struct address addresses[RAILS_MAX];
	uint64_t bytes;	      /* about as much memory as it takes */
	struct cpu_list cpus; /* one for each thread */
	struct pcie_tree *tree;
	struct gpu gpus[RAILS_MAX];
	struct memory_source source;
	struct domain *domains;
	struct lane *lanes;
	struct verbs_tuning tuning;

	/* While it is in use with GPU memory: what MLX5_SCATTER_TO_CQE was before. Else NULL. */
	const char *scatter_before;
};

/* `taken` are CPUs that the other end uses on this host. `max_memory` is 0 for this host's. */
int path_open(struct path *path, const struct devices *ports, const struct cpu_list *taken,
	      uint64_t max_memory, struct error *err);
void path_close(struct path *path);

/* A process may hold several paths open, but it uses one at a time. Opening puts one in use. */
void path_suspend(struct path *path);
int path_resume(struct path *path, struct error *err);

/* Choose other CPUs, if it has any of those that a new peer has `taken` on this host. */
void path_keep_off(struct path *path, const struct cpu_list *taken);

/* Make the calling thread the one with this number: pin it, and give it the GPU. */
int path_enter(const struct path *path, size_t thread, struct error *err);

/* Once its lanes have connected: refuse a traffic class or an ordering that did not take. */
int path_check_tuning(const struct path *path, struct error *err);

/* What a result records of this end: host, library, CPUs, pages and devices. */
void path_describe(const struct path *path, struct setup *setup);
