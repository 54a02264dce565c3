/* What each kind of memory provides. A kind has a file of its own, and a row in memory.c's table.
 */
#pragma once

#include <rdma/fi_domain.h>

#include "host/gpu.h"
#include "spec/spec.h"

struct memory {
	const struct memory_ops *ops;
	char *base; /* the CPU must not touch a GPU's */
	size_t bytes;
	size_t page_bytes; /* what the kernel really gave; 0 on a GPU */
	int device;	   /* a GPU's, as libfabric wants it */
	void *state;	   /* the kind's own */

	struct dmabuf {
		bool is_open;
		int fd;
		uint64_t offset; /* of `base`, in that file */
	} dmabuf;
};

/* Where buffers come from. */
struct memory_source {
	enum memory_kind kind;
	const struct gpu *gpu; /* for any kind but the host's, which has the rest */
	enum pages pages;
	const char *path; /* or NULL */
	uint64_t offset;  /* in that file; it moves on past what was taken */
};

/* The host's has only `allocate`, `free` and `copy`. */
struct memory_ops {
	enum fi_hmem_iface iface;
	const char *title;
	const char *visible_variable; /* it hides and renumbers GPUs */
	const char *no_gpu_remedy;
	const char *build_remedy;  /* for a libfabric that does not know the kind */
	const char *direct_remedy; /* for an adapter that cannot reach it */

	int (*list)(struct gpu_list *gpus, struct error *err);

	/* `bytes` is set, and `state` is for free(). `free` follows even if this fails. */
	int (*allocate)(struct memory *memory, struct memory_source *source,
			_Atomic uint64_t *progress, struct error *err);
	void (*free)(struct memory *memory);

	/* Between this memory and the host's, either way. It is complete on return. */
	int (*copy)(const struct memory *memory, void *to, const void *from, size_t bytes,
		    struct error *err);

	/* Fills in the file and the offset of `dmabuf`. The caller closes the file. */
	int (*export)(struct memory *memory, struct error *err);

	/* Prepare the calling thread for libfabric's own copies. NULL where that takes nothing. */
	void (*enter)(const struct memory *memory);
};

extern const struct memory_ops host_memory, cuda_memory, rocm_memory, ze_memory;

/* How much of this process's memory devices have pinned. */
size_t host_pinned_bytes(void);
