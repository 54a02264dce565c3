/* The memory of NVIDIA's GPUs, through the CUDA driver. */
#include "base/list.h"
#include "fabric/cuda_api.h"
#include "fabric/memory_ops.h"

struct cuda {
	CUDA_CALLS(API_POINTER)
	CUDA_NEWER_CALL(API_POINTER)
	CUcontext context;
};

static const struct runtime runtime = {
	"libcuda.so.1",
	"install NVIDIA's driver, or start the container with its GPUs (--nv, --gpus)",
	(const char *const[]){ CUDA_CALLS(API_SYMBOL) NULL }, CUDA_NEWER_CALL(API_SYMBOL)
};

static int check(const struct cuda *cuda, CUresult code, const char *action, struct error *err)
{
	const char *text = NULL;

	if (!code)
		return 0;
	cuda->cuGetErrorString(code, &text);
	return error_unsupported(err, "CUDA cannot %s: %s", action,
				 text ? text : "the driver does not say why");
}

static CUresult describe(const struct cuda *cuda, struct gpu *gpu)
{
	struct text bus_id = { "" };
	CUdevice device;
	CUresult rc = cuda->cuDeviceGet(&device, (int)gpu->number);

	rc = rc ? rc : cuda->cuDeviceGetName(gpu->name, sizeof(gpu->name), device);
	rc = rc ? rc : cuda->cuDeviceGetPCIBusId(bus_id.s, sizeof(bus_id.s), device);
	gpu->bus_id = bus_id_parse(bus_id.s);
	return rc;
}

static int cuda_list(struct gpu_list *gpus, struct error *err)
{
	struct cuda cuda;
	int count = 0;

	if (runtime_load(&runtime, &cuda, err))
		return -1;
	CUresult rc = cuda.cuInit(0);

	rc = rc ? rc : cuda.cuDeviceGetCount(&count);
	for (; !rc && gpus->count < MIN((size_t)count, GPUS_MAX); gpus->count++)
		rc = describe(&cuda, &gpus->each[gpus->count]);
	if (rc == CUDA_ERROR_NO_DEVICE || !check(&cuda, rc, "start", err))
		return 0;
	TEXT_APPEND(err->text,
		    "; check nvidia-smi, and with NVSwitch that nvidia-fabricmanager runs");
	return -1;
}

static int cuda_allocate(struct memory *memory, struct memory_source *source,
			 _Atomic uint64_t *progress, struct error *err)
{
	const unsigned on = 1; /* an adapter may use the memory, so copies must not run ahead */
	struct cuda *cuda = memory->state = allocate(1, sizeof(*cuda));
	CUdeviceptr base = 0;

	if (runtime_load(&runtime, cuda, err))
		return -1;
	CUresult rc = cuda->cuDeviceGet(&memory->device, (int)source->gpu->number);

	rc = rc ? rc : cuda->cuDevicePrimaryCtxRetain(&cuda->context, memory->device);
	++*progress;
	rc = rc ? rc : cuda->cuCtxSetCurrent(cuda->context);
	rc = rc ? rc : cuda->cuMemAlloc_v2(&base, memory->bytes);
	rc = rc ? rc : cuda->cuPointerSetAttribute(&on, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, base);
	memory->base = (char *)(uintptr_t)base; /* NOLINT(performance-no-int-to-ptr) */
	return check(cuda, rc, text_format("allocate %s", memory_text(memory->bytes).s).s, err);
}

/* A thread may drive devices that have different GPUs, so each call sets its own context. */
static void cuda_enter(const struct memory *memory)
{
	const struct cuda *cuda = memory->state;

	cuda->cuCtxSetCurrent(cuda->context);
}

static void cuda_free(struct memory *memory)
{
	const struct cuda *cuda = memory->state;

	if (!cuda->context)
		return;
	cuda_enter(memory);
	if (memory->base)
		cuda->cuMemFree_v2((uintptr_t)memory->base);
	cuda->cuDevicePrimaryCtxRelease_v2(memory->device);
}

static int cuda_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		     struct error *err)
{
	const struct cuda *cuda = memory->state;

	cuda_enter(memory);

	CUresult rc = cuda->cuMemcpy((uintptr_t)to, (uintptr_t)from, bytes);

	return check(cuda, rc ? rc : cuda->cuCtxSynchronize(), "copy", err);
}

static CUresult export_as(struct memory *memory, unsigned long long flags)
{
	const struct cuda *cuda = memory->state;

	return cuda->cuMemGetHandleForAddressRange(&memory->dmabuf.fd, (uintptr_t)memory->base,
						   memory->bytes,
						   CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, flags);
}

static int cuda_export(struct memory *memory, struct error *err)
{
	const struct cuda *cuda = memory->state;

	if (!cuda->cuMemGetHandleForAddressRange)
		return error_unsupported(err, "the CUDA driver is older than 11.7");
	cuda_enter(memory);

	/* GB200 and GB300 need the PCIe mapping, which other GPUs and older drivers refuse. */
	CUresult rc = export_as(memory, CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE);

	return check(cuda, rc ? export_as(memory, 0) : rc, "export it", err);
}

const struct memory_ops cuda_memory = {
	.iface = FI_HMEM_CUDA,
	.title = "CUDA",
	.visible_variable = "CUDA_VISIBLE_DEVICES",
	.no_gpu_remedy = "check nvidia-smi",
	.build_remedy = "--with-cuda, and let it find libcudart.so",
	.direct_remedy = "load nvidia-peermem, or for dma-buf use NVIDIA's open kernel modules",
	.list = cuda_list,
	.allocate = cuda_allocate,
	.free = cuda_free,
	.copy = cuda_copy,
	.export = cuda_export,
	.enter = cuda_enter,
};
