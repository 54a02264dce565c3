/* A stand-in for Level Zero, with one driver. */
#include <stdio.h>
#include <stdlib.h>

#if __has_include(<level_zero/ze_api.h>)
#include <level_zero/ze_api.h>
#define MAKER_HEADER
#else
enum { ZE_RESULT_ERROR_INVALID_ARGUMENT = 0x78000004 };
#endif
#define RESULT ze_result_t

#include "stand_in.h"

#include "fabric/ze_api.h"

ZE_CALLS(SAME_CALL)
SAME_MEMBER(ze_device_properties_t, stype);
SAME_MEMBER(ze_device_properties_t, pNext);
SAME_MEMBER(ze_device_properties_t, name);
SAME_MEMBER(ze_pci_ext_properties_t, address.domain);
SAME_MEMBER(ze_pci_ext_properties_t, address.bus);
SAME_MEMBER(ze_pci_ext_properties_t, address.device);
SAME_MEMBER(ze_pci_ext_properties_t, address.function);
SAME_MEMBER(ze_command_queue_desc_t, mode);
SAME_MEMBER(ze_external_memory_export_desc_t, flags);
SAME_MEMBER(ze_external_memory_export_fd_t, flags);
SAME_MEMBER(ze_external_memory_export_fd_t, fd);

#define DRIVER ((ze_driver_handle_t)&stand_in_count)

/* Contexts and lists are on the heap, so that the sanitizers see a late use of one. */
struct handle {
	bool is_exportable; /* of a context: whether its allocation was made so */
};

static void *new_handle(void)
{
	return calloc(1, sizeof(struct handle));
}

static ze_result_t valid_if(bool is_valid)
{
	return is_valid ? 0 : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

static const struct stand_in_gpu *gpu_of(ze_device_handle_t device)
{
	return (const struct stand_in_gpu *)device;
}

ze_result_t zeInit(uint32_t flags)
{
	stand_in_start(FI_HMEM_ZE, "ZE_AFFINITY_MASK");
	return stand_in_count ? valid_if(flags == ZE_INIT_FLAG_GPU_ONLY)
			      : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers)
{
	if (*count && drivers)
		*drivers = DRIVER;
	*count = 1;
	return stand_in_count ? 0 : ZE_RESULT_ERROR_UNINITIALIZED;
}

ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices)
{
	for (unsigned i = 0; devices && i < *count && i < stand_in_count; i++)
		devices[i] = (ze_device_handle_t)&stand_in_gpus[i];
	if (!*count || *count > stand_in_count)
		*count = stand_in_count;
	return valid_if(driver == DRIVER);
}

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *properties)
{
	snprintf(properties->name, sizeof(properties->name), "%s", gpu_of(device)->name);
	return valid_if(properties->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
}

ze_result_t zeDevicePciGetPropertiesExt(ze_device_handle_t device,
					ze_pci_ext_properties_t *properties)
{
	properties->address.domain = gpu_of(device)->domain;
	properties->address.bus = gpu_of(device)->bus;
	properties->address.device = properties->address.function = 0;
	return valid_if(properties->stype == ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
}

ze_result_t zeContextCreate(ze_driver_handle_t driver, const ze_context_desc_t *description,
			    ze_context_handle_t *context)
{
	*context = new_handle();
	return valid_if(driver == DRIVER && description->stype == ZE_STRUCTURE_TYPE_CONTEXT_DESC);
}

ze_result_t zeContextDestroy(ze_context_handle_t context)
{
	free(context);
	return 0;
}

/* In any other mode, a copy would not be done when its call returns. */
ze_result_t zeCommandListCreateImmediate(ze_context_handle_t context, ze_device_handle_t device,
					 const ze_command_queue_desc_t *description,
					 ze_command_list_handle_t *list)
{
	*list = new_handle();
	return valid_if(context && device &&
			description->stype == ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC &&
			description->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
}

ze_result_t zeCommandListDestroy(ze_command_list_handle_t list)
{
	free(list);
	return 0;
}

ze_result_t zeCommandListAppendMemoryCopy(ze_command_list_handle_t list, void *to, const void *from,
					  size_t bytes, ze_event_handle_t signal, uint32_t count,
					  ze_event_handle_t *awaited)
{
	return valid_if(list && !signal && !count && !awaited && stand_in_copy(to, from, bytes));
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context,
			     const ze_device_mem_alloc_desc_t *description, size_t bytes,
			     size_t alignment, ze_device_handle_t device, void **address)
{
	const ze_external_memory_export_desc_t *next = description->pNext;

	if (description->stype != ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC ||
	    alignment & (alignment - 1))
		return ZE_RESULT_ERROR_INVALID_ARGUMENT;
	((struct handle *)context)->is_exportable =
		next && next->stype == ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC &&
		next->flags == ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF;
	*address = stand_in_allocate((unsigned)(gpu_of(device) - stand_in_gpus), bytes);
	return *address ? 0 : ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
}

ze_result_t zeMemFree(ze_context_handle_t context, void *address)
{
	return valid_if(context && stand_in_free(address));
}

ze_result_t zeMemGetAllocProperties(ze_context_handle_t context, const void *address,
				    ze_memory_allocation_properties_t *properties,
				    ze_device_handle_t *device)
{
	ze_external_memory_export_fd_t *file = (void *)properties->pNext;

	if (device || properties->stype != ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES ||
	    !((struct handle *)context)->is_exportable || !file ||
	    file->stype != ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD ||
	    file->flags != ZE_EXTERNAL_MEMORY_TYPE_FLAG_DMA_BUF)
		return ZE_RESULT_ERROR_INVALID_ARGUMENT;
	file->fd = stand_in_export(address, 0, 0);
	return file->fd < 0 ? ZE_RESULT_ERROR_UNSUPPORTED_FEATURE : 0;
}
