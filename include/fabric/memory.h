/* Test buffers: mapped, placed on the right pages, and touched before any clock starts. */
#pragma once

#include "model/spec.h"

struct memory {
	char *base;
	size_t bytes;
	size_t page_bytes; /* what the kernel really gave */

	void *mapping;
	size_t mapping_bytes;
};

/* `progress` is counted up as pages are touched, since many gigabytes take a while. */
int memory_open(struct memory *memory, size_t bytes, enum pages pages, _Atomic uint64_t *progress,
		struct error *err);
void memory_close(struct memory *memory);
