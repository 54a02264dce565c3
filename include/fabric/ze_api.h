/*
 * What fabperf uses of Level Zero, under the names of its ze_api.h. A member that is called `rest`
 * stands for those that are not used.
 */
#pragma once

#include "fabric/runtime.h"

API_TYPE(ze_result_t, int);
API_TYPE(ze_driver_handle_t, void *);
API_TYPE(ze_device_handle_t, void *);
API_TYPE(ze_context_handle_t, void *);
API_TYPE(ze_command_list_handle_t, void *);
API_TYPE(ze_event_handle_t, void *);

/* Each struct starts with its type, and with the next in a chain of extensions. */
#define ZE_STRUCT(name, ...)                                                                       \
	API_TYPE(                                                                                  \
		name, struct {                                                                     \
			int stype;                                                                 \
			const void *pNext;                                                         \
			__VA_ARGS__;                                                               \
		})

ZE_STRUCT(ze_device_properties_t, char rest[96], name[256]);
ZE_STRUCT(
	ze_pci_ext_properties_t, struct { uint32_t domain, bus, device, function; } address;
	uint64_t rest[2]);
ZE_STRUCT(ze_context_desc_t, uint32_t rest);
ZE_STRUCT(ze_command_queue_desc_t, uint32_t rest[3], mode, priority);
ZE_STRUCT(ze_device_mem_alloc_desc_t, uint32_t rest[2]);
ZE_STRUCT(ze_memory_allocation_properties_t, uint64_t rest[3]);
ZE_STRUCT(ze_external_memory_export_desc_t, uint32_t flags);
ZE_STRUCT(ze_external_memory_export_fd_t, uint32_t flags; int fd);

API_CONSTANT(ZE_RESULT_ERROR_DEVICE_LOST, 0x70000001);
API_CONSTANT(ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY, 0x70000003);
API_CONSTANT(ZE_RESULT_ERROR_UNINITIALIZED, 0x78000001);
API_CONSTANT(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE, 0x78000003);
API_CONSTANT(ZE_RESULT_ERROR_UNSUPPORTED_SIZE, 0x78000009);
API_CONSTANT(ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, 0x3);
API_CONSTANT(ZE_STRUCTURE_TYPE_CONTEXT_DESC, 0xd);
API_CONSTANT(ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, 0xe);
API_CONSTANT(ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC, 0x15);
API_CONSTANT(ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES, 0x17);
API_CONSTANT(ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC, 0x18);
API_CONSTANT(ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD, 0x1a);
API_CONSTANT(ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES, 0x10008);
API_CONSTANT(ZE_INIT_FLAG_GPU_ONLY, 1);
API_CONSTANT(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS, 1);
API_CONSTANT(ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF, 2);

#define ZE_CALLS(CALL)                                                                             \
	CALL(zeInit, uint32_t flags)                                                               \
	CALL(zeDriverGet, uint32_t *count, ze_driver_handle_t *drivers)                            \
	CALL(zeDeviceGet, ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) \
	CALL(zeDeviceGetProperties, ze_device_handle_t device, ze_device_properties_t *properties) \
	CALL(zeDevicePciGetPropertiesExt, ze_device_handle_t device,                               \
	     ze_pci_ext_properties_t *properties)                                                  \
	CALL(zeContextCreate, ze_driver_handle_t driver, const ze_context_desc_t *description,     \
	     ze_context_handle_t *context)                                                         \
	CALL(zeContextDestroy, ze_context_handle_t context)                                        \
	CALL(zeCommandListCreateImmediate, ze_context_handle_t context, ze_device_handle_t device, \
	     const ze_command_queue_desc_t *description, ze_command_list_handle_t *list)           \
	CALL(zeCommandListDestroy, ze_command_list_handle_t list)                                  \
	CALL(zeCommandListAppendMemoryCopy, ze_command_list_handle_t list, void *to,               \
	     const void *from, size_t bytes, ze_event_handle_t signal, uint32_t count,             \
	     ze_event_handle_t *awaited)                                                           \
	CALL(zeMemAllocDevice, ze_context_handle_t context,                                        \
	     const ze_device_mem_alloc_desc_t *description, size_t bytes, size_t alignment,        \
	     ze_device_handle_t device, void **address)                                            \
	CALL(zeMemFree, ze_context_handle_t context, void *address)                                \
	CALL(zeMemGetAllocProperties, ze_context_handle_t context, const void *address,            \
	     ze_memory_allocation_properties_t *properties, ze_device_handle_t *device)
