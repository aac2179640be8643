/* One way to allocate and free on each API. They are macros, so the call is on the line that uses them. */
#ifndef DEVICE_H
#define DEVICE_H

#define require(condition) ((condition) ? (void)0 : abort())
#define ALLOCATE(output, size) require(TRY_ALLOCATE(output, size) == 0)
#define FREE(handle) require(TRY_FREE(handle) == 0)

#if defined OPENCL

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>

typedef cl_mem block;
static cl_context context;

#define TRY_ALLOCATE(output, size)                                                                           \
    ({                                                                                                       \
        cl_int status;                                                                                       \
        (output) = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status);                          \
        (void)(output), status;                                                                              \
    })
#define TRY_FREE clReleaseMemObject

static void enter_device(void)
{
}

static void open_device(void)
{
    cl_platform_id platform;
    cl_device_id device;

    require(clGetPlatformIDs(1, &platform, NULL) == 0 &&
            clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == 0);
    require((context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL)));
}

#elif defined RUNTIME

typedef void *block;

/* NVIDIA's header for these needs more of the toolkit than the tests install. */
int cudaMalloc(void **pointer, size_t size);
int cudaFree(void *pointer);
int cudaSetDevice(int device);

#define TRY_ALLOCATE(output, size) cudaMalloc(&(output), size)
#define TRY_FREE cudaFree

static void enter_device(void)
{
    require(cudaSetDevice(1) == 0);
}

#define open_device enter_device

#else

#include <cuda.h>

typedef CUdeviceptr block;
static CUcontext context;

#define TRY_ALLOCATE(output, size) cuMemAlloc(&(output), size)
#define TRY_FREE cuMemFree

static void enter_device(void)
{
    require(cuCtxSetCurrent(context) == 0);
}

static void open_device(void)
{
    require(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&context, 1) == 0);
    enter_device();
}

#endif
#endif
