/* devices.c: what the runtime says about devices and errors. */
#include "forward.h"

#include <string.h>

#if RUNTIME_VERSION >= 13000
typedef struct cudaDeviceProp device_properties;
#else
/* The beginning that CUDA 11 and 12 share. CUDA 13, whose header we have, dropped fields from its middle. */
typedef struct {
    char name[256];
    cudaUUID_t uuid;
    char luid[8];
    unsigned luidDeviceNodeMask;
    size_t totalGlobalMem, sharedMemPerBlock;
    int regsPerBlock, warpSize;
    size_t memPitch;
    int maxThreadsPerBlock, maxThreadsDim[3], maxGridSize[3], clockRate;
    size_t totalConstMem;
    int major, minor;
    size_t textureAlignment, texturePitchAlignment;
    int deviceOverlap, multiProcessorCount, kernelExecTimeoutEnabled, integrated, canMapHostMemory,
        computeMode;
    int texture_and_surface_limits[41];
    size_t surfaceAlignment;
    int concurrentKernels, ECCEnabled, pciBusID, pciDeviceID, pciDomainID, tccDriver, asyncEngineCount;
    int unifiedAddressing, memoryClockRate, memoryBusWidth, l2CacheSize, persistingL2CacheMaxSize;
    int maxThreadsPerMultiProcessor, streamPrioritiesSupported, globalL1CacheSupported, localL1CacheSupported;
    size_t sharedMemPerMultiprocessor;
    int regsPerMultiprocessor, managedMemory, isMultiGpuBoard, multiGpuBoardGroupID,
        hostNativeAtomicSupported;
    int singleToDoublePrecisionPerfRatio, pageableMemoryAccess, concurrentManagedAccess;
    int computePreemptionSupported, canUseHostPointerForRegisteredMem, cooperativeLaunch;
    int cooperativeMultiDeviceLaunch;
    size_t sharedMemPerBlockOptin;
    int pageableMemoryAccessUsesHostPageTables, directManagedMemAccessFromHost, maxBlocksPerMultiProcessor;
    int accessPolicyMaxWindowSize;
    size_t reservedSharedMemPerBlock;
} device_properties;
#endif

static int attribute(CUdevice_attribute which, int device)
{
    int value = 0;

    DRIVER(cuDeviceGetAttribute, 2000)(&value, which, device);
    return value;
}

#define ATTRIBUTE(name) attribute(CU_DEVICE_ATTRIBUTE_##name, device)

static CUresult describe(void *output, int device)
{
    device_properties properties = {
        .sharedMemPerBlock = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK),
        .regsPerBlock = ATTRIBUTE(MAX_REGISTERS_PER_BLOCK),
        .warpSize = ATTRIBUTE(WARP_SIZE),
        .memPitch = ATTRIBUTE(MAX_PITCH),
        .maxThreadsPerBlock = ATTRIBUTE(MAX_THREADS_PER_BLOCK),
        .maxThreadsDim = {ATTRIBUTE(MAX_BLOCK_DIM_X), ATTRIBUTE(MAX_BLOCK_DIM_Y), ATTRIBUTE(MAX_BLOCK_DIM_Z)},
        .maxGridSize = {ATTRIBUTE(MAX_GRID_DIM_X), ATTRIBUTE(MAX_GRID_DIM_Y), ATTRIBUTE(MAX_GRID_DIM_Z)},
        .totalConstMem = ATTRIBUTE(TOTAL_CONSTANT_MEMORY),
        .major = ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR),
        .minor = ATTRIBUTE(COMPUTE_CAPABILITY_MINOR),
        .textureAlignment = ATTRIBUTE(TEXTURE_ALIGNMENT),
        .multiProcessorCount = ATTRIBUTE(MULTIPROCESSOR_COUNT),
        .canMapHostMemory = ATTRIBUTE(CAN_MAP_HOST_MEMORY),
        .pciBusID = ATTRIBUTE(PCI_BUS_ID),
        .unifiedAddressing = ATTRIBUTE(UNIFIED_ADDRESSING),
        .l2CacheSize = ATTRIBUTE(L2_CACHE_SIZE),
        .maxThreadsPerMultiProcessor = ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR),
        .sharedMemPerMultiprocessor = ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
        .regsPerMultiprocessor = ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR),
        .managedMemory = ATTRIBUTE(MANAGED_MEMORY),
        .sharedMemPerBlockOptin = ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
        .maxBlocksPerMultiProcessor = ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR),
    };
    CUresult result = DRIVER(cuDeviceGetName, 2000)(properties.name, sizeof properties.name, device);

    if (result != CUDA_SUCCESS)
        return result;
    DRIVER(cuDeviceGetUuid, 11040)(&properties.uuid, device);
    DRIVER(cuDeviceTotalMem, 3020)(&properties.totalGlobalMem, device);
    memcpy(output, &properties, sizeof properties);
    return CUDA_SUCCESS;
}

FORWARD_WITHOUT_CONTEXT(cudaGetDeviceProperties, (struct cudaDeviceProp * output, int device),
                        describe(output, device))
FORWARD_WITHOUT_CONTEXT(cudaGetDeviceProperties_v2, (void *output, int device), describe(output, device))
FORWARD_WITHOUT_CONTEXT(cudaDriverGetVersion, (int *version), DRIVER(cuDriverGetVersion, 2020)(version))
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetAttribute, (int *value, enum cudaDeviceAttr which, int device),
                        DRIVER(cuDeviceGetAttribute, 2000)(value, (CUdevice_attribute)which, device))
FORWARD_WITHOUT_CONTEXT(cudaDeviceGetPCIBusId, (char *text, int length, int device),
                        DRIVER(cuDeviceGetPCIBusId, 4010)(text, length, device))
FORWARD_WITHOUT_CONTEXT(cudaDeviceCanAccessPeer, (int *can_access, int device, int peer),
                        DRIVER(cuDeviceCanAccessPeer, 4000)(can_access, device, peer))
FORWARD(cudaDeviceGetStreamPriorityRange, (int *least, int *greatest),
        DRIVER(cuCtxGetStreamPriorityRange, 5050)(least, greatest))

FALLBACK const char *cudaGetErrorString(cudaError_t error)
{
    const char *text = NULL;

    if (runtime_load_driver() == CUDA_SUCCESS)
        DRIVER(cuGetErrorString, 6000)((CUresult)error, &text);
    return text ? text : "unrecognized error code";
}

FALLBACK const char *cudaGetErrorName(cudaError_t error)
{
    switch (error) {
    case cudaSuccess:
        return "cudaSuccess";
    case cudaErrorInvalidValue:
        return "cudaErrorInvalidValue";
    case cudaErrorMemoryAllocation:
        return "cudaErrorMemoryAllocation";
    default:
        return "cudaErrorUnknown";
    }
}
