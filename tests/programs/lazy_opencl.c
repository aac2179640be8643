/* Preloaded after the shim, this gives PoCL what GPU drivers have: buffers that fail at their first write
 * once LAZY_OPENCL_MIB are in use, pipes, GL buffers and Intel's unified memory. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <CL/cl_gl.h>
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static size_t bytes_in_use;

static void destroyed(cl_mem buffer, void *size)
{
    (void)buffer;
    __atomic_sub_fetch(&bytes_in_use, (size_t)size, __ATOMIC_RELAXED);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *status)
{
    cl_mem buffer = NEXT(clCreateBuffer)(context, flags, size, host, status);

    if (buffer && clSetMemObjectDestructorCallback(buffer, destroyed, (void *)size) == CL_SUCCESS)
        __atomic_add_fetch(&bytes_in_use, size, __ATOMIC_RELAXED);
    return buffer;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset,
                            size_t size, const void *data, cl_uint count, const cl_event *after,
                            cl_event *event)
{
    if (__atomic_load_n(&bytes_in_use, __ATOMIC_RELAXED) >
        strtoul(getenv("LAZY_OPENCL_MIB") ?: "4096", NULL, 10) << 20)
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NEXT(clEnqueueWriteBuffer)(queue, buffer, blocking, offset, size, data, count, after, event);
}

cl_mem clCreatePipe(cl_context context, cl_mem_flags flags, cl_uint size, cl_uint count,
                    const cl_pipe_properties *properties, cl_int *status)
{
    (void)properties;
    /* Through the exported name, so that the shim sees one request twice. */
    return clCreateBuffer(context, flags, (size_t)size * count, NULL, status);
}

cl_mem clCreateFromGLBuffer(cl_context context, cl_mem_flags flags, cl_GLuint name, cl_int *status)
{
    return NEXT(clCreateBuffer)(context, flags, name * 4096UL, NULL, status);
}

static void *allocate_usm(cl_context context, cl_device_id device, const void *properties, size_t size,
                          cl_uint alignment, cl_int *status)
{
    (void)context, (void)device, (void)properties, (void)alignment;
    if (status)
        *status = CL_SUCCESS;
    return malloc(size);
}

static cl_int free_usm(cl_context context, void *pointer)
{
    (void)context;
    free(pointer);
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name)
{
    if (strcmp(name, "clDeviceMemAllocINTEL") == 0)
        return allocate_usm;
    return strcmp(name, "clMemFreeINTEL") == 0 ? free_usm : NEXT(clGetExtensionFunctionAddress)(name);
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name)
{
    return strcmp(name, "clDeviceMemAllocINTEL") == 0
               ? allocate_usm
               : NEXT(clGetExtensionFunctionAddressForPlatform)(platform, name);
}
