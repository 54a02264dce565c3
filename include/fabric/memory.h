/* Test buffers: mapped, placed on the right pages, and touched before any clock starts. */
#pragma once

#include "fabric/cuda.h"
#include "spec/spec.h"

struct memory {
	char *base;
	size_t bytes;
	size_t page_bytes; /* what the kernel really gave; 0 on a GPU */
	struct cuda *cuda; /* set if it is a GPU's, which the CPU must not touch */

	void *mapping;
	size_t mapping_bytes;
};

/* Where buffers come from. */
struct memory_source {
	enum pages pages;
	struct cuda *cuda; /* or NULL */
	const char *path;  /* or NULL */
	uint64_t offset;   /* in that file; it moves on past what was taken */
};

/* `progress` is counted up as pages are touched, since many gigabytes take a while. */
int memory_open(struct memory *memory, size_t bytes, struct memory_source *source,
		_Atomic uint64_t *progress, struct error *err);
void memory_close(struct memory *memory);

/* Copy out a few bytes, which may lie in this memory or in any that is the host's. */
void memory_read(const struct memory *memory, void *to, const char *from, size_t length);

/* How much of this process's memory devices have pinned. */
size_t memory_pinned_bytes(void);
