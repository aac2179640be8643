/* The first device of the first platform, with a context and a queue. */
#ifndef SAMPLES_OPENCL_SETUP_H
#define SAMPLES_OPENCL_SETUP_H

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static inline void check(cl_int status, const char *what)
{
    if (status == CL_SUCCESS)
        return;
    fprintf(stderr, "%s failed with error %d\n", what, status);
    exit(1);
}

static inline void open_device(void)
{
    cl_platform_id platform;
    cl_int status;

    check(clGetPlatformIDs(1, &platform, NULL), "finding an OpenCL platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
    check(status, "clCreateCommandQueue");
}

static inline void close_device(void)
{
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}

#endif
