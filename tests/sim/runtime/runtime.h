/* runtime.h: what the parts of the simulated CUDA runtime share.
 *
 * RUNTIME_VERSION comes from the Makefile. Exports never call each other, as a tracer would see both calls.
 */
#ifndef SIM_RUNTIME_H
#define SIM_RUNTIME_H

#include "../cuda_all_versions.h"

#include <cuda_runtime_api.h>

/* A program that links the archive exports none of it, like one built by nvcc. */
#ifdef RUNTIME_IS_STATIC
#define EXPORT
#else
#define EXPORT __attribute__((visibility("default")))
#endif

#define LEGACY CU_GET_PROC_ADDRESS_DEFAULT
#define PER_THREAD CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM

/* Base name, the suffix of the function that the request yields, ABI version and flags. */
#define DRIVER_CALLS(CALL)                                                                                   \
    CALL(cuInit, , 2000, LEGACY)                                                                             \
    CALL(cuDeviceGetCount, , 2000, LEGACY)                                                                   \
    CALL(cuDevicePrimaryCtxRetain, , 7000, LEGACY)                                                           \
    CALL(cuDevicePrimaryCtxRelease, , 7000, LEGACY)                                                          \
    CALL(cuDevicePrimaryCtxReset, , 7000, LEGACY)                                                            \
    CALL(cuDevicePrimaryCtxGetState, , 7000, LEGACY)                                                         \
    CALL(cuCtxSetCurrent, , 4000, LEGACY)                                                                    \
    CALL(cuCtxGetDevice, , 2000, LEGACY)                                                                     \
    CALL(cuCtxSynchronize, , 2000, LEGACY)                                                                   \
    CALL(cuMemGetInfo, _v2, 3020, LEGACY)                                                                    \
    CALL(cuMemAlloc, _v2, 3020, LEGACY)                                                                      \
    CALL(cuMemAllocPitch, _v2, 3020, LEGACY)                                                                 \
    CALL(cuMemAllocManaged, , 6000, LEGACY)                                                                  \
    CALL(cuMemFree, _v2, 3020, LEGACY)                                                                       \
    CALL(cuMemHostAlloc, , 2020, LEGACY)                                                                     \
    CALL(cuMemFreeHost, , 2000, LEGACY)                                                                      \
    CALL(cuMemHostRegister, _v2, 6050, LEGACY)                                                               \
    CALL(cuMemHostUnregister, , 4000, LEGACY)                                                                \
    CALL(cuArray3DCreate, _v2, 3020, LEGACY)                                                                 \
    CALL(cuArrayDestroy, , 2000, LEGACY)                                                                     \
    CALL(cuMipmappedArrayCreate, , 5000, LEGACY)                                                             \
    CALL(cuMipmappedArrayDestroy, , 5000, LEGACY)                                                            \
    CALL(cuDeviceGetDefaultMemPool, , 11020, LEGACY)                                                         \
    CALL(cuMemAllocAsync, , 11020, LEGACY)                                                                   \
    CALL(cuMemAllocAsync, _ptsz, 11020, PER_THREAD)                                                          \
    CALL(cuMemAllocFromPoolAsync, , 11020, LEGACY)                                                           \
    CALL(cuMemAllocFromPoolAsync, _ptsz, 11020, PER_THREAD)                                                  \
    CALL(cuMemFreeAsync, , 11020, LEGACY)                                                                    \
    CALL(cuMemFreeAsync, _ptsz, 11020, PER_THREAD)                                                           \
    CALL(cuStreamCreate, , 2000, LEGACY)                                                                     \
    CALL(cuStreamDestroy, _v2, 4000, LEGACY)                                                                 \
    CALL(cuEventCreate, , 2000, LEGACY)                                                                      \
    CALL(cuEventDestroy, _v2, 4000, LEGACY)

#define DECLARE_CALL(name, suffix, version, flags) __typeof__(name##suffix) *name##suffix;

extern struct driver_table {
    __typeof__(cuGetProcAddress_v2) *cuGetProcAddress_v2;
    DRIVER_CALLS(DECLARE_CALL)
} runtime_driver;

/* Loads and initialises the driver, once. */
CUresult runtime_load_driver(void);
/* The same, and gives the thread a context if it has none. */
CUresult runtime_bind_context(void);
/* Sets the thread's last error. The two APIs give the same number to every error met here. */
cudaError_t runtime_finish(CUresult result);

/* The body of a runtime call: `call` is evaluated only once `prepare` has succeeded. */
#define AFTER(prepare, call)                                                                                 \
    ({                                                                                                       \
        CUresult readiness = (prepare);                                                                      \
        runtime_finish(readiness == CUDA_SUCCESS ? (call) : readiness);                                      \
    })
#define WITH_DRIVER(call) AFTER(runtime_load_driver(), call)
#define WITH_CONTEXT(call) AFTER(runtime_bind_context(), call)

#endif
