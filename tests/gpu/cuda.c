/* A stand-in for the CUDA driver. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#define MAKER_HEADER
#undef cuDevicePrimaryCtxRelease
#else
enum {
	CUDA_ERROR_INVALID_VALUE = 1,
	CUDA_ERROR_OUT_OF_MEMORY = 2,
	CUDA_ERROR_NOT_INITIALIZED = 3,
	CUDA_ERROR_INVALID_DEVICE = 101,
	CUDA_ERROR_INVALID_CONTEXT = 201,
	CUDA_ERROR_SYSTEM_NOT_READY = 802,
};
#endif
#define RESULT CUresult

#include "stand_in.h"

#include "fabric/cuda_api.h"

CUDA_CALLS(SAME_CALL)
CUDA_NEWER_CALL(SAME_CALL)

/* A GPU's context is the address of its count of holders. */
static unsigned holders[STAND_IN_GPUS_MAX];
static _Thread_local unsigned *current;

static CUresult check_device(CUdevice device)
{
	if (!stand_in_count)
		return CUDA_ERROR_NOT_INITIALIZED;
	return (unsigned)device < stand_in_count ? 0 : CUDA_ERROR_INVALID_DEVICE;
}

static CUresult check_context(void)
{
	return current && *current ? 0 : CUDA_ERROR_INVALID_CONTEXT;
}

static CUresult valid_if(bool is_valid)
{
	return is_valid ? 0 : CUDA_ERROR_INVALID_VALUE;
}

static void *pointer(CUdeviceptr address)
{
	void *same;

	return *(void **)memcpy(&same, &address, sizeof(same));
}

CUresult cuInit(unsigned flags)
{
	if (getenv("STAND_IN_NOT_READY"))
		return CUDA_ERROR_SYSTEM_NOT_READY;
	stand_in_start(FI_HMEM_CUDA, "CUDA_VISIBLE_DEVICES");
	return stand_in_count ? valid_if(!flags) : CUDA_ERROR_NO_DEVICE;
}

CUresult cuGetErrorString(CUresult code, const char **text)
{
	*text = code == CUDA_ERROR_OUT_OF_MEMORY      ? "out of memory"
		: code == CUDA_ERROR_INVALID_DEVICE   ? "invalid device ordinal"
		: code == CUDA_ERROR_SYSTEM_NOT_READY ? "system not yet initialized"
		: code == CUDA_ERROR_INVALID_VALUE    ? "invalid argument"
						      : "invalid device context";
	return 0;
}

CUresult cuDeviceGetCount(int *count)
{
	*count = (int)stand_in_count;
	return check_device(0);
}

CUresult cuDeviceGet(CUdevice *device, int number)
{
	*device = number;
	return check_device(number);
}

CUresult cuDeviceGetName(char *name, int capacity, CUdevice device)
{
	if (!check_device(device))
		snprintf(name, (size_t)capacity, "%s", stand_in_gpus[device].name);
	return check_device(device);
}

CUresult cuDeviceGetPCIBusId(char *bus_id, int capacity, CUdevice device)
{
	if (!check_device(device))
		snprintf(bus_id, (size_t)capacity, "%04X:%02X:00.0", stand_in_gpus[device].domain,
			 stand_in_gpus[device].bus);
	return check_device(device);
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
	if (check_device(device))
		return check_device(device);
	holders[device]++;
	*context = (CUcontext)&holders[device];
	return 0;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
	if (check_device(device) || !holders[device])
		return CUDA_ERROR_INVALID_CONTEXT;
	holders[device]--;
	return 0;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
	current = (unsigned *)context;
	return 0;
}

CUresult cuCtxSynchronize(void)
{
	return check_context();
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t bytes)
{
	if (check_context())
		return check_context();
	*address = (uintptr_t)stand_in_allocate((unsigned)(current - holders), bytes);
	return *address ? 0 : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemFree_v2(CUdeviceptr address)
{
	return valid_if(stand_in_free(pointer(address)));
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes)
{
	return check_context() ? check_context()
			       : valid_if(stand_in_copy(pointer(to), pointer(from), bytes));
}

CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
			       CUdeviceptr address)
{
	return valid_if(value && attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS &&
			stand_in_owner(pointer(address)).iface);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t bytes,
				       CUmemRangeHandleType type, unsigned long long flags)
{
	/* STAND_IN_GB200 makes it a GPU whose memory an adapter reaches only by the PCIe mapping.
	 */
	unsigned long long right_flags = getenv("STAND_IN_GB200") ? 1 : 0;

	if (check_context())
		return check_context();
	if (type != CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD || flags != right_flags ||
	    (address | bytes) % STAND_IN_PAGE_BYTES)
		return CUDA_ERROR_INVALID_VALUE;
	*(int *)handle = stand_in_export(pointer(address), bytes, 0);
	return valid_if(*(int *)handle >= 0);
}

/* Release 0.1 calls these too. */
CUresult cuDevicePrimaryCtxRelease(CUdevice device)
{
	return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t bytes)
{
	return cuMemcpy((uintptr_t)to, from, bytes);
}

CUresult cuMemsetD8_v2(CUdeviceptr address, unsigned char value, size_t bytes)
{
	memset(stand_in_reach(pointer(address)), value, bytes);
	return check_context();
}
