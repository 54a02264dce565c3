/* Which memory an end's buffers are in. */
#pragma once

#include "host/pcie.h"

enum memory_kind { MEMORY_HOST, MEMORY_CUDA, MEMORY_ROCM, MEMORY_ZE, MEMORY_KINDS };

/* Indexed by that, and NULL-terminated. */
extern const char *const memory_names[];

/* A set of kinds has the bit 1 << kind for each. */
enum { ALL_GPU_KINDS = (1 << MEMORY_KINDS) - (1 << MEMORY_CUDA) };

/* All zeros is the host's. With neither a number nor a bus ID, each device takes its nearest. */
struct memory_choice {
	enum memory_kind kind;
	bool is_given;
	bool is_for_one_end; /* as --cuda is, where --memory is for both */
	bool has_number;
	unsigned number;
	struct bus_id bus_id;
};

/* The option table's kinds of value. */
extern const struct value_kind value_memory;	/* struct memory_choice: "rocm", "cuda:3" */
extern const struct value_kind value_cuda;	/* the same, from a number alone */
extern const struct value_kind value_gpu_kinds; /* a set of kinds, as an unsigned; it is added to */
