/* The memory of Intel's GPUs, through Level Zero. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "base/list.h"
#include "fabric/memory_ops.h"
#include "fabric/ze_api.h"

struct ze {
	ZE_CALLS(API_POINTER)
	ze_driver_handle_t driver;
	uint32_t count;
	ze_device_handle_t gpus[GPUS_MAX];
	ze_context_handle_t context;
	ze_command_list_handle_t copies;
};

static const struct runtime runtime = {
	"libze_loader.so.1",
	"install Level Zero's loader, and Intel's GPU driver for it",
	.symbols = (const char *const[]){ ZE_CALLS(API_SYMBOL) NULL },
};

/* Level Zero has no call that puts a code into words. */
static const char *cause_of(ze_result_t code)
{
	switch (code) {
	case ZE_RESULT_ERROR_DEVICE_LOST:
		return "the GPU has hung or was reset";
	case ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY:
		return "out of memory";
	case ZE_RESULT_ERROR_UNSUPPORTED_SIZE:
		return "that is too large for one allocation";
	case ZE_RESULT_ERROR_UNSUPPORTED_FEATURE:
		return "the driver does not support that";
	default:
		return "see ze_result_t in ze_api.h";
	}
}

static int check(ze_result_t code, const char *action, struct error *err)
{
	return code ? error_unsupported(err, "Level Zero cannot %s: %s (%#x)", action,
					cause_of(code), (unsigned)code)
		    : 0;
}

/* The first driver's GPUs, since libfabric knows no others. */
static int start(struct ze *ze, struct error *err)
{
	uint32_t drivers = 1;

	if (runtime_load(&runtime, ze, err))
		return -1;
	ze_result_t rc = ze->zeInit(ZE_INIT_FLAG_GPU_ONLY);

	rc = rc ? rc : ze->zeDriverGet(&drivers, &ze->driver);
	if (rc == ZE_RESULT_ERROR_UNINITIALIZED || !drivers)
		return 0; /* no driver has a GPU */
	ze->count = GPUS_MAX;
	return check(rc ? rc : ze->zeDeviceGet(ze->driver, &ze->count, ze->gpus), "start", err);
}

static ze_result_t describe(const struct ze *ze, struct gpu *gpu)
{
	ze_device_properties_t properties = { .stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES };
	ze_pci_ext_properties_t pci = { .stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES };
	ze_result_t rc = ze->zeDeviceGetProperties(ze->gpus[gpu->number], &properties);

	rc = rc ? rc : ze->zeDevicePciGetPropertiesExt(ze->gpus[gpu->number], &pci);
	TEXT_COPY(gpu->name, properties.name);
	gpu->bus_id = bus_id_of(pci.address.domain, pci.address.bus, pci.address.device,
				pci.address.function);
	return rc;
}

static int ze_list(struct gpu_list *gpus, struct error *err)
{
	struct ze ze = { 0 };
	ze_result_t rc = 0;

	if (start(&ze, err))
		return -1;
	for (; !rc && gpus->count < ze.count; gpus->count++)
		rc = describe(&ze, &gpus->each[gpus->count]);
	return check(rc, "describe a GPU", err);
}

static int ze_allocate(struct memory *memory, struct memory_source *source,
		       _Atomic uint64_t *progress, struct error *err)
{
	const ze_context_desc_t context = { .stype = ZE_STRUCTURE_TYPE_CONTEXT_DESC };
	const ze_command_queue_desc_t queue = { .stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
						.mode = ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS };
	const ze_external_memory_export_desc_t exportable = {
		.stype = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
		.flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF
	};
	const ze_device_mem_alloc_desc_t wanted = { .stype =
							    ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC,
						    .pNext = &exportable };
	struct ze *ze = memory->state = allocate(1, sizeof(*ze));
	void *base = NULL;

	if (start(ze, err))
		return -1;
	memory->device = (int)source->gpu->number;

	ze_device_handle_t gpu = ze->gpus[memory->device];
	ze_result_t rc = ze->zeContextCreate(ze->driver, &context, &ze->context);

	++*progress;
	rc = rc ? rc : ze->zeCommandListCreateImmediate(ze->context, gpu, &queue, &ze->copies);
	rc = rc ? rc : ze->zeMemAllocDevice(ze->context, &wanted, memory->bytes, 0, gpu, &base);
	memory->base = base;
	return check(rc, text_format("allocate %s", memory_text(memory->bytes).s).s, err);
}

static void ze_free(struct memory *memory)
{
	const struct ze *ze = memory->state;

	if (ze->copies)
		ze->zeCommandListDestroy(ze->copies);
	if (memory->base)
		ze->zeMemFree(ze->context, memory->base);
	if (ze->context)
		ze->zeContextDestroy(ze->context);
}

static int ze_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		   struct error *err)
{
	const struct ze *ze = memory->state;

	return check(ze->zeCommandListAppendMemoryCopy(ze->copies, to, from, bytes, NULL, 0, NULL),
		     "copy", err);
}

static int ze_export(struct memory *memory, struct error *err)
{
	const struct ze *ze = memory->state;
	ze_external_memory_export_fd_t file = { .stype =
							ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
						.flags = ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF,
						.fd = -1 };
	ze_memory_allocation_properties_t properties = {
		.stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, .pNext = &file
	};

	if (check(ze->zeMemGetAllocProperties(ze->context, memory->base, &properties, NULL),
		  "export it", err))
		return -1;
	memory->dmabuf.fd = fcntl(file.fd, F_DUPFD_CLOEXEC, 0); /* the driver keeps its own */
	if (memory->dmabuf.fd < 0)
		return error_unsupported(err, "Level Zero cannot export it: %s", strerror(errno));
	return 0;
}

const struct memory_ops ze_memory = {
	.iface = FI_HMEM_ZE,
	.title = "Level Zero",
	.visible_variable = "ZE_AFFINITY_MASK",
	.no_gpu_remedy = "check xpu-smi discovery, access to /dev/dri",
	.build_remedy = "--with-ze",
	.direct_remedy = "use a kernel with CONFIG_DMABUF_MOVE_NOTIFY and CONFIG_PCI_P2PDMA",
	.list = ze_list,
	.allocate = ze_allocate,
	.free = ze_free,
	.copy = ze_copy,
	.export = ze_export,
};
