#include "read/format1.h"

enum {
    PHYSICAL_KIND = 7,
    POOL_BLOCK_KIND = 20,
};

struct plain_event {
    uint64_t time, handle, size, other;
    uint64_t duration : 48;
    uint64_t flags : 16;
    uint32_t stack, thread;
    uint64_t action;
};

/* A place in either list is a number on disk. The kinds count from 1. */
// clang-format off
static const struct kind kinds[] = {
    {"CUDA_MEMORY", "CUDA", "block", "cuMemFree or cudaFree", 0, TRAIT_ADDRESSED | TRAIT_REOPENS},
    {"CUDA_PINNED", "CUDA", "block", "cuMemFreeHost or cudaFreeHost", 0, TRAIT_ADDRESSED},
    {"CUDA_REGISTERED", "CUDA", "block", "cuMemHostUnregister or cudaHostUnregister", 0, TRAIT_ADDRESSED},
    {"CUDA_IPC", "CUDA", "block", "cuIpcCloseMemHandle or cudaIpcCloseMemHandle", 0, TRAIT_REOPENS},
    {"CUDA_ARRAY", "CUDA", "block", "cuArrayDestroy or cudaFreeArray", 0, 0},
    {"CUDA_MIPMAP", "CUDA", "block", "cuMipmappedArrayDestroy or cudaFreeMipmappedArray", 0, TRAIT_REOPENS},
    {"CUDA_PHYSICAL", "CUDA", "block", "cuMemRelease", 0, TRAIT_REOPENS},
    {"CUDA_MAPPING", "CUDA", "mapping", "cuMemUnmap", PHYSICAL_KIND, TRAIT_ADDRESSED | TRAIT_MAPPING},
    {"CUDA_CONTEXT", "CUDA", "context", "cuCtxDestroy", 0, TRAIT_OBJECT | TRAIT_CONTEXT | TRAIT_RECLAIMS},
    {"CUDA_STREAM", "CUDA", "stream", "cuStreamDestroy or cudaStreamDestroy", 0, TRAIT_OBJECT | TRAIT_STREAM},
    {"CUDA_EVENT", "CUDA", "event", "cuEventDestroy or cudaEventDestroy", 0, TRAIT_OBJECT},
    {"OPENCL_MEMORY", "OpenCL", "block", "clReleaseMemObject", 0, TRAIT_TRUSTED},
    {"OPENCL_SVM", "OpenCL", "block", "clSVMFree", 0, TRAIT_ADDRESSED},
    {"OPENCL_USM", "OpenCL", "block", "clMemFreeINTEL", 0, TRAIT_ADDRESSED},
    {"OPENCL_CONTEXT", "OpenCL", "context", "clReleaseContext", 0, TRAIT_OBJECT | TRAIT_CONTEXT},
    {"OPENCL_QUEUE", "OpenCL", "queue", "clReleaseCommandQueue", 0, TRAIT_OBJECT | TRAIT_STREAM},
    {"OPENCL_PROGRAM", "OpenCL", "program", "clReleaseProgram", 0, TRAIT_OBJECT | TRAIT_COMPILED},
    {"OPENCL_KERNEL", "OpenCL", "kernel", "clReleaseKernel", 0, TRAIT_OBJECT | TRAIT_COMPILED},
    {"OPENCL_EVENT", "OpenCL", "event", "clReleaseEvent", 0, TRAIT_OBJECT},
    {"POOL_BLOCK", "", "block", "the pool's own free function", 0, TRAIT_ADDRESSED},
};

static const char *const calls[] = {
    "", "cuGetProcAddress", "cuMemGetInfo", "cuDeviceTotalMem", "cuMemAlloc", "cuMemAllocPitch",
    "cuMemAllocManaged", "cuMemFree", "cuMemAllocHost", "cuMemHostAlloc", "cuMemFreeHost",
    "cuMemHostRegister", "cuMemHostUnregister", "cuArrayCreate", "cuArray3DCreate", "cuArrayDestroy",
    "cuMipmappedArrayCreate", "cuMipmappedArrayDestroy", "cuMemAllocAsync", "cuMemAllocFromPoolAsync",
    "cuMemFreeAsync", "cuMemCreate", "cuMemRelease", "cuMemRetainAllocationHandle",
    "cuMemImportFromShareableHandle", "cuMemMap", "cuMemUnmap", "cuIpcOpenMemHandle", "cuIpcCloseMemHandle",
    "cuExternalMemoryGetMappedBuffer", "cuExternalMemoryGetMappedMipmappedArray", "cuMemPoolImportPointer",
    "cuGraphAddMemAllocNode", "cuGraphAddMemFreeNode", "cuGraphAddNode", "cuGraphInstantiate",
    "cuGraphInstantiateWithFlags", "cuGraphInstantiateWithParams", "cuGraphLaunch", "cuGraphDestroy",
    "cuGraphExecDestroy", "cuCtxCreate", "cuCtxDestroy", "cuDevicePrimaryCtxRetain",
    "cuDevicePrimaryCtxRelease", "cuDevicePrimaryCtxReset", "cuStreamCreate", "cuStreamCreateWithPriority",
    "cuStreamDestroy", "cuEventCreate", "cuEventDestroy", "cuStreamSynchronize", "cudaMalloc",
    "cudaMallocPitch", "cudaMalloc3D", "cudaMallocManaged", "cudaFree", "cudaMallocHost", "cudaHostAlloc",
    "cudaFreeHost", "cudaHostRegister", "cudaHostUnregister", "cudaMallocArray", "cudaMalloc3DArray",
    "cudaFreeArray", "cudaMallocMipmappedArray", "cudaFreeMipmappedArray", "cudaMallocAsync",
    "cudaMallocFromPoolAsync", "cudaFreeAsync", "cudaMemGetInfo", "clGetExtensionFunctionAddress",
    "clGetExtensionFunctionAddressForPlatform", "clGetDeviceInfo", "clCreateBuffer",
    "clCreateBufferWithProperties", "clCreateBufferWithPropertiesINTEL", "clCreateBufferNV",
    "clCreateSubBuffer", "clCreateImage", "clCreateImageWithProperties", "clCreateImage2D",
    "clCreateImage3D", "clCreatePipe", "clCreateFromGLBuffer", "clCreateFromGLRenderbuffer",
    "clCreateFromGLTexture", "clCreateFromGLTexture2D", "clCreateFromGLTexture3D",
    "clCreateFromEGLImageKHR", "clRetainMemObject", "clReleaseMemObject", "clSVMAlloc", "clSVMFree",
    "clEnqueueSVMFree", "clHostMemAllocINTEL", "clDeviceMemAllocINTEL", "clSharedMemAllocINTEL",
    "clMemFreeINTEL", "clMemBlockingFreeINTEL", "clEnqueueMapBuffer", "clEnqueueMapImage",
    "clEnqueueUnmapMemObject", "clCreateContext", "clCreateContextFromType", "clCreateCommandQueue",
    "clCreateCommandQueueWithProperties", "clCreateProgramWithSource", "clCreateProgramWithBinary",
    "clCreateProgramWithBuiltInKernels", "clCreateProgramWithIL", "clLinkProgram", "clCreateKernel",
    "clCloneKernel", "clCreateKernelsInProgram", "clCreateUserEvent", "clRetainContext", "clReleaseContext",
    "clRetainCommandQueue", "clReleaseCommandQueue", "clRetainProgram", "clReleaseProgram",
    "clRetainKernel", "clReleaseKernel", "clRetainEvent", "clReleaseEvent", "clEnqueueReadBuffer",
    "clEnqueueWriteBuffer", "clEnqueueReadBufferRect", "clEnqueueWriteBufferRect", "clEnqueueFillBuffer",
    "clEnqueueCopyBuffer", "clEnqueueCopyBufferRect", "clEnqueueReadImage", "clEnqueueWriteImage",
    "clEnqueueFillImage", "clEnqueueCopyImage", "clEnqueueCopyImageToBuffer", "clEnqueueCopyBufferToImage",
    "clEnqueueMigrateMemObjects", "clEnqueueNDRangeKernel", "clEnqueueTask", "clEnqueueNativeKernel",
    "clEnqueueMarkerWithWaitList", "clEnqueueBarrierWithWaitList", "clEnqueueSVMMemcpy",
    "clEnqueueSVMMemFill", "clEnqueueSVMMap", "clEnqueueSVMUnmap", "clEnqueueSVMMigrateMem",
    "clEnqueueAcquireGLObjects", "clEnqueueReleaseGLObjects", "clEnqueueAcquireEGLObjectsKHR",
    "clEnqueueReleaseEGLObjectsKHR", "clEnqueueMemcpyINTEL", "clEnqueueMemFillINTEL", "clEnqueueMarker",
    "gputrace_mark", "gputrace_pool_alloc", "gputrace_pool_free", "nativeAlloc", "nativeFree",
    "cuMemPoolCreate", "cuDeviceGetDefaultMemPool", "cuDeviceGetMemPool",
};
// clang-format on

static const char *view_noun(const char *call)
{
    if (strcmp(call, "clCreateSubBuffer") == 0)
        return "sub-buffer";
    return g_str_has_prefix(call, "clCreateImage") ? "image" : "";
}

void format1_define(struct source *source)
{
    for (unsigned i = 0; i < G_N_ELEMENTS(kinds); i++)
        source_define_kind(source, i + 1, kinds[i]);
    for (unsigned id = 1; id < G_N_ELEMENTS(calls); id++)
        id_map_set(source->calls, id, job_add_call(source->job, calls[id], view_noun(calls[id])));
}

/* A pool's block named its pool by a text. Each such text becomes a heap, with the id that format 2 gives. */
static uint16_t pool_named_by(struct source *source, uint64_t text)
{
    if (text >= source->texts->len)
        return UINT16_MAX;
    source->pools_by_text = source->pools_by_text ?: id_map_new();
    uint32_t id = id_map_get(source->pools_by_text, text);
    if (!id) {
        const char *name = source->job->texts->pdata[id_map_get(source->texts, text)];
        id = MIN(MAX(source->heaps->len, FIRST_POOL_HEAP), UINT16_MAX);
        id_map_set(source->pools_by_text, (uint32_t)text, id);
        if (id < UINT16_MAX)
            id_map_set(source->heaps, id, job_add_heap(source->job, name, 0));
    }
    return (uint16_t)id;
}

void format1_convert(struct source *source, struct event *event, uint64_t action, uint64_t flags)
{
    event->operation = (uint8_t)action;
    event->kind = (uint8_t)(action >> 8);
    event->call = (uint16_t)(action >> 16);
    event->heap = (uint16_t)(action >> 32);
    event->result = (int16_t)(action >> 48);
    event->flags = (uint16_t)flags;
    if (event->kind == POOL_BLOCK_KIND) {
        event->heap = pool_named_by(source, event->other);
        event->other = 0;
    }
}

void format1_convert_plain(struct source *source, struct event *event)
{
    struct plain_event stored;

    _Static_assert(sizeof stored == sizeof *event, "both formats' slots have one size");
    memcpy(&stored, event, sizeof stored);
    event->stack = stored.stack;
    event->thread = stored.thread;
    event->duration = duration_encode(stored.duration);
    format1_convert(source, event, stored.action, stored.flags);
}
