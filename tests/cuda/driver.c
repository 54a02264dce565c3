/*
 * A stand-in for the CUDA driver, with one GPU. Its memory faults when the CPU touches it, as a
 * GPU's would. A second mapping, right behind the first, is how the strict provider gets at it.
 */
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { SUCCESS = 0, OUT_OF_MEMORY = 2, INVALID_DEVICE = 101, INVALID_CONTEXT = 201 };

#define GPU_BYTES ((size_t)64 << 20)

static char *forbidden;
static size_t used;
static _Thread_local void *current;

void *stand_in_reach(const void *address)
{
	size_t offset = (uintptr_t)address - (uintptr_t)forbidden;

	return forbidden && offset < GPU_BYTES ? forbidden + GPU_BYTES + offset : (void *)address;
}

int cuInit(unsigned flags)
{
	(void)flags;
	if (forbidden)
		return SUCCESS;
	forbidden = mmap(NULL, 2 * GPU_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return mprotect(forbidden + GPU_BYTES, GPU_BYTES, PROT_READ | PROT_WRITE) ? OUT_OF_MEMORY
										  : SUCCESS;
}

int cuGetErrorString(int code, const char **text)
{
	*text = code == OUT_OF_MEMORY	 ? "out of memory"
		: code == INVALID_DEVICE ? "invalid device ordinal"
					 : "invalid device context";
	return SUCCESS;
}

int cuDeviceGet(int *device, int ordinal)
{
	*device = ordinal;
	return ordinal ? INVALID_DEVICE : SUCCESS;
}

int cuDeviceGetName(char *name, int capacity, int device)
{
	snprintf(name, (size_t)capacity, "Stand-in GPU %d", device);
	return SUCCESS;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
	*context = &used;
	return device ? INVALID_DEVICE : SUCCESS;
}

int cuDevicePrimaryCtxRelease(int device)
{
	used = 0;
	return device ? INVALID_DEVICE : SUCCESS;
}

int cuCtxSetCurrent(void *context)
{
	current = context;
	return SUCCESS;
}

int cuMemAlloc_v2(char **address, size_t bytes)
{
	if (!current)
		return INVALID_CONTEXT;
	if (bytes > GPU_BYTES - used)
		return OUT_OF_MEMORY;
	*address = forbidden + used;
	used += bytes;
	return SUCCESS;
}

int cuMemFree_v2(char *address)
{
	return stand_in_reach(address) == address ? INVALID_CONTEXT : SUCCESS;
}

int cuMemcpyDtoH_v2(void *to, const char *from, size_t bytes)
{
	if (!current)
		return INVALID_CONTEXT;
	memcpy(to, stand_in_reach(from), bytes);
	return SUCCESS;
}

int cuMemsetD8_v2(char *address, unsigned char value, size_t bytes)
{
	memset(stand_in_reach(address), value, bytes);
	return SUCCESS;
}

int cuCtxSynchronize(void)
{
	return current ? SUCCESS : INVALID_CONTEXT;
}

int cuPointerSetAttribute(const void *value, int attribute, char *address)
{
	(void)value, (void)attribute;
	return stand_in_reach(address) == address ? INVALID_CONTEXT : SUCCESS;
}
