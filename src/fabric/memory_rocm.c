/* The memory of AMD's GPUs, through the HSA runtime, which libfabric uses too. */
#include "base/list.h"
#include "fabric/hsa_api.h"
#include "fabric/memory_ops.h"

struct rocm {
	HSA_CALLS(API_POINTER)
	HSA_NEWER_CALL(API_POINTER)
	size_t count;
	hsa_agent_t gpus[GPUS_MAX];
	hsa_amd_memory_pool_t pool;
};

static const struct runtime runtime = { "libhsa-runtime64.so.1",
					"install ROCm, and put its lib folder in LD_LIBRARY_PATH",
					(const char *const[]){ HSA_CALLS(API_SYMBOL) NULL },
					HSA_NEWER_CALL(API_SYMBOL) };

static int check(const struct rocm *rocm, hsa_status_t code, const char *action, struct error *err)
{
	const char *text = NULL;

	if (!code)
		return 0;
	rocm->hsa_status_string(code, &text);
	return error_unsupported(err, "ROCm cannot %s: %s", action,
				 text ? text : "the runtime does not say why");
}

/* The CPUs are agents too. */
static hsa_status_t keep_if_gpu(hsa_agent_t agent, void *data)
{
	struct rocm *rocm = data;
	hsa_device_type_t type;
	hsa_status_t rc = rocm->hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, &type);

	if (!rc && type == HSA_DEVICE_TYPE_GPU && rocm->count < GPUS_MAX)
		rocm->gpus[rocm->count++] = agent;
	return rc;
}

static int start(struct rocm *rocm, struct error *err)
{
	if (runtime_load(&runtime, rocm, err))
		return -1;
	hsa_status_t rc = rocm->hsa_init();

	if (rc == HSA_STATUS_ERROR_OUT_OF_RESOURCES)
		return 0; /* which is its word for a /dev/kfd that it cannot open */
	return check(rocm, rc ? rc : rocm->hsa_iterate_agents(keep_if_gpu, rocm), "start", err);
}

static hsa_status_t describe(const struct rocm *rocm, struct gpu *gpu)
{
	hsa_agent_t agent = rocm->gpus[gpu->number];
	uint32_t domain = 0, place = 0;
	hsa_status_t rc =
		rocm->hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_PRODUCT_NAME, gpu->name);

	rc = rc ? rc : rocm->hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_DOMAIN, &domain);
	rc = rc ? rc : rocm->hsa_agent_get_info(agent, HSA_AMD_AGENT_INFO_BDFID, &place);
	/* A GPU is function 0. The driver puts the number of a partition in those three bits. */
	gpu->bus_id = bus_id_of(domain, place >> 8 & 0xff, place >> 3 & 0x1f, 0);
	return rc;
}

static int rocm_list(struct gpu_list *gpus, struct error *err)
{
	struct rocm rocm = { 0 };
	hsa_status_t rc = 0;

	if (start(&rocm, err))
		return -1;
	for (; !rc && gpus->count < rocm.count; gpus->count++)
		rc = describe(&rocm, &gpus->each[gpus->count]);
	return check(&rocm, rc, "describe a GPU", err);
}

/* The pool that hipMalloc takes from. */
static hsa_status_t keep_if_coarse(hsa_amd_memory_pool_t pool, void *data)
{
	struct rocm *rocm = data;
	hsa_amd_segment_t segment;
	uint32_t flags = 0;
	hsa_status_t rc = rocm->hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_SEGMENT,
							     &segment);

	if (!rc && segment == HSA_AMD_SEGMENT_GLOBAL)
		rc = rocm->hsa_amd_memory_pool_get_info(pool, HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS,
							&flags);
	if (!(flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED))
		return rc;
	rocm->pool = pool;
	return HSA_STATUS_INFO_BREAK;
}

static int rocm_allocate(struct memory *memory, struct memory_source *source,
			 _Atomic uint64_t *progress, struct error *err)
{
	struct rocm *rocm = memory->state = allocate(1, sizeof(*rocm));
	void *base = NULL;

	if (start(rocm, err))
		return -1;
	++*progress;
	memory->device = (int)source->gpu->number;

	hsa_status_t rc = rocm->hsa_amd_agent_iterate_memory_pools(rocm->gpus[memory->device],
								   keep_if_coarse, rocm);

	if (!rc)
		return error_unsupported(err, "ROCm lists no memory of the GPU's own");
	if (rc == HSA_STATUS_INFO_BREAK)
		rc = rocm->hsa_amd_memory_pool_allocate(rocm->pool, memory->bytes, 0, &base);
	memory->base = base;
	return check(rocm, rc, text_format("allocate %s", memory_text(memory->bytes).s).s, err);
}

static void rocm_free(struct memory *memory)
{
	const struct rocm *rocm = memory->state;

	if (memory->base)
		rocm->hsa_amd_memory_pool_free(memory->base);
}

static int rocm_copy(const struct memory *memory, void *to, const void *from, size_t bytes,
		     struct error *err)
{
	const struct rocm *rocm = memory->state;

	return check(rocm, rocm->hsa_memory_copy(to, from, bytes), "copy", err);
}

static int rocm_export(struct memory *memory, struct error *err)
{
	const struct rocm *rocm = memory->state;

	if (!rocm->hsa_amd_portable_export_dmabuf)
		return error_unsupported(err, "this ROCm is too old to export it");
	return check(rocm,
		     rocm->hsa_amd_portable_export_dmabuf(memory->base, memory->bytes,
							  &memory->dmabuf.fd,
							  &memory->dmabuf.offset),
		     "export it", err);
}

const struct memory_ops rocm_memory = {
	.iface = FI_HMEM_ROCR,
	.title = "ROCm",
	.visible_variable = "ROCR_VISIBLE_DEVICES",
	.no_gpu_remedy = "check rocminfo, access to /dev/kfd",
	.build_remedy = "--with-rocr, and let it find libhsa-runtime64.so",
	.direct_remedy = "use AMD's amdgpu-dkms with an RDMA driver that has peer memory, or for "
			 "dma-buf a kernel with CONFIG_DMABUF_MOVE_NOTIFY and CONFIG_PCI_P2PDMA",
	.list = rocm_list,
	.allocate = rocm_allocate,
	.free = rocm_free,
	.copy = rocm_copy,
	.export = rocm_export,
};
