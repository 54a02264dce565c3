/* Test buffers, of any kind of memory. They are written to before any clock starts. */
#pragma once

#include "fabric/memory_ops.h"

const struct memory_ops *memory_ops_of(enum memory_kind kind);

/* The GPUs that a choice of a GPU kind leaves: the one that it names, or all. None is an error. */
int memory_list_gpus(const struct memory_choice *choice, struct gpu_list *gpus, struct error *err);

/* `progress` is counted up as pages are touched, since many gigabytes take a while. */
int memory_open(struct memory *memory, size_t bytes, struct memory_source *source,
		_Atomic uint64_t *progress, struct error *err);
void memory_close(struct memory *memory);

static inline bool memory_is_gpu(const struct memory *memory)
{
	return memory->ops->iface != FI_HMEM_SYSTEM;
}

/* Between this memory and the host's, either way, or within the host's. */
int memory_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		struct error *err);

/* Open a GPU's `dmabuf`, unless it is open. */
int memory_export(struct memory *memory, struct error *err);

/* Prepare the calling thread for using this memory through libfabric. */
void memory_enter(const struct memory *memory);
