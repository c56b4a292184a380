/* The rest of hipify's table in reverse: hipRAND, and the virtual-memory calls of the driver. */
#ifndef DEVBUF_NVIDIA_NAMES_H
#define DEVBUF_NVIDIA_NAMES_H

#include <cuda.h>
#include <curand_kernel.h>

#define hiprand4 curand4
#define hiprandStatePhilox4_32_10_t curandStatePhilox4_32_10_t
#define hiprand_init curand_init

#define hipDeviceptr_t CUdeviceptr
#define hipMemAccessDesc CUmemAccessDesc
#define hipMemAccessFlagsProtReadWrite CU_MEM_ACCESS_FLAGS_PROT_READWRITE
#define hipMemAddressFree cuMemAddressFree
#define hipMemAddressReserve cuMemAddressReserve
#define hipMemAllocationGranularityMinimum CU_MEM_ALLOC_GRANULARITY_MINIMUM
#define hipMemAllocationProp CUmemAllocationProp
#define hipMemAllocationTypePinned CU_MEM_ALLOCATION_TYPE_PINNED
#define hipMemCreate cuMemCreate
#define hipMemGenericAllocationHandle_t CUmemGenericAllocationHandle
#define hipMemGetAllocationGranularity cuMemGetAllocationGranularity
#define hipMemLocationTypeDevice CU_MEM_LOCATION_TYPE_DEVICE
#define hipMemMap cuMemMap
#define hipMemRelease cuMemRelease
#define hipMemSetAccess cuMemSetAccess
#define hipMemUnmap cuMemUnmap

#endif
