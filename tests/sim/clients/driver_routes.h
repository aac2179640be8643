/* driver_routes.h: a table of driver calls, filled by one of the routes that real programs take. */
#ifndef DRIVER_ROUTES_H
#define DRIVER_ROUTES_H

#include "../cuda_all_versions.h"

#include <stdbool.h>

/* Base name, suffix and ABI version. A STREAM_CALL also has a _ptsz form. */
#define DRIVER_CALLS(CALL, STREAM_CALL)                                                                      \
    CALL(cuInit, , 2000)                                                                                     \
    CALL(cuDeviceGetCount, , 2000)                                                                           \
    CALL(cuCtxCreate, _v2, 3020)                                                                             \
    CALL(cuCtxCreate, _v3, 11040)                                                                            \
    CALL(cuCtxCreate, _v4, 12050)                                                                            \
    CALL(cuCtxDestroy, , 2000)                                                                               \
    CALL(cuCtxDestroy, _v2, 4000)                                                                            \
    CALL(cuCtxPushCurrent, _v2, 4000)                                                                        \
    CALL(cuCtxPopCurrent, _v2, 4000)                                                                         \
    CALL(cuDevicePrimaryCtxRetain, , 7000)                                                                   \
    CALL(cuDevicePrimaryCtxRelease, , 7000)                                                                  \
    CALL(cuDevicePrimaryCtxRelease, _v2, 11000)                                                              \
    CALL(cuDevicePrimaryCtxReset, , 7000)                                                                    \
    CALL(cuDevicePrimaryCtxReset, _v2, 11000)                                                                \
    CALL(cuMemGetInfo, _v2, 3020)                                                                            \
    CALL(cuMemAlloc, _v2, 3020)                                                                              \
    CALL(cuMemFree, _v2, 3020)                                                                               \
    CALL(cuMemAllocPitch, _v2, 3020)                                                                         \
    CALL(cuMemAllocManaged, , 6000)                                                                          \
    CALL(cuMemAllocHost, _v2, 3020)                                                                          \
    CALL(cuMemHostAlloc, , 2020)                                                                             \
    CALL(cuMemFreeHost, , 2000)                                                                              \
    CALL(cuMemHostRegister, , 4000)                                                                          \
    CALL(cuMemHostRegister, _v2, 6050)                                                                       \
    CALL(cuMemHostUnregister, , 4000)                                                                        \
    CALL(cuArrayCreate, _v2, 3020)                                                                           \
    CALL(cuArray3DCreate, _v2, 3020)                                                                         \
    CALL(cuArrayDestroy, , 2000)                                                                             \
    CALL(cuMipmappedArrayCreate, , 5000)                                                                     \
    CALL(cuMipmappedArrayDestroy, , 5000)                                                                    \
    CALL(cuStreamCreate, , 2000)                                                                             \
    CALL(cuStreamDestroy, _v2, 4000)                                                                         \
    STREAM_CALL(cuStreamBeginCapture, _v2, 10010)                                                            \
    STREAM_CALL(cuStreamEndCapture, , 10000)                                                                 \
    CALL(cuEventCreate, , 2000)                                                                              \
    CALL(cuEventDestroy, _v2, 4000)                                                                          \
    CALL(cuDeviceGetDefaultMemPool, , 11020)                                                                 \
    CALL(cuMemGetDefaultMemPool, , 13000)                                                                    \
    CALL(cuMemGetMemPool, , 13000)                                                                           \
    CALL(cuMemPoolCreate, , 11020)                                                                           \
    CALL(cuMemPoolDestroy, , 11020)                                                                          \
    CALL(cuMemPoolTrimTo, , 11020)                                                                           \
    CALL(cuMemPoolExportPointer, , 11020)                                                                    \
    CALL(cuMemPoolImportPointer, , 11020)                                                                    \
    STREAM_CALL(cuMemAllocAsync, , 11020)                                                                    \
    STREAM_CALL(cuMemAllocFromPoolAsync, , 11020)                                                            \
    STREAM_CALL(cuMemFreeAsync, , 11020)                                                                     \
    CALL(cuMemCreate, , 10020)                                                                               \
    CALL(cuMemRelease, , 10020)                                                                              \
    CALL(cuMemMap, , 10020)                                                                                  \
    CALL(cuMemUnmap, , 10020)                                                                                \
    CALL(cuMemAddressReserve, , 10020)                                                                       \
    CALL(cuMemAddressFree, , 10020)                                                                          \
    CALL(cuMemExportToShareableHandle, , 10020)                                                              \
    CALL(cuMemImportFromShareableHandle, , 10020)                                                            \
    CALL(cuMemRetainAllocationHandle, , 11000)                                                               \
    CALL(cuIpcGetMemHandle, , 4010)                                                                          \
    CALL(cuIpcOpenMemHandle, , 4010)                                                                         \
    CALL(cuIpcOpenMemHandle, _v2, 11000)                                                                     \
    CALL(cuIpcCloseMemHandle, , 4010)                                                                        \
    CALL(cuImportExternalMemory, , 10000)                                                                    \
    CALL(cuExternalMemoryGetMappedBuffer, , 10000)                                                           \
    CALL(cuDestroyExternalMemory, , 10000)                                                                   \
    CALL(cuGraphCreate, , 10000)                                                                             \
    CALL(cuGraphDestroy, , 10000)                                                                            \
    CALL(cuGraphAddMemAllocNode, , 11040)                                                                    \
    CALL(cuGraphAddMemFreeNode, , 11040)                                                                     \
    CALL(cuGraphAddNode, , 12020)                                                                            \
    CALL(cuGraphAddNode, _v2, 12030)                                                                         \
    CALL(cuGraphInstantiate, , 10000)                                                                        \
    CALL(cuGraphInstantiate, _v2, 11000)                                                                     \
    CALL(cuGraphInstantiateWithFlags, , 11040)                                                               \
    STREAM_CALL(cuGraphInstantiateWithParams, , 12000)                                                       \
    CALL(cuGraphExecDestroy, , 10000)                                                                        \
    STREAM_CALL(cuGraphLaunch, , 10000)

#define DECLARE_CALL(name, suffix, version) __typeof__(name##suffix) *name##suffix;

extern struct driver_table {
    DRIVER_CALLS(DECLARE_CALL, DECLARE_CALL)
} driver;

/* Whether the route chose the _ptsz forms. */
extern bool default_stream_is_per_thread;

/* `route` is linked, dlsym, procaddress or procaddress-v1, each with or without -ptsz. False for any other.
 */
bool driver_connect(const char *route);

#endif
