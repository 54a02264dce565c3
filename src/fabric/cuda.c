#include "fabric/cuda.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "base/units.h"

#define DRIVER "libcuda.so.1"

enum { ATTRIBUTE_SYNC_MEMOPS = 6 };

/* The driver's calls, in the order of `symbols`. A device address is 64 bits, as a pointer is. */
struct calls {
	int (*init)(unsigned flags);
	int (*describe)(int code, const char **text);
	int (*find)(int *device, int number);
	int (*name)(char *name, int capacity, int device);
	int (*retain)(void **context, int device);
	int (*release)(int device);
	int (*enter)(void *context);
	int (*allocate)(char **address, size_t bytes);
	int (*free)(char *address);
	int (*read)(void *to, const char *from, size_t bytes);
	int (*fill)(char *address, unsigned char value, size_t bytes);
	int (*synchronize)(void);
	int (*set_attribute)(const void *value, int attribute, char *address);
};

static const char *const symbols[] = {
	"cuInit",
	"cuGetErrorString",
	"cuDeviceGet",
	"cuDeviceGetName",
	"cuDevicePrimaryCtxRetain",
	"cuDevicePrimaryCtxRelease",
	"cuCtxSetCurrent",
	"cuMemAlloc_v2",
	"cuMemFree_v2",
	"cuMemcpyDtoH_v2",
	"cuMemsetD8_v2",
	"cuCtxSynchronize",
	"cuPointerSetAttribute",
};

_Static_assert(sizeof(struct calls) == sizeof(symbols), "a symbol for each call");

struct cuda {
	struct calls calls;
	int device;
	void *context;
	char name[96];
};

static int fail(const struct cuda *cuda, const char *action, int code, struct error *err)
{
	const char *text = NULL;

	cuda->calls.describe(code, &text);
	return error_unfit(err, "cuda", "cannot %s: %s; see nvidia-smi", action,
			   text ? text : "the driver does not say why");
}

/* The driver stays loaded: it does not survive being unloaded. */
static int find_gpu(struct cuda *cuda, uint64_t number, struct error *err)
{
	void *driver = dlopen(DRIVER, RTLD_NOW), *found[COUNT_OF(symbols)];

	if (!driver)
		return error_unfit(err, "cuda", "there is no CUDA driver here (%s)", dlerror());
	for (size_t i = 0; i < COUNT_OF(symbols); i++)
		if (!(found[i] = dlsym(driver, symbols[i])))
			return error_unfit(err, "cuda", "%s lacks %s; upgrade it", DRIVER,
					   symbols[i]);
	memcpy(&cuda->calls, found, sizeof(found));

	int rc = cuda->calls.init(0);

	rc = rc ? rc : cuda->calls.find(&cuda->device, (int)number);
	rc = rc ? rc : cuda->calls.name(cuda->name, sizeof(cuda->name), cuda->device);
	return rc ? fail(cuda, text_format("use GPU %d", (int)number).s, rc, err) : 0;
}

int cuda_check(uint64_t number, struct error *err)
{
	struct cuda cuda;

	return find_gpu(&cuda, number, err);
}

int cuda_open(struct cuda **opened, uint64_t number, struct error *err)
{
	struct cuda *cuda = *opened = calloc(1, sizeof(*cuda));

	if (!cuda)
		return error_no_memory(err);
	if (find_gpu(cuda, number, err))
		return -1;

	int rc = cuda->calls.retain(&cuda->context, cuda->device);

	rc = rc ? rc : cuda->calls.enter(cuda->context);
	return rc ? fail(cuda, "open the GPU", rc, err) : 0;
}

void cuda_close(struct cuda *cuda)
{
	if (cuda && cuda->context)
		cuda->calls.release(cuda->device);
	free(cuda);
}

void cuda_enter(const struct cuda *cuda)
{
	cuda->calls.enter(cuda->context);
}

int cuda_device(const struct cuda *cuda)
{
	return cuda->device;
}

const char *cuda_name(const struct cuda *cuda)
{
	return cuda->name;
}

int cuda_allocate(const struct cuda *cuda, size_t bytes, char **base, struct error *err)
{
	const unsigned on = 1; /* an adapter may use the memory, so copies must not run ahead */
	int rc = cuda->calls.allocate(base, bytes);

	rc = rc ? rc : cuda->calls.set_attribute(&on, ATTRIBUTE_SYNC_MEMOPS, *base);
	rc = rc ? rc : cuda->calls.fill(*base, 0, bytes); /* a peer may read it */
	rc = rc ? rc : cuda->calls.synchronize();
	return rc ? fail(cuda, text_format("allocate %s", memory_text(bytes).s).s, rc, err) : 0;
}

void cuda_free(const struct cuda *cuda, char *base)
{
	cuda->calls.free(base);
}

void cuda_read(const struct cuda *cuda, void *to, const char *from, size_t length)
{
	if (cuda->calls.read(to, from, length))
		memset(to, 0, length);
}
