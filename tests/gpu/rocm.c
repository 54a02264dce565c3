/* A stand-in for ROCm's HSA runtime. Its first agent is a CPU. */
#include <stdio.h>

#if __has_include(<hsa/hsa_ext_amd.h>)
#ifndef __x86_64__
#define LITTLEENDIAN_CPU /* which ROCm 5.2 works out on x86 alone */
#endif
#include <hsa/hsa_ext_amd.h>
#define MAKER_HEADER
#else
enum { HSA_STATUS_ERROR_INVALID_ARGUMENT = 0x1001 };
enum { HSA_DEVICE_TYPE_CPU = 0, HSA_AMD_SEGMENT_GROUP = 3 };
enum { HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED = 2 };
#endif
#define RESULT hsa_status_t

#include "stand_in.h"

#include "fabric/hsa_api.h"

HSA_CALLS(SAME_CALL)
HSA_NEWER_CALL(DECLARE_CALL) /* which conflicts with a header that declares it otherwise */
SAME_MEMBER(hsa_agent_t, handle);

/* An agent's handle is its place. A pool's is its agent's times POOLS, plus one of these. */
enum { POOL_GROUP, POOL_FINE, POOL_COARSE, POOLS };

static hsa_status_t valid_if(bool is_valid)
{
	return is_valid ? 0 : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_init(void)
{
	stand_in_start(FI_HMEM_ROCR, "ROCR_VISIBLE_DEVICES");
	return 0;
}

hsa_status_t hsa_status_string(hsa_status_t code, const char **text)
{
	*text = code == HSA_STATUS_ERROR_OUT_OF_RESOURCES ? "out of memory" : "invalid argument";
	return 0;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data)
{
	hsa_status_t rc = 0;

	for (uint64_t agent = 0; !rc && agent <= stand_in_count; agent++)
		rc = visit((hsa_agent_t){ agent }, data);
	return rc;
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value)
{
	if (attribute == HSA_AGENT_INFO_DEVICE) {
		*(hsa_device_type_t *)value =
			agent.handle ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU;
		return 0;
	}
	if (agent.handle - 1 >= stand_in_count)
		return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	const struct stand_in_gpu *gpu = &stand_in_gpus[agent.handle - 1];

	switch ((int)attribute) {
	case HSA_AMD_AGENT_INFO_PRODUCT_NAME:
		return valid_if(snprintf(value, 64, "%s", gpu->name) > 0);
	case HSA_AMD_AGENT_INFO_DOMAIN:
		*(uint32_t *)value = gpu->domain;
		return 0;
	case HSA_AMD_AGENT_INFO_BDFID:
		*(uint32_t *)value = gpu->bus << 8;
		return 0;
	default:
		return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	}
}

hsa_status_t
hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent,
				   hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data)
{
	hsa_status_t rc = valid_if(agent.handle <= stand_in_count);

	for (uint64_t pool = 0; !rc && pool < POOLS; pool++)
		rc = visit((hsa_amd_memory_pool_t){ agent.handle * POOLS + pool }, data);
	return rc;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool,
					  hsa_amd_memory_pool_info_t attribute, void *value)
{
	uint64_t kind = pool.handle % POOLS;

	if (attribute == HSA_AMD_MEMORY_POOL_INFO_SEGMENT) {
		*(hsa_amd_segment_t *)value =
			kind == POOL_GROUP ? HSA_AMD_SEGMENT_GROUP : HSA_AMD_SEGMENT_GLOBAL;
		return 0;
	}
	*(uint32_t *)value = kind == POOL_FINE ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED
					       : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED;
	return valid_if(attribute == HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS && kind != POOL_GROUP);
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags,
					  void **address)
{
	if (pool.handle < POOLS || pool.handle % POOLS != POOL_COARSE || flags)
		return HSA_STATUS_ERROR_INVALID_ARGUMENT;
	*address = stand_in_allocate((unsigned)(pool.handle / POOLS - 1), bytes);
	return *address ? 0 : HSA_STATUS_ERROR_OUT_OF_RESOURCES;
}

hsa_status_t hsa_amd_memory_pool_free(void *address)
{
	return valid_if(stand_in_free(address));
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t bytes)
{
	return valid_if(stand_in_copy(to, from, bytes));
}

/* The file is of a whole block, which may start before the allocation. */
hsa_status_t hsa_amd_portable_export_dmabuf(const void *address, size_t bytes, int *fd,
					    uint64_t *offset)
{
	*offset = STAND_IN_PAGE_BYTES;
	*fd = stand_in_export(address, bytes, *offset);
	return valid_if(*fd >= 0);
}
