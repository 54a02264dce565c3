/* What fabperf uses of NVIDIA's CUDA driver, under the names of its cuda.h. */
#pragma once

#include "fabric/runtime.h"

API_TYPE(CUresult, int);
API_TYPE(CUdevice, int);
API_TYPE(CUcontext, void *);
API_TYPE(CUdeviceptr, unsigned long long);
API_TYPE(CUpointer_attribute, int);
API_TYPE(CUmemRangeHandleType, int);

API_CONSTANT(CUDA_ERROR_NO_DEVICE, 100);
API_CONSTANT(CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, 6);
API_CONSTANT(CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 1);

/* From CUDA 12.8, so an older header has nothing to hold it against. */
#define CU_MEM_RANGE_FLAG_DMA_BUF_MAPPING_TYPE_PCIE 1

#define CUDA_CALLS(CALL)                                                                           \
	CALL(cuInit, unsigned flags)                                                               \
	CALL(cuGetErrorString, CUresult code, const char **text)                                   \
	CALL(cuDeviceGetCount, int *count)                                                         \
	CALL(cuDeviceGet, CUdevice *device, int number)                                            \
	CALL(cuDeviceGetName, char *name, int capacity, CUdevice device)                           \
	CALL(cuDeviceGetPCIBusId, char *bus_id, int capacity, CUdevice device)                     \
	CALL(cuDevicePrimaryCtxRetain, CUcontext *context, CUdevice device)                        \
	CALL(cuDevicePrimaryCtxRelease_v2, CUdevice device)                                        \
	CALL(cuCtxSetCurrent, CUcontext context)                                                   \
	CALL(cuCtxSynchronize, void)                                                               \
	CALL(cuMemAlloc_v2, CUdeviceptr *address, size_t bytes)                                    \
	CALL(cuMemFree_v2, CUdeviceptr address)                                                    \
	CALL(cuMemcpy, CUdeviceptr to, CUdeviceptr from, size_t bytes)                             \
	CALL(cuPointerSetAttribute, const void *value, CUpointer_attribute attribute,              \
	     CUdeviceptr address)

/* From CUDA 11.7. */
#define CUDA_NEWER_CALL(CALL)                                                                      \
	CALL(cuMemGetHandleForAddressRange, void *handle, CUdeviceptr address, size_t bytes,       \
	     CUmemRangeHandleType type, unsigned long long flags)
