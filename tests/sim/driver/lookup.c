/* lookup.c: cuGetProcAddress, which picks a function by base name, ABI version and default stream. */
#include "sim.h"

#include <cudaTypedefs.h>
#include <string.h>

/* A row compiles only if cudaTypedefs.h knows that version of that call, with that function's type. */
#define TYPED(type, function) _Generic(&function, type : (void *)function)
#define FORM(name, version, function)                                                                        \
    {                                                                                                        \
#name, version, false, TYPED(PFN_##name##_v##version, function)                                      \
    }
#define PER_THREAD_FORM(name, version, suffix, function)                                                     \
    {                                                                                                        \
#name, version, true, TYPED(PFN_##name##_v##version##suffix, function)                               \
    }

/* The forms of one call stand oldest first, each per-thread form after its twin: the last that fits wins. */
static const struct form {
    const char *name;
    int version;
    bool is_per_thread;
    void *function;
} forms[] = {
    FORM(cuInit, 2000, cuInit),
    FORM(cuDriverGetVersion, 2020, cuDriverGetVersion),
    FORM(cuGetErrorName, 6000, cuGetErrorName),
    FORM(cuGetErrorString, 6000, cuGetErrorString),
    FORM(cuGetProcAddress, 11030, cuGetProcAddress),
    FORM(cuGetProcAddress, 12000, cuGetProcAddress_v2),

    FORM(cuDeviceGet, 2000, cuDeviceGet),
    FORM(cuDeviceGetCount, 2000, cuDeviceGetCount),
    FORM(cuDeviceGetName, 2000, cuDeviceGetName),
    FORM(cuDeviceGetUuid, 9020, cuDeviceGetUuid),
    FORM(cuDeviceGetUuid, 11040, cuDeviceGetUuid_v2),
    FORM(cuDeviceTotalMem, 3020, cuDeviceTotalMem_v2),
    FORM(cuDeviceGetAttribute, 2000, cuDeviceGetAttribute),
    FORM(cuDeviceComputeCapability, 2000, cuDeviceComputeCapability),
    FORM(cuMemGetInfo, 3020, cuMemGetInfo_v2),

    FORM(cuCtxCreate, 3020, cuCtxCreate_v2),
    FORM(cuCtxCreate, 11040, cuCtxCreate_v3),
    FORM(cuCtxCreate, 12050, cuCtxCreate_v4),
    FORM(cuCtxDestroy, 2000, cuCtxDestroy),
    FORM(cuCtxDestroy, 4000, cuCtxDestroy_v2),
    FORM(cuCtxPushCurrent, 2000, cuCtxPushCurrent),
    FORM(cuCtxPushCurrent, 4000, cuCtxPushCurrent_v2),
    FORM(cuCtxPopCurrent, 2000, cuCtxPopCurrent),
    FORM(cuCtxPopCurrent, 4000, cuCtxPopCurrent_v2),
    FORM(cuCtxGetCurrent, 4000, cuCtxGetCurrent),
    FORM(cuCtxSetCurrent, 4000, cuCtxSetCurrent),
    FORM(cuCtxGetDevice, 2000, cuCtxGetDevice),
    FORM(cuCtxGetDevice, 13000, cuCtxGetDevice_v2),
    FORM(cuCtxSynchronize, 2000, cuCtxSynchronize),
    FORM(cuCtxSynchronize, 13000, cuCtxSynchronize_v2),
    FORM(cuDevicePrimaryCtxRetain, 7000, cuDevicePrimaryCtxRetain),
    FORM(cuDevicePrimaryCtxGetState, 7000, cuDevicePrimaryCtxGetState),
    FORM(cuDevicePrimaryCtxRelease, 7000, cuDevicePrimaryCtxRelease),
    FORM(cuDevicePrimaryCtxRelease, 11000, cuDevicePrimaryCtxRelease_v2),
    FORM(cuDevicePrimaryCtxReset, 7000, cuDevicePrimaryCtxReset),
    FORM(cuDevicePrimaryCtxReset, 11000, cuDevicePrimaryCtxReset_v2),
    FORM(cuDevicePrimaryCtxSetFlags, 7000, cuDevicePrimaryCtxSetFlags),
    FORM(cuDevicePrimaryCtxSetFlags, 11000, cuDevicePrimaryCtxSetFlags_v2),

    FORM(cuMemAlloc, 2000, cuMemAlloc),
    FORM(cuMemAlloc, 3020, cuMemAlloc_v2),
    FORM(cuMemFree, 2000, cuMemFree),
    FORM(cuMemFree, 3020, cuMemFree_v2),
    FORM(cuMemAllocPitch, 3020, cuMemAllocPitch_v2),
    FORM(cuMemAllocManaged, 6000, cuMemAllocManaged),
    FORM(cuMemAllocHost, 3020, cuMemAllocHost_v2),
    FORM(cuMemHostAlloc, 2020, cuMemHostAlloc),
    FORM(cuMemFreeHost, 2000, cuMemFreeHost),
    FORM(cuMemHostRegister, 4000, cuMemHostRegister),
    FORM(cuMemHostRegister, 6050, cuMemHostRegister_v2),
    FORM(cuMemHostUnregister, 4000, cuMemHostUnregister),
    FORM(cuMemHostGetDevicePointer, 3020, cuMemHostGetDevicePointer_v2),
    FORM(cuMemGetAddressRange, 3020, cuMemGetAddressRange_v2),
    FORM(cuPointerGetAttribute, 4000, cuPointerGetAttribute),

    FORM(cuArrayCreate, 3020, cuArrayCreate_v2),
    FORM(cuArray3DCreate, 3020, cuArray3DCreate_v2),
    FORM(cuArrayDestroy, 2000, cuArrayDestroy),
    FORM(cuMipmappedArrayCreate, 5000, cuMipmappedArrayCreate),
    FORM(cuMipmappedArrayDestroy, 5000, cuMipmappedArrayDestroy),

    FORM(cuStreamCreate, 2000, cuStreamCreate),
    FORM(cuStreamCreateWithPriority, 5050, cuStreamCreateWithPriority),
    FORM(cuStreamDestroy, 2000, cuStreamDestroy),
    FORM(cuStreamDestroy, 4000, cuStreamDestroy_v2),
    FORM(cuStreamGetCtx, 9020, cuStreamGetCtx),
    PER_THREAD_FORM(cuStreamGetCtx, 9020, _ptsz, cuStreamGetCtx_ptsz),
    FORM(cuStreamGetCtx, 12050, cuStreamGetCtx_v2),
    PER_THREAD_FORM(cuStreamGetCtx, 12050, _ptsz, cuStreamGetCtx_v2_ptsz),
    FORM(cuStreamGetDevice, 12080, cuStreamGetDevice),
    PER_THREAD_FORM(cuStreamGetDevice, 12080, _ptsz, cuStreamGetDevice_ptsz),
    FORM(cuStreamSynchronize, 2000, cuStreamSynchronize),
    PER_THREAD_FORM(cuStreamSynchronize, 7000, _ptsz, cuStreamSynchronize_ptsz),
    FORM(cuStreamQuery, 2000, cuStreamQuery),
    PER_THREAD_FORM(cuStreamQuery, 7000, _ptsz, cuStreamQuery_ptsz),
    FORM(cuStreamWaitEvent, 3020, cuStreamWaitEvent),
    PER_THREAD_FORM(cuStreamWaitEvent, 7000, _ptsz, cuStreamWaitEvent_ptsz),
    FORM(cuStreamBeginCapture, 10000, cuStreamBeginCapture),
    PER_THREAD_FORM(cuStreamBeginCapture, 10000, _ptsz, cuStreamBeginCapture_ptsz),
    FORM(cuStreamBeginCapture, 10010, cuStreamBeginCapture_v2),
    PER_THREAD_FORM(cuStreamBeginCapture, 10010, _ptsz, cuStreamBeginCapture_v2_ptsz),
    FORM(cuStreamEndCapture, 10000, cuStreamEndCapture),
    PER_THREAD_FORM(cuStreamEndCapture, 10000, _ptsz, cuStreamEndCapture_ptsz),
    FORM(cuStreamIsCapturing, 10000, cuStreamIsCapturing),
    PER_THREAD_FORM(cuStreamIsCapturing, 10000, _ptsz, cuStreamIsCapturing_ptsz),
    FORM(cuStreamGetCaptureInfo, 10010, cuStreamGetCaptureInfo),
    PER_THREAD_FORM(cuStreamGetCaptureInfo, 10010, _ptsz, cuStreamGetCaptureInfo_ptsz),
    FORM(cuStreamGetCaptureInfo, 11030, cuStreamGetCaptureInfo_v2),
    PER_THREAD_FORM(cuStreamGetCaptureInfo, 11030, _ptsz, cuStreamGetCaptureInfo_v2_ptsz),
    FORM(cuStreamGetCaptureInfo, 12030, cuStreamGetCaptureInfo_v3),
    PER_THREAD_FORM(cuStreamGetCaptureInfo, 12030, _ptsz, cuStreamGetCaptureInfo_v3_ptsz),
    FORM(cuEventCreate, 2000, cuEventCreate),
    FORM(cuEventDestroy, 2000, cuEventDestroy),
    FORM(cuEventDestroy, 4000, cuEventDestroy_v2),
    FORM(cuEventQuery, 2000, cuEventQuery),
    FORM(cuEventSynchronize, 2000, cuEventSynchronize),
    FORM(cuEventRecord, 2000, cuEventRecord),
    PER_THREAD_FORM(cuEventRecord, 7000, _ptsz, cuEventRecord_ptsz),

    FORM(cuDeviceGetDefaultMemPool, 11020, cuDeviceGetDefaultMemPool),
    FORM(cuDeviceGetMemPool, 11020, cuDeviceGetMemPool),
    FORM(cuDeviceSetMemPool, 11020, cuDeviceSetMemPool),
    FORM(cuMemGetDefaultMemPool, 13000, cuMemGetDefaultMemPool),
    FORM(cuMemGetMemPool, 13000, cuMemGetMemPool),
    FORM(cuMemPoolCreate, 11020, cuMemPoolCreate),
    FORM(cuMemPoolDestroy, 11020, cuMemPoolDestroy),
    FORM(cuMemPoolTrimTo, 11020, cuMemPoolTrimTo),
    FORM(cuMemPoolSetAttribute, 11020, cuMemPoolSetAttribute),
    FORM(cuMemPoolExportPointer, 11020, cuMemPoolExportPointer),
    FORM(cuMemPoolImportPointer, 11020, cuMemPoolImportPointer),
    FORM(cuMemAllocAsync, 11020, cuMemAllocAsync),
    PER_THREAD_FORM(cuMemAllocAsync, 11020, _ptsz, cuMemAllocAsync_ptsz),
    FORM(cuMemAllocFromPoolAsync, 11020, cuMemAllocFromPoolAsync),
    PER_THREAD_FORM(cuMemAllocFromPoolAsync, 11020, _ptsz, cuMemAllocFromPoolAsync_ptsz),
    FORM(cuMemFreeAsync, 11020, cuMemFreeAsync),
    PER_THREAD_FORM(cuMemFreeAsync, 11020, _ptsz, cuMemFreeAsync_ptsz),

    FORM(cuMemCreate, 10020, cuMemCreate),
    FORM(cuMemRelease, 10020, cuMemRelease),
    FORM(cuMemMap, 10020, cuMemMap),
    FORM(cuMemUnmap, 10020, cuMemUnmap),
    FORM(cuMemSetAccess, 10020, cuMemSetAccess),
    FORM(cuMemAddressReserve, 10020, cuMemAddressReserve),
    FORM(cuMemAddressFree, 10020, cuMemAddressFree),
    FORM(cuMemGetAllocationGranularity, 10020, cuMemGetAllocationGranularity),
    FORM(cuMemExportToShareableHandle, 10020, cuMemExportToShareableHandle),
    FORM(cuMemImportFromShareableHandle, 10020, cuMemImportFromShareableHandle),
    FORM(cuMemRetainAllocationHandle, 11000, cuMemRetainAllocationHandle),

    FORM(cuIpcGetMemHandle, 4010, cuIpcGetMemHandle),
    FORM(cuIpcOpenMemHandle, 4010, cuIpcOpenMemHandle),
    FORM(cuIpcOpenMemHandle, 11000, cuIpcOpenMemHandle_v2),
    FORM(cuIpcCloseMemHandle, 4010, cuIpcCloseMemHandle),
    FORM(cuImportExternalMemory, 10000, cuImportExternalMemory),
    FORM(cuExternalMemoryGetMappedBuffer, 10000, cuExternalMemoryGetMappedBuffer),
    FORM(cuExternalMemoryGetMappedMipmappedArray, 10000, cuExternalMemoryGetMappedMipmappedArray),
    FORM(cuDestroyExternalMemory, 10000, cuDestroyExternalMemory),

    FORM(cuGraphCreate, 10000, cuGraphCreate),
    FORM(cuGraphDestroy, 10000, cuGraphDestroy),
    FORM(cuGraphAddMemAllocNode, 11040, cuGraphAddMemAllocNode),
    FORM(cuGraphAddMemFreeNode, 11040, cuGraphAddMemFreeNode),
    FORM(cuGraphAddNode, 12020, cuGraphAddNode),
    FORM(cuGraphAddNode, 12030, cuGraphAddNode_v2),
    FORM(cuGraphInstantiate, 10000, cuGraphInstantiate),
    FORM(cuGraphInstantiate, 11000, cuGraphInstantiate_v2),
    FORM(cuGraphInstantiateWithFlags, 11040, cuGraphInstantiateWithFlags),
    FORM(cuGraphInstantiateWithParams, 12000, cuGraphInstantiateWithParams),
    PER_THREAD_FORM(cuGraphInstantiateWithParams, 12000, _ptsz, cuGraphInstantiateWithParams_ptsz),
    FORM(cuGraphExecDestroy, 10000, cuGraphExecDestroy),
    FORM(cuGraphLaunch, 10000, cuGraphLaunch),
    PER_THREAD_FORM(cuGraphLaunch, 10000, _ptsz, cuGraphLaunch_ptsz),
    FORM(cuGraphGetNodes, 10000, cuGraphGetNodes),
    FORM(cuGraphNodeGetType, 10000, cuGraphNodeGetType),
    FORM(cuGraphMemAllocNodeGetParams, 11040, cuGraphMemAllocNodeGetParams),
    FORM(cuGraphMemFreeNodeGetParams, 11040, cuGraphMemFreeNodeGetParams),

    FORM(cuMemcpy, 4000, cuMemcpy),
    PER_THREAD_FORM(cuMemcpy, 7000, _ptds, cuMemcpy_ptds),
    FORM(cuMemcpyHtoD, 3020, cuMemcpyHtoD_v2),
    PER_THREAD_FORM(cuMemcpyHtoD, 7000, _ptds, cuMemcpyHtoD_v2_ptds),
    FORM(cuMemcpyDtoH, 3020, cuMemcpyDtoH_v2),
    PER_THREAD_FORM(cuMemcpyDtoH, 7000, _ptds, cuMemcpyDtoH_v2_ptds),
    FORM(cuMemcpyDtoD, 3020, cuMemcpyDtoD_v2),
    PER_THREAD_FORM(cuMemcpyDtoD, 7000, _ptds, cuMemcpyDtoD_v2_ptds),
    FORM(cuMemcpy2D, 3020, cuMemcpy2D_v2),
    PER_THREAD_FORM(cuMemcpy2D, 7000, _ptds, cuMemcpy2D_v2_ptds),
    FORM(cuMemsetD8, 3020, cuMemsetD8_v2),
    PER_THREAD_FORM(cuMemsetD8, 7000, _ptds, cuMemsetD8_v2_ptds),
    FORM(cuMemcpyAsync, 4000, cuMemcpyAsync),
    PER_THREAD_FORM(cuMemcpyAsync, 7000, _ptsz, cuMemcpyAsync_ptsz),
    FORM(cuMemcpyHtoDAsync, 3020, cuMemcpyHtoDAsync_v2),
    PER_THREAD_FORM(cuMemcpyHtoDAsync, 7000, _ptsz, cuMemcpyHtoDAsync_v2_ptsz),
    FORM(cuMemcpyDtoHAsync, 3020, cuMemcpyDtoHAsync_v2),
    PER_THREAD_FORM(cuMemcpyDtoHAsync, 7000, _ptsz, cuMemcpyDtoHAsync_v2_ptsz),
    FORM(cuMemcpyDtoDAsync, 3020, cuMemcpyDtoDAsync_v2),
    PER_THREAD_FORM(cuMemcpyDtoDAsync, 7000, _ptsz, cuMemcpyDtoDAsync_v2_ptsz),
    FORM(cuMemcpy2DAsync, 3020, cuMemcpy2DAsync_v2),
    PER_THREAD_FORM(cuMemcpy2DAsync, 7000, _ptsz, cuMemcpy2DAsync_v2_ptsz),
    FORM(cuMemsetD8Async, 3020, cuMemsetD8Async),
    PER_THREAD_FORM(cuMemsetD8Async, 7000, _ptsz, cuMemsetD8Async_ptsz),
};

static CUresult look_up(const char *name, void **function, int version, cuuint64_t flags,
                        CUdriverProcAddressQueryResult *output_status)
{
    CUdriverProcAddressQueryResult status = CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    bool wants_per_thread = flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM;

    if (!name || !function || version > DRIVER_VERSION ||
        flags > CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM)
        return CUDA_ERROR_INVALID_VALUE;
    *function = NULL;
    for (const struct form *form = forms; form < forms + sizeof forms / sizeof *forms; form++) {
        if (strcmp(form->name, name) != 0 || (form->is_per_thread && !wants_per_thread))
            continue;
        if (form->version <= version)
            *function = form->function;
        status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT;
    }
    if (output_status)
        *output_status = status;
    return CUDA_SUCCESS;
}

/* The older form has no status to report a miss in, so it returns an error. */
EXPORT CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags)
{
    ENTER_IN_ANY_STATE();
    TRY(look_up(name, function, version, flags, NULL));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

EXPORT CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                                    CUdriverProcAddressQueryResult *status)
{
    ENTER_IN_ANY_STATE();
    return look_up(name, function, version, flags, status);
}
