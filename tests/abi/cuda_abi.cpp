// Compiles the shim's CUDA declarations against NVIDIA's headers. Nothing runs: a mismatch fails the build.
#include "../sim/cuda_all_versions.h"

#include <cudaEGLTypedefs.h>
#include <cudaGLTypedefs.h>
#include <cudaTypedefs.h>
#include <cudaVDPAUTypedefs.h>
#include <cuda_runtime_api.h>

#include "agreement.h"

// The runtime's header only shows one stream flavour at a time, and both have one type.
extern "C" decltype(cudaMallocAsync) cudaMallocAsync_ptsz;
extern "C" decltype(cudaMallocFromPoolAsync) cudaMallocFromPoolAsync_ptsz;
extern "C" decltype(cudaFreeAsync) cudaFreeAsync_ptsz;

static_assert(!AGREES(PFN_cuMemAlloc_v3020, cuda_handle *, unsigned), "the check must be able to fail");
static_assert(!AGREES(PFN_cuMemAlloc_v3020, unsigned *, size_t), "the check must be able to fail");
static_assert(!AGREES(PFN_cuMemAlloc_v3020, cuda_handle *), "the check must be able to fail");

// A stream flavour's typedef has a suffix, and only in these cases a version of its own.
using PFN_cuStreamSynchronize_v7000 = PFN_cuStreamSynchronize_v7000_ptsz;
using PFN_cuLaunchKernel_v7000 = PFN_cuLaunchKernel_v7000_ptsz;

// Both the exported symbol and what cuGetProcAddress gives at the row's version.
#define DRIVER(symbol, call, since, implementation, ...)                                                     \
    static_assert(AGREES(decltype(&symbol), __VA_ARGS__), #symbol);                                          \
    static_assert(AGREES(PFN_##call##_v##since, __VA_ARGS__), #call " at " #since);
#define RUNTIME(symbol, call, implementation, ...)                                                           \
    static_assert(AGREES(decltype(&symbol), __VA_ARGS__), #symbol);
#include "apis/cuda/symbols.def"

SAME_VALUE(CUDA_OUT_OF_MEMORY, CUDA_ERROR_OUT_OF_MEMORY);
SAME_VALUE(CUDA_OUT_OF_MEMORY, cudaErrorMemoryAllocation);
SAME_VALUE(CUDA_NOT_INITIALIZED, CUDA_ERROR_NOT_INITIALIZED);
SAME_VALUE(CUDA_NOT_INITIALIZED, cudaErrorInitializationError);
SAME_VALUE(CUDA_SHUT_DOWN, CUDA_ERROR_DEINITIALIZED);
SAME_VALUE(CUDA_SHUT_DOWN, cudaErrorCudartUnloading);
SAME_VALUE(CUDA_NEWEST_KNOWN, CUDA_VERSION);
SAME_VALUE(CUDA_ASK_PER_THREAD_STREAM, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
SAME_VALUE(CUDA_CAPTURE_ACTIVE, CU_STREAM_CAPTURE_STATUS_ACTIVE);
SAME_VALUE(CUDA_POINTER_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME_VALUE(CUDA_LOCATION_DEVICE, CU_MEM_LOCATION_TYPE_DEVICE);
SAME_VALUE(CUDA_ALLOCATION_MANAGED, CU_MEM_ALLOCATION_TYPE_MANAGED);
SAME_VALUE(CUDA_CAPTURE_RELAXED, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME_VALUE(CUDA_CAPTURE_INVALIDATED, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
SAME_VALUE(CUDA_CAPTURE_UNJOINED, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
SAME_VALUE(CUDA_POOL_RELEASE_THRESHOLD, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD);
SAME_VALUE(CUDA_POOL_RESERVED, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
SAME_VALUE(CUDA_GRAPH_POOL_RESERVED, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT);
SAME_VALUE(CUDA_NODE_GRAPH, CU_GRAPH_NODE_TYPE_GRAPH);
SAME_VALUE(CUDA_CHILD_IS_MOVED, CU_GRAPH_CHILD_GRAPH_OWNERSHIP_MOVE);
SAME_VALUE(CUDA_NODE_ALLOCATION, CU_GRAPH_NODE_TYPE_MEM_ALLOC);
SAME_VALUE(CUDA_NODE_FREE, CU_GRAPH_NODE_TYPE_MEM_FREE);
SAME_VALUE(CUDA_INSTANTIATE_AUTO_FREE, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH);
SAME_VALUE(CUDA_ARRAY_IS_LAYERED, CUDA_ARRAY3D_LAYERED);
SAME_VALUE(CUDA_ARRAY_IS_LAYERED, cudaArrayLayered);
SAME_VALUE(CUDA_ARRAY_IS_CUBEMAP, CUDA_ARRAY3D_CUBEMAP);
SAME_VALUE(CUDA_ARRAY_IS_CUBEMAP, cudaArrayCubemap);
SAME_VALUE(CUDA_ARRAY_IS_SPARSE, CUDA_ARRAY3D_SPARSE);
SAME_VALUE(CUDA_ARRAY_IS_SPARSE, cudaArraySparse);
SAME_VALUE(CUDA_ARRAY_IS_DEFERRED, CUDA_ARRAY3D_DEFERRED_MAPPING);
SAME_VALUE(CUDA_ARRAY_IS_DEFERRED, cudaArrayDeferredMapping);

// The ends of the ranges in array.c.
SAME_VALUE(0x01, CU_AD_FORMAT_UNSIGNED_INT8);
SAME_VALUE(0x0a, CU_AD_FORMAT_SIGNED_INT32);
SAME_VALUE(0x10, CU_AD_FORMAT_HALF);
SAME_VALUE(0x20, CU_AD_FORMAT_FLOAT);
SAME_VALUE(0x91, CU_AD_FORMAT_BC1_UNORM);
SAME_VALUE(0x97, CU_AD_FORMAT_BC4_UNORM);
SAME_VALUE(0x9e, CU_AD_FORMAT_BC7_UNORM_SRGB);
SAME_VALUE(0xb0, CU_AD_FORMAT_NV12);
SAME_VALUE(0xc0, CU_AD_FORMAT_UNORM_INT8X1);
SAME_VALUE(0xc3, CU_AD_FORMAT_UNORM_INT16X1);
SAME_VALUE(0xc6, CU_AD_FORMAT_SNORM_INT8X1);
SAME_VALUE(0xcb, CU_AD_FORMAT_SNORM_INT16X4);

SAME_FIELD(cuda_array, width, CUDA_ARRAY_DESCRIPTOR, Width);
SAME_FIELD(cuda_array, height, CUDA_ARRAY_DESCRIPTOR, Height);
SAME_FIELD(cuda_array, format, CUDA_ARRAY_DESCRIPTOR, Format);
SAME_FIELD(cuda_array, channels, CUDA_ARRAY_DESCRIPTOR, NumChannels);
SAME_FIELD(cuda_array_3d, width, CUDA_ARRAY3D_DESCRIPTOR, Width);
SAME_FIELD(cuda_array_3d, height, CUDA_ARRAY3D_DESCRIPTOR, Height);
SAME_FIELD(cuda_array_3d, depth, CUDA_ARRAY3D_DESCRIPTOR, Depth);
SAME_FIELD(cuda_array_3d, format, CUDA_ARRAY3D_DESCRIPTOR, Format);
SAME_FIELD(cuda_array_3d, channels, CUDA_ARRAY3D_DESCRIPTOR, NumChannels);
SAME_FIELD(cuda_array_3d, flags, CUDA_ARRAY3D_DESCRIPTOR, Flags);
SAME_FIELD(cuda_channels, bits[0], cudaChannelFormatDesc, x);
SAME_FIELD(cuda_channels, bits[3], cudaChannelFormatDesc, w);
SAME_FIELD(cuda_extent, width, cudaExtent, width);
SAME_FIELD(cuda_extent, depth, cudaExtent, depth);
SAME_FIELD(cuda_pitched, pointer, cudaPitchedPtr, ptr);
SAME_FIELD(cuda_pitched, pitch, cudaPitchedPtr, pitch);
SAME_FIELD(cuda_location, type, CUmemLocation, type);
SAME_FIELD(cuda_location, id, CUmemLocation, id);
SAME_FIELD(cuda_physical, location, CUmemAllocationProp, location);
SAME_FIELD(cuda_physical, location, CUmemPoolProps, location);
SAME_FIELD(cuda_physical, type, CUmemAllocationProp, type);
SAME_FIELD(cuda_physical, type, CUmemPoolProps, allocType);
SAME_FIELD(cuda_allocation_node, type, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps.allocType);
SAME_FIELD(cuda_allocation_node, location, CUDA_MEM_ALLOC_NODE_PARAMS, poolProps.location);
SAME_FIELD(cuda_allocation_node, size, CUDA_MEM_ALLOC_NODE_PARAMS, bytesize);
SAME_FIELD(cuda_allocation_node, pointer, CUDA_MEM_ALLOC_NODE_PARAMS, dptr);
SAME_FIELD(cuda_node, type, CUgraphNodeParams, type);
SAME_FIELD(cuda_node, allocation.size, CUgraphNodeParams, alloc.bytesize);
SAME_FIELD(cuda_node, allocation.pointer, CUgraphNodeParams, alloc.dptr);
SAME_FIELD(cuda_node, freed, CUgraphNodeParams, free.dptr);
SAME_FIELD(cuda_node, child.graph, CUgraphNodeParams, graph.graph);
SAME_FIELD(cuda_node, child.ownership, CUgraphNodeParams, graph.ownership);
SAME_FIELD(cuda_instantiation, flags, CUDA_GRAPH_INSTANTIATE_PARAMS, flags);
