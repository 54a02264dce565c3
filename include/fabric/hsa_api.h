/* What fabperf uses of ROCm's HSA runtime, under the names of its hsa.h and hsa_ext_amd.h. */
#pragma once

#include "fabric/runtime.h"

API_TYPE(hsa_status_t, int);
API_TYPE(
	hsa_agent_t, struct { uint64_t handle; });
API_TYPE(hsa_agent_info_t, int);
API_TYPE(hsa_device_type_t, int);
API_TYPE(
	hsa_amd_memory_pool_t, struct { uint64_t handle; });
API_TYPE(hsa_amd_memory_pool_info_t, int);
API_TYPE(hsa_amd_segment_t, int);

API_CONSTANT(HSA_STATUS_INFO_BREAK, 1);
API_CONSTANT(HSA_STATUS_ERROR_OUT_OF_RESOURCES, 0x1008);
API_CONSTANT(HSA_AGENT_INFO_DEVICE, 17);
API_CONSTANT(HSA_DEVICE_TYPE_GPU, 1);
API_CONSTANT(HSA_AMD_AGENT_INFO_BDFID, 0xa006);
API_CONSTANT(HSA_AMD_AGENT_INFO_PRODUCT_NAME, 0xa009);
API_CONSTANT(HSA_AMD_AGENT_INFO_DOMAIN, 0xa00f);
API_CONSTANT(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, 0);
API_CONSTANT(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, 1);
API_CONSTANT(HSA_AMD_SEGMENT_GLOBAL, 0);
API_CONSTANT(HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED, 4);

#define HSA_CALLS(CALL)                                                                            \
	CALL(hsa_init, void)                                                                       \
	CALL(hsa_status_string, hsa_status_t code, const char **text)                              \
	CALL(hsa_iterate_agents, hsa_status_t (*visit)(hsa_agent_t, void *), void *data)           \
	CALL(hsa_agent_get_info, hsa_agent_t agent, hsa_agent_info_t attribute, void *value)       \
	CALL(hsa_amd_agent_iterate_memory_pools, hsa_agent_t agent,                                \
	     hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data)                     \
	CALL(hsa_amd_memory_pool_get_info, hsa_amd_memory_pool_t pool,                             \
	     hsa_amd_memory_pool_info_t attribute, void *value)                                    \
	CALL(hsa_amd_memory_pool_allocate, hsa_amd_memory_pool_t pool, size_t bytes,               \
	     uint32_t flags, void **address)                                                       \
	CALL(hsa_amd_memory_pool_free, void *address)                                              \
	CALL(hsa_memory_copy, void *to, const void *from, size_t bytes)

/* Newer than ROCm 5.2, whose headers Debian 12 has. */
#define HSA_NEWER_CALL(CALL)                                                                       \
	CALL(hsa_amd_portable_export_dmabuf, const void *address, size_t bytes, int *fd,           \
	     uint64_t *offset)
