/*
 * Memory that faults when the CPU touches it, as a GPU's would. A second mapping, right behind the
 * first, is how copies and the strict provider get at it.
 */
#include "stand_in.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ARENA_BYTES ((size_t)256 << 20)

struct stand_in_gpu stand_in_gpus[STAND_IN_GPUS_MAX];
unsigned stand_in_count;

static enum fi_hmem_iface own_iface;
static char *arena;
static struct allocation {
	char *base;
	size_t bytes;
	unsigned gpu;
} allocations[128];
static size_t allocated, alive, used;
static atomic_ulong copies;

static unsigned long setting(const char *name)
{
	const char *value = getenv(name);

	return value ? strtoul(value, NULL, 10) : 0;
}

static void list_gpus(const char *visible)
{
	const char *list = getenv("STAND_IN_GPUS");
	struct stand_in_gpu all[STAND_IN_GPUS_MAX];
	unsigned count = 0;
	char *end;

	for (list = list ? list : "ffff:00"; *list && count < STAND_IN_GPUS_MAX;
	     list = end + (*end == ','), count++) {
		all[count].domain = (unsigned)strtoul(list, &end, 16);
		all[count].bus = (unsigned)strtoul(end + 1, &end, 16);
		snprintf(all[count].name, sizeof(all->name), "Stand-in GPU %u", count);
	}
	for (; !visible && stand_in_count < count; stand_in_count++)
		stand_in_gpus[stand_in_count] = all[stand_in_count];
	for (; visible && *visible && stand_in_count < count; visible = end + (*end == ',')) {
		unsigned long number = strtoul(visible, &end, 10);

		if (end == visible || number >= count)
			break;
		stand_in_gpus[stand_in_count++] = all[number];
	}
}

void stand_in_start(enum fi_hmem_iface iface, const char *variable)
{
	Dl_info self;

	if (arena)
		return;
	own_iface = iface;
	list_gpus(getenv(variable));
	arena = mmap(NULL, 2 * ARENA_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
		     -1, 0);
	if (mprotect(arena + ARENA_BYTES, ARENA_BYTES, PROT_READ | PROT_WRITE) ||
	    !dladdr(&arena, &self) || !dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_GLOBAL))
		abort();
}

void *stand_in_allocate(unsigned gpu, size_t bytes)
{
	if (bytes > ARENA_BYTES - used || allocated == sizeof(allocations) / sizeof(*allocations))
		return NULL;
	allocations[allocated] = (struct allocation){ arena + used, bytes, gpu };
	used += bytes;
	alive++;
	return allocations[allocated++].base;
}

static struct allocation *find(const void *address, size_t bytes)
{
	for (struct allocation *each = allocations; each < allocations + allocated; each++) {
		size_t offset = (uintptr_t)address - (uintptr_t)each->base;

		if (offset < each->bytes && bytes <= each->bytes - offset)
			return each;
	}
	return NULL;
}

bool stand_in_free(const void *address)
{
	struct allocation *allocation = find(address, 0);

	if (!allocation || allocation->base != address)
		return false;
	allocation->bytes = 0;
	if (!--alive)
		allocated = used = 0;
	return true;
}

static void *shadow(const void *address, size_t bytes)
{
	return find(address, bytes) ? (char *)address + ARENA_BYTES : (void *)address;
}

bool stand_in_copy(void *to, const void *from, size_t bytes)
{
	if ((!find(to, bytes) && !find(from, bytes)) || ++copies == setting("STAND_IN_FAILED_COPY"))
		return false;
	memcpy(shadow(to, bytes), shadow(from, bytes), bytes);
	return true;
}

int stand_in_export(const void *address, size_t bytes, size_t offset)
{
	const char *base = (const char *)address - offset;

	if (!find(address, bytes) || setting("STAND_IN_NO_DMABUF"))
		return -1;
	int fd = memfd_create("dma-buf", MFD_CLOEXEC);

	if (write(fd, &base, sizeof(base)) != sizeof(base))
		abort();
	return fd;
}

struct stand_in_owner stand_in_owner(const void *address)
{
	const struct allocation *allocation = find(address, 0);

	return allocation ? (struct stand_in_owner){ own_iface, (int)allocation->gpu }
			  : (struct stand_in_owner){ FI_HMEM_SYSTEM, 0 };
}

void *stand_in_reach(const void *address)
{
	return shadow(address, 0);
}
