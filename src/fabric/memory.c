#include "fabric/memory.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/list.h"

/* A runtime packs smaller allocations together, and exports only whole pages. */
#define GPU_PAGE_BYTES (2 * MIB)

const struct memory_ops *memory_ops_of(enum memory_kind kind)
{
	static const struct memory_ops *const table[MEMORY_KINDS] = {
		[MEMORY_HOST] = &host_memory,
		[MEMORY_CUDA] = &cuda_memory,
		[MEMORY_ROCM] = &rocm_memory,
		[MEMORY_ZE] = &ze_memory,
	};

	return table[kind];
}

static bool is_chosen(const struct memory_choice *choice, const struct gpu *gpu)
{
	if (choice->has_number)
		return gpu->number == choice->number;
	return !*choice->bus_id.s || !strcmp(gpu->bus_id.s, choice->bus_id.s);
}

static int refuse_choice(const struct memory_choice *choice, size_t count, struct error *err)
{
	const struct memory_ops *ops = memory_ops_of(choice->kind);
	const char *visible = getenv(ops->visible_variable);
	struct text filter = { "" };

	if (visible)
		filter = text_format(" under %s=%.60s", ops->visible_variable, visible);
	if (!count)
		return error_unsupported(err,
					 "%s finds no GPU%s; %s, and that the job was given GPUs",
					 ops->title, filter.s, ops->no_gpu_remedy);
	return error_unsupported(
		err, "%s has no GPU %s among the %zu that it finds%s; see fabperf info", ops->title,
		choice->has_number ? text_format("%u", choice->number).s : choice->bus_id.s, count,
		filter.s);
}

int memory_list_gpus(const struct memory_choice *choice, struct gpu_list *gpus, struct error *err)
{
	struct gpu_list all = { 0 };

	for (unsigned i = 0; i < GPUS_MAX; i++)
		all.each[i].number = i;
	gpus->count = 0;
	if (memory_ops_of(choice->kind)->list(&all, err))
		return -1;
	for (size_t i = 0; i < all.count; i++)
		if (is_chosen(choice, &all.each[i]))
			gpus->each[gpus->count++] = all.each[i];
	return gpus->count ? 0 : refuse_choice(choice, all.count, err);
}

/* A peer may read it, and must not find what its last user left there. */
static int clear(const struct memory *memory, _Atomic uint64_t *progress, struct error *err)
{
	void *zeros = allocate(1, GPU_PAGE_BYTES);
	int rc = 0;

	for (size_t at = 0; !rc && at < memory->bytes; at += GPU_PAGE_BYTES, ++*progress)
		rc = memory_copy(memory, memory->base + at, zeros, GPU_PAGE_BYTES, err);
	free(zeros);
	return rc;
}

int memory_open(struct memory *memory, size_t bytes, struct memory_source *source,
		_Atomic uint64_t *progress, struct error *err)
{
	*memory = (struct memory){ memory_ops_of(source->kind), .bytes = bytes };
	if (!memory_is_gpu(memory))
		return memory->ops->allocate(memory, source, progress, err);
	memory->bytes = round_up(bytes, GPU_PAGE_BYTES);
	if (!memory->ops->allocate(memory, source, progress, err))
		return clear(memory, progress, err);
	error_prefix(err, "on GPU %u: ", source->gpu->number);
	return -1;
}

void memory_close(struct memory *memory)
{
	if (memory->dmabuf.is_open)
		close(memory->dmabuf.fd);
	if (memory->state)
		memory->ops->free(memory);
	free(memory->state);
	*memory = (struct memory){ 0 };
}

static bool holds(const struct memory *memory, const void *address)
{
	return (uintptr_t)address - (uintptr_t)memory->base < memory->bytes;
}

int memory_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		struct error *err)
{
	bool is_its_own = bytes && (holds(memory, to) || holds(memory, from));

	if (!(is_its_own ? memory->ops : &host_memory)->copy(memory, to, from, bytes, err))
		return 0;
	err->status =
		STATUS_ERROR; /* a GPU that has given memory supports this, so it has failed */
	return -1;
}

int memory_export(struct memory *memory, struct error *err)
{
	if (!memory->dmabuf.is_open && memory->ops->export(memory, err))
		return -1;
	memory->dmabuf.is_open = true;
	return 0;
}

void memory_enter(const struct memory *memory)
{
	if (memory->ops->enter)
		memory->ops->enter(memory);
}
