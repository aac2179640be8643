/* state.c: each thread's device and last error, and the primary contexts that this runtime holds. */
#include "runtime.h"

#include <pthread.h>

#define MOST_DEVICES 16

static __thread cudaError_t last_error;
static __thread int chosen_device;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static CUcontext retained[MOST_DEVICES];

cudaError_t runtime_finish(CUresult result)
{
    if (result != CUDA_SUCCESS)
        last_error = (cudaError_t)result;
    return (cudaError_t)result;
}

EXPORT cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;

    last_error = cudaSuccess;
    return error;
}

EXPORT cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

EXPORT cudaError_t cudaRuntimeGetVersion(int *version)
{
    if (!version)
        return runtime_finish(CUDA_ERROR_INVALID_VALUE);
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

/* The caller holds the lock. */
static void release_primary(int device)
{
    if (retained[device])
        runtime_driver.cuDevicePrimaryCtxRelease(device);
    retained[device] = NULL;
}

static CUresult bind_primary(int device)
{
    unsigned flags;
    int is_active;
    CUresult result = runtime_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);

    if (result != CUDA_SUCCESS)
        return result;
    pthread_mutex_lock(&lock);
    /* Someone else's reset leaves us holding a dead context, which only a new retain revives. */
    runtime_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    if (!is_active)
        release_primary(device);
    if (!retained[device])
        result = runtime_driver.cuDevicePrimaryCtxRetain(&retained[device], device);
    if (result == CUDA_SUCCESS)
        result = runtime_driver.cuCtxSetCurrent(retained[device]);
    pthread_mutex_unlock(&lock);
    if (result == CUDA_SUCCESS)
        chosen_device = device;
    return result;
}

/* A context that the program made current through the driver API is used as it is. */
CUresult runtime_bind_context(void)
{
    CUresult result = runtime_load_driver();
    CUdevice device;

    if (result != CUDA_SUCCESS || runtime_driver.cuCtxGetDevice(&device) == CUDA_SUCCESS)
        return result;
    return bind_primary(chosen_device);
}

static CUresult get_device(int *device)
{
    if (!device)
        return CUDA_ERROR_INVALID_VALUE;
    if (runtime_driver.cuCtxGetDevice(device) != CUDA_SUCCESS)
        *device = chosen_device;
    return CUDA_SUCCESS;
}

static CUresult reset_device(void)
{
    int device;

    get_device(&device);
    pthread_mutex_lock(&lock);
    CUresult result = runtime_driver.cuDevicePrimaryCtxReset(device);
    release_primary(device);
    pthread_mutex_unlock(&lock);
    return result;
}

/* Before CUDA 12, choosing a device made no context. The first call that needed one did. */
static CUresult choose_device(int device)
{
    unsigned flags;
    int is_active;
    CUresult result = runtime_driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);

    if (result != CUDA_SUCCESS)
        return result;
    if (is_active)
        return bind_primary(device);
    chosen_device = device;
    return runtime_driver.cuCtxSetCurrent(NULL);
}

EXPORT cudaError_t cudaGetDeviceCount(int *count)
{
    return WITH_DRIVER(runtime_driver.cuDeviceGetCount(count));
}

EXPORT cudaError_t cudaSetDevice(int device)
{
    return WITH_DRIVER(RUNTIME_VERSION < 12000 ? choose_device(device) : bind_primary(device));
}

EXPORT cudaError_t cudaGetDevice(int *device)
{
    return WITH_DRIVER(get_device(device));
}

EXPORT cudaError_t cudaDeviceReset(void)
{
    return WITH_DRIVER(reset_device());
}

EXPORT cudaError_t cudaDeviceSynchronize(void)
{
    return WITH_CONTEXT(runtime_driver.cuCtxSynchronize());
}

EXPORT cudaError_t cudaStreamCreate(cudaStream_t *stream)
{
    return WITH_CONTEXT(runtime_driver.cuStreamCreate(stream, CU_STREAM_DEFAULT));
}

EXPORT cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return WITH_CONTEXT(runtime_driver.cuStreamDestroy_v2(stream));
}

EXPORT cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    return WITH_CONTEXT(runtime_driver.cuEventCreate(event, CU_EVENT_DEFAULT));
}

EXPORT cudaError_t cudaEventDestroy(cudaEvent_t event)
{
    return WITH_CONTEXT(runtime_driver.cuEventDestroy_v2(event));
}
