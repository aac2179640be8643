/* state.c: the runtime's start, each thread's device and last error, captures, and the lookup of functions.
 */
#include "runtime.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool is_started, is_capture_spoiled;
static CUresult start_result;
static CUcontext contexts[MOST_DEVICES], lasting_contexts[MOST_DEVICES];
static unsigned open_captures;

static __thread int device;
static __thread CUresult last_error;
static __thread CUstreamCaptureMode capture_mode;

/* Is no function of HIP's. It lets a test see whether something has started this copy. */
EXPORT bool sim_hip_is_started(void)
{
    return is_started;
}

word_function *as_word_function(void *function)
{
    word_function *volatile hidden = function;

    return hidden;
}

static CUresult enter_locked(unsigned needs)
{
    if (!is_started)
        start_result = cuInit(0);
    is_started = true;
    TRY(start_result);
    if ((needs & NEEDS_NO_CAPTURE) && open_captures && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
        is_capture_spoiled = true;
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    }
    CUcontext *context = needs & NEEDS_LASTING_CONTEXT ? &lasting_contexts[device] : &contexts[device];
    if (!*context) {
        TRY(cuCtxCreate_v2(context, 0, device));
        cuCtxPopCurrent_v2(&(CUcontext){NULL});
    }
    return cuCtxSetCurrent(*context);
}

CUresult call_enter(unsigned needs)
{
    pthread_mutex_lock(&lock);
    return enter_locked(needs);
}

/* Up to HIP 6 every call stores its result. From HIP 7 on an error stays until it is read. */
CUresult call_leave(CUresult result)
{
    if (result != CUDA_SUCCESS || !getenv("SIM_HIP_KEEPS_ERRORS"))
        last_error = result;
    pthread_mutex_unlock(&lock);
    return result;
}

EXPORT CUresult hipGetLastError(void)
{
    CUresult error = last_error;

    last_error = CUDA_SUCCESS;
    return error;
}

EXPORT CUresult hipPeekAtLastError(void)
{
    return last_error;
}

static CUresult set_device(int ordinal)
{
    TRY(cuDeviceGet(&(CUdevice){0}, ordinal));
    device = ordinal;
    return CUDA_SUCCESS;
}

static CUresult reset_device(void)
{
    CUcontext context = contexts[device];

    contexts[device] = NULL;
    reset_pools(device);
    return cuCtxDestroy_v2(context);
}

/* The simulated CUDA devices are other cards. */
static CUresult get_uuid(CUuuid *uuid, int ordinal)
{
    TRY(cuDeviceGetUuid_v2(uuid, ordinal));
    if (getenv("SIM_HIP_WITHOUT_SERIAL"))
        *uuid = (CUuuid){"XX"};
    else
        uuid->bytes[0] ^= 1;
    return CUDA_SUCCESS;
}

static CUresult get_name(char *name, int size, int ordinal)
{
    TRY(cuDeviceGet(&(CUdevice){0}, ordinal));
    snprintf(name, size, "Simulated HIP device %d", ordinal);
    return CUDA_SUCCESS;
}

/* HIP 6 put the UUID and the LUID between a device's name and its size. */
static CUresult get_properties(char *properties, int ordinal, size_t size_offset)
{
    TRY(get_name(properties, 256, ordinal));
    return cuDeviceTotalMem_v2((size_t *)(properties + size_offset), ordinal);
}

static CUresult get_memory_info(size_t *free_bytes, size_t *total_bytes)
{
    return getenv("SIM_HIP_HIDES_FREE_MEMORY") ? CUDA_ERROR_INVALID_VALUE
                                               : cuMemGetInfo_v2(free_bytes, total_bytes);
}

HIP_RENAMES(hipInit, NEEDS_DEVICE, cuInit)
HIP_RENAMES(hipGetDeviceCount, NEEDS_DEVICE, cuDeviceGetCount)
HIP_RENAMES(hipGetDevice, NEEDS_DEVICE, cuCtxGetDevice)
HIP_RENAMES(hipSetDevice, NEEDS_DEVICE, set_device)
HIP_RENAMES(hipDeviceReset, NEEDS_DEVICE, reset_device)
HIP_RENAMES(hipDeviceSynchronize, NEEDS_NO_CAPTURE, cuCtxSynchronize)
HIP_RENAMES(hipDeviceGetName, NEEDS_DEVICE, get_name)
HIP_RENAMES(hipDeviceGetUuid, NEEDS_DEVICE, get_uuid)
HIP_RENAMES(hipDeviceTotalMem, NEEDS_DEVICE, cuDeviceTotalMem_v2)
HIP_RENAMES(hipMemGetInfo, NEEDS_DEVICE, get_memory_info)
HIP_CALL(hipGetDeviceProperties, NEEDS_DEVICE, (char *properties, int ordinal),
         get_properties(properties, ordinal, 256))
HIP_CALL(hipGetDevicePropertiesR0600, NEEDS_DEVICE, (char *properties, int ordinal),
         get_properties(properties, ordinal, 288))

static CUresult begin_capture(CUstream stream, CUstreamCaptureMode mode)
{
    TRY(cuStreamBeginCapture_v2(stream, mode));
    open_captures++;
    return CUDA_SUCCESS;
}

static CUresult end_capture(CUstream stream, CUgraph *graph)
{
    bool was_spoiled = is_capture_spoiled;

    TRY(cuStreamEndCapture(stream, graph));
    is_capture_spoiled &= --open_captures > 0;
    return was_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

static CUresult exchange_capture_mode(CUstreamCaptureMode *mode)
{
    CUstreamCaptureMode former = capture_mode;

    capture_mode = *mode;
    return ANSWER(mode, former);
}

HIP_RENAMES(hipStreamBeginCapture, NEEDS_DEVICE, begin_capture)
HIP_RENAMES(hipStreamEndCapture, NEEDS_DEVICE, end_capture)
HIP_CALL(hipStreamBeginCapture_spt, NEEDS_DEVICE, (CUstream stream, CUstreamCaptureMode mode),
         begin_capture(stream ?: CU_STREAM_PER_THREAD, mode))
HIP_CALL(hipStreamEndCapture_spt, NEEDS_DEVICE, (CUstream stream, CUgraph *graph),
         end_capture(stream ?: CU_STREAM_PER_THREAD, graph))
HIP_RENAMES(hipStreamIsCapturing, NEEDS_DEVICE, cuStreamIsCapturing)
HIP_RENAMES(hipStreamGetCaptureInfo_v2, NEEDS_DEVICE, cuStreamGetCaptureInfo_v2)
HIP_RENAMES(hipThreadExchangeStreamCaptureMode, NEEDS_DEVICE, exchange_capture_mode)

/* As AMD's runtime does, it opens itself and asks the loader. */
static CUresult look_up(const char *name, void **function, int version, bool per_thread)
{
    char symbol[128];
    Dl_info self;

    if (!name || !function || !dladdr((void *)look_up, &self))
        return CUDA_ERROR_INVALID_VALUE;
    void *library = dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    bool is_renamed = version >= 600 && strcmp(name, "hipGetDeviceProperties") == 0;
    snprintf(symbol, sizeof symbol, "%s%s", name, is_renamed ? "R0600" : per_thread ? "_spt" : "");
    *function = dlsym(library, symbol) ?: dlsym(library, name);
    dlclose(library);
    /* A later release might have a new form of hipMalloc. */
    if (version >= 9900 && strcmp(name, "hipMalloc") == 0)
        *function = (void *)cuMemAlloc_v2;
    return *function ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

HIP_CALL(hipGetProcAddress, NEEDS_DEVICE, (const char *name, void **function, int version, uint64_t flags),
         look_up(name, function, version, flags == 2))
HIP_CALL(hipGetProcAddress_spt, NEEDS_DEVICE,
         (const char *name, void **function, int version, uint64_t flags),
         look_up(name, function, version, flags != 1))
HIP_CALL(hipGetDriverEntryPoint, NEEDS_DEVICE, (const char *name, void **function, uint64_t flags),
         look_up(name, function, 700, flags == 2))
HIP_CALL(hipGetDriverEntryPoint_spt, NEEDS_DEVICE, (const char *name, void **function, uint64_t flags),
         look_up(name, function, 700, flags != 1))

/* The real one names a call for profilers. The shim knows a renamed copy of the runtime by it. */
EXPORT const char *hipApiName(void)
{
    return "unknown";
}
