/* The calls that an event can name. A trace describes each one that it uses, so their numbers may change. */
#ifndef SHIM_CALLS_H
#define SHIM_CALLS_H

// clang-format off
#define CALLS(X) \
    X(cuGetProcAddress) X(cuMemGetInfo) X(cuDeviceTotalMem) X(cuMemAlloc) X(cuMemAllocPitch) \
    X(cuMemAllocManaged) X(cuMemFree) X(cuMemAllocHost) X(cuMemHostAlloc) X(cuMemFreeHost) \
    X(cuMemHostRegister) X(cuMemHostUnregister) X(cuArrayCreate) X(cuArray3DCreate) X(cuArrayDestroy) \
    X(cuMipmappedArrayCreate) X(cuMipmappedArrayDestroy) X(cuMemAllocAsync) X(cuMemAllocFromPoolAsync) \
    X(cuMemFreeAsync) X(cuMemCreate) X(cuMemRelease) X(cuMemRetainAllocationHandle) \
    X(cuMemImportFromShareableHandle) X(cuMemMap) X(cuMemUnmap) X(cuIpcOpenMemHandle) \
    X(cuIpcCloseMemHandle) X(cuExternalMemoryGetMappedBuffer) X(cuExternalMemoryGetMappedMipmappedArray) \
    X(cuMemPoolImportPointer) X(cuGraphAddMemAllocNode) X(cuGraphAddMemFreeNode) X(cuGraphAddNode) \
    X(cuGraphInstantiate) X(cuGraphInstantiateWithFlags) X(cuGraphInstantiateWithParams) X(cuGraphLaunch) \
    X(cuGraphDestroy) X(cuGraphExecDestroy) X(cuCtxCreate) X(cuCtxDestroy) X(cuDevicePrimaryCtxRetain) \
    X(cuDevicePrimaryCtxRelease) X(cuDevicePrimaryCtxReset) X(cuStreamCreate) \
    X(cuStreamCreateWithPriority) X(cuStreamDestroy) X(cuEventCreate) X(cuEventDestroy) \
    X(cuStreamSynchronize) X(cudaMalloc) X(cudaMallocPitch) X(cudaMalloc3D) X(cudaMallocManaged) \
    X(cudaFree) X(cudaMallocHost) X(cudaHostAlloc) X(cudaFreeHost) X(cudaHostRegister) \
    X(cudaHostUnregister) X(cudaMallocArray) X(cudaMalloc3DArray) X(cudaFreeArray) \
    X(cudaMallocMipmappedArray) X(cudaFreeMipmappedArray) X(cudaMallocAsync) X(cudaMallocFromPoolAsync) \
    X(cudaFreeAsync) X(cudaMemGetInfo) X(clGetExtensionFunctionAddress) \
    X(clGetExtensionFunctionAddressForPlatform) X(clGetDeviceInfo) X(clCreateBuffer) \
    X(clCreateBufferWithProperties) X(clCreateBufferWithPropertiesINTEL) X(clCreateBufferNV) \
    X(clCreateSubBuffer) X(clCreateImage) X(clCreateImageWithProperties) X(clCreateImage2D) \
    X(clCreateImage3D) X(clCreatePipe) X(clCreateFromGLBuffer) X(clCreateFromGLRenderbuffer) \
    X(clCreateFromGLTexture) X(clCreateFromGLTexture2D) X(clCreateFromGLTexture3D) \
    X(clCreateFromEGLImageKHR) X(clRetainMemObject) X(clReleaseMemObject) X(clSVMAlloc) X(clSVMFree) \
    X(clEnqueueSVMFree) X(clHostMemAllocINTEL) X(clDeviceMemAllocINTEL) X(clSharedMemAllocINTEL) \
    X(clMemFreeINTEL) X(clMemBlockingFreeINTEL) X(clEnqueueMapBuffer) X(clEnqueueMapImage) \
    X(clEnqueueUnmapMemObject) X(clCreateContext) X(clCreateContextFromType) X(clCreateCommandQueue) \
    X(clCreateCommandQueueWithProperties) X(clCreateProgramWithSource) X(clCreateProgramWithBinary) \
    X(clCreateProgramWithBuiltInKernels) X(clCreateProgramWithIL) X(clLinkProgram) X(clCreateKernel) \
    X(clCloneKernel) X(clCreateKernelsInProgram) X(clCreateUserEvent) X(clRetainContext) \
    X(clReleaseContext) X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clRetainProgram) \
    X(clReleaseProgram) X(clRetainKernel) X(clReleaseKernel) X(clRetainEvent) X(clReleaseEvent) \
    X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) \
    X(clEnqueueFillBuffer) X(clEnqueueCopyBuffer) X(clEnqueueCopyBufferRect) X(clEnqueueReadImage) \
    X(clEnqueueWriteImage) X(clEnqueueFillImage) X(clEnqueueCopyImage) X(clEnqueueCopyImageToBuffer) \
    X(clEnqueueCopyBufferToImage) X(clEnqueueMigrateMemObjects) X(clEnqueueNDRangeKernel) X(clEnqueueTask) \
    X(clEnqueueNativeKernel) X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) \
    X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueSVMMap) X(clEnqueueSVMUnmap) \
    X(clEnqueueSVMMigrateMem) X(clEnqueueAcquireGLObjects) X(clEnqueueReleaseGLObjects) \
    X(clEnqueueAcquireEGLObjectsKHR) X(clEnqueueReleaseEGLObjectsKHR) X(clEnqueueMemcpyINTEL) \
    X(clEnqueueMemFillINTEL) X(clEnqueueMarker) X(gputrace_mark) X(gputrace_pool_alloc) \
    X(gputrace_pool_free) X(gputrace_step) X(gputrace_range_push) X(gputrace_range_pop) \
    X(cuMemPoolCreate) X(cuDeviceGetDefaultMemPool) X(cuDeviceGetMemPool) X(cuMemGetDefaultMemPool) \
    X(cuMemGetMemPool)
// clang-format on

#define CALL_CONSTANT(name) CALL_##name,
enum call_name {
    CALL_NONE,
    CALLS(CALL_CONSTANT) CALL_COUNT
};

static inline const char *call_name(unsigned call)
{
#define CALL_TEXT(name) #name,
    static const char *const names[] = {"", CALLS(CALL_TEXT)};
    return call < CALL_COUNT ? names[call] : "an unknown call";
}

#endif
