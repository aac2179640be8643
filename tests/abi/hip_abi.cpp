// Compiles the shim's HIP declarations against AMD's headers. Nothing runs: a mismatch fails the build.
// It takes the headers of any release from 5.2 on, and passes over the functions that those lack.
#include "agreement.h"
#include "apis/hip/types.h"

#include "hip_as_c.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

// A function hides a struct of its name, so a name that is still a struct's is one that the headers lack.
#define HIP(symbol, ...)                                                                                     \
    struct symbol {                                                                                          \
    };
#include "apis/hip/symbols.def"
#undef HIP

template <typename Ours, typename Theirs> constexpr bool agrees_if_declared()
{
    if constexpr (std::is_class_v<Theirs>)
        return true;
    else
        return agree(static_cast<Ours *>(nullptr), static_cast<Theirs *>(nullptr));
}

#define DECLARED_AS(symbol, ...) agrees_if_declared<int(__VA_ARGS__), __typeof__(symbol)>()

static_assert(!DECLARED_AS(hipMalloc, cuda_handle *, unsigned), "the check must be able to fail");
static_assert(!DECLARED_AS(hipLaunchKernel, const void *), "the check must be able to fail");

#define HIP(symbol, call, version, implementation, ...)                                                      \
    static_assert(DECLARED_AS(symbol, __VA_ARGS__), #symbol);
#include "apis/hip/symbols.def"

constexpr int declared_rows = 0
#undef HIP
#define HIP(symbol, ...) +!std::is_class_v<__typeof__(symbol)>
#include "apis/hip/symbols.def"
    ;
static_assert(declared_rows >= (HIP_VERSION_MAJOR >= 7 ? 110 : 90), "most rows must have been checked");

// The shim asks these with CUDA's parameters.
static_assert(DECLARED_AS(hipGetDeviceCount, int *));
static_assert(DECLARED_AS(hipGetDevice, int *));
static_assert(DECLARED_AS(hipDeviceGetName, char *, int, int));
static_assert(DECLARED_AS(hipDeviceGetUuid, char (*)[16], int));
static_assert(DECLARED_AS(hipPointerGetAttribute, int *, int, cuda_handle));
static_assert(DECLARED_AS(hipStreamIsCapturing, cuda_handle, int *));
static_assert(DECLARED_AS(hipStreamGetCaptureInfo_v2, cuda_handle, int *, void *, cuda_handle *, void *,
                          void *));
static_assert(DECLARED_AS(hipThreadExchangeStreamCaptureMode, int *));
static_assert(DECLARED_AS(hipMemPoolGetAttribute, cuda_handle, int, uint64_t *));

SAME_VALUE(HIP_NO_DEVICE, hipErrorNoDevice);
SAME_VALUE(CUDA_INVALID_VALUE, hipErrorInvalidValue);
SAME_VALUE(CUDA_OUT_OF_MEMORY, hipErrorOutOfMemory);
SAME_VALUE(CUDA_NOT_INITIALIZED, hipErrorNotInitialized);
SAME_VALUE(CUDA_SHUT_DOWN, hipErrorDeinitialized);
SAME_VALUE(CUDA_CAPTURE_INVALIDATED, hipErrorStreamCaptureInvalidated);
SAME_VALUE(CUDA_CAPTURE_UNJOINED, hipErrorStreamCaptureUnjoined);
SAME_VALUE(CUDA_CAPTURE_ACTIVE, hipStreamCaptureStatusActive);
SAME_VALUE(CUDA_CAPTURE_RELAXED, hipStreamCaptureModeRelaxed);
SAME_VALUE(CUDA_POINTER_DEVICE_ORDINAL, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_VALUE(CUDA_LOCATION_DEVICE, hipMemLocationTypeDevice);
SAME_VALUE(CUDA_POOL_RELEASE_THRESHOLD, hipMemPoolAttrReleaseThreshold);
SAME_VALUE(CUDA_POOL_RESERVED, hipMemPoolAttrReservedMemCurrent);
SAME_VALUE(CUDA_INSTANTIATE_AUTO_FREE, hipGraphInstantiateFlagAutoFreeOnLaunch);
SAME_VALUE(CUDA_ARRAY_IS_LAYERED, hipArrayLayered);
SAME_VALUE(CUDA_ARRAY_IS_CUBEMAP, hipArrayCubemap);

// The ends of the ranges in array.c.
SAME_VALUE(0x01, HIP_AD_FORMAT_UNSIGNED_INT8);
SAME_VALUE(0x0a, HIP_AD_FORMAT_SIGNED_INT32);
SAME_VALUE(0x10, HIP_AD_FORMAT_HALF);
SAME_VALUE(0x20, HIP_AD_FORMAT_FLOAT);

SAME_FIELD(cuda_array, width, HIP_ARRAY_DESCRIPTOR, Width);
SAME_FIELD(cuda_array, height, HIP_ARRAY_DESCRIPTOR, Height);
SAME_FIELD(cuda_array, format, HIP_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(cuda_array, channels, HIP_ARRAY_DESCRIPTOR, NumChannels);
SAME_FIELD(cuda_array_3d, depth, HIP_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(cuda_array_3d, format, HIP_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(cuda_array_3d, channels, HIP_ARRAY3D_DESCRIPTOR, NumChannels);
SAME_FIELD(cuda_array_3d, flags, HIP_ARRAY3D_DESCRIPTOR, Flags);
SAME_FIELD(cuda_channels, bits[0], hipChannelFormatDesc, x);
SAME_FIELD(cuda_channels, bits[3], hipChannelFormatDesc, w);
SAME_FIELD(cuda_extent, depth, hipExtent, depth);
SAME_FIELD(cuda_pitched, pointer, hipPitchedPtr, ptr);
SAME_FIELD(cuda_pitched, pitch, hipPitchedPtr, pitch);
SAME_FIELD(cuda_location, type, hipMemLocation, type);
SAME_FIELD(cuda_location, id, hipMemLocation, id);
SAME_FIELD(cuda_physical, type, hipMemPoolProps, allocType);
SAME_FIELD(cuda_physical, location, hipMemPoolProps, location);

#if HIP_VERSION_MAJOR < 6
SAME_FIELD(hip_early_physical, compression, hipMemAllocationProp, compressionType);
SAME_FIELD(hip_early_physical, location, hipMemAllocationProp, location);
SAME_FIELD(hip_early_properties, capacity, hipDeviceProp_t, totalGlobalMem);
#else
static_assert(DECLARED_AS(hipDeviceGetGraphMemAttribute, int, int, uint64_t *));
SAME_VALUE(CUDA_GRAPH_POOL_RESERVED, hipGraphMemAttrReservedMemCurrent);
SAME_VALUE(CUDA_NODE_ALLOCATION, hipGraphNodeTypeMemAlloc);
SAME_VALUE(CUDA_NODE_FREE, hipGraphNodeTypeMemFree);
SAME_FIELD(cuda_physical, type, hipMemAllocationProp, type);
SAME_FIELD(cuda_physical, location, hipMemAllocationProp, location);
SAME_FIELD(hip_properties, capacity, hipDeviceProp_t, totalGlobalMem);
SAME_FIELD(hip_instantiation, flags, hipGraphInstantiateParams, flags);
SAME_FIELD(cuda_allocation_node, type, hipMemAllocNodeParams, poolProps.allocType);
SAME_FIELD(cuda_allocation_node, location, hipMemAllocNodeParams, poolProps.location);
SAME_FIELD(cuda_allocation_node, size, hipMemAllocNodeParams, bytesize);
SAME_FIELD(cuda_allocation_node, pointer, hipMemAllocNodeParams, dptr);
SAME_FIELD(cuda_node, type, hipGraphNodeParams, type);
SAME_FIELD(cuda_node, allocation.pointer, hipGraphNodeParams, alloc.dptr);
SAME_FIELD(cuda_node, freed, hipGraphNodeParams, free.dptr);
#endif
