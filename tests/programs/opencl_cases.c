/* OpenCL's ways of owning memory, and of keeping it alive. With a further argument, the fixed twin. */
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <CL/cl_gl.h>

#include "scenario.h"

static cl_platform_id platform;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static const cl_image_format rgba = {CL_RGBA, CL_UNORM_INT8};

#define BUFFER(size) clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, NULL)

static void release_if_fixed(cl_mem memory)
{
    EXPECT(memory);
    if (is_fixed())
        clReleaseMemObject(memory);
}

SCENARIO(every_owner)
{
    static char host[4096];
    const cl_image_desc shapes[] = {
        {.image_type = CL_MEM_OBJECT_IMAGE1D, .image_width = 16},
        {.image_type = CL_MEM_OBJECT_IMAGE1D_ARRAY, .image_width = 16, .image_array_size = 2},
        {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 4},
        {.image_type = CL_MEM_OBJECT_IMAGE2D_ARRAY,
         .image_width = 16,
         .image_height = 4,
         .image_array_size = 2},
        {.image_type = CL_MEM_OBJECT_IMAGE3D, .image_width = 16, .image_height = 4, .image_depth = 4},
    };

    release_if_fixed(BUFFER(1));
    release_if_fixed(clCreateBufferWithProperties(context, NULL, CL_MEM_READ_WRITE, 2, NULL, NULL));
    release_if_fixed(clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof host, host, NULL));
    for (size_t i = 0; i < 5; i++)
        release_if_fixed(clCreateImage(context, CL_MEM_READ_WRITE, &rgba, &shapes[i], NULL, NULL));
    release_if_fixed(
        clCreateImageWithProperties(context, NULL, CL_MEM_READ_WRITE, &rgba, &shapes[0], NULL, NULL));
    release_if_fixed(clCreateImage2D(context, CL_MEM_READ_WRITE, &rgba, 32, 16, 0, NULL, NULL));
    release_if_fixed(clCreateImage3D(context, CL_MEM_READ_WRITE, &rgba, 32, 32, 2, 0, 0, NULL, NULL));
}

SCENARIO(shared_virtual_memory)
{
    void *direct = clSVMAlloc(context, CL_MEM_READ_WRITE, 1000, 0),
         *queued = clSVMAlloc(context, CL_MEM_READ_WRITE, 3000, 0);

    EXPECT(direct && queued);
    if (is_fixed()) {
        clSVMFree(context, direct);
        EXPECT(clEnqueueSVMFree(queue, 1, &queued, NULL, NULL, 0, NULL, NULL) == CL_SUCCESS);
    }
}

/* PoCL has none of these, so they need lazy_opencl.so. */
SCENARIO(extensions)
{
    clDeviceMemAllocINTEL_fn on_device =
        clGetExtensionFunctionAddressForPlatform(platform, "clDeviceMemAllocINTEL");
    clMemFreeINTEL_fn free_usm = clGetExtensionFunctionAddress("clMemFreeINTEL");

    EXPECT(on_device && free_usm &&
           !clGetExtensionFunctionAddressForPlatform(platform, "clSharedMemAllocINTEL"));
    void *pointer = on_device(context, device, NULL, 5000, 0, NULL);
    if (is_fixed())
        free_usm(context, pointer);
    release_if_fixed(clCreatePipe(context, 0, 16, 100, NULL, NULL));
    EXPECT(clReleaseMemObject(clCreateFromGLBuffer(context, 0, 1, NULL)) == CL_SUCCESS);
}

FRAME void borrow(cl_mem memory)
{
    clRetainMemObject(memory);
    clReleaseMemObject(memory);
}

FRAME void remember(cl_mem memory)
{
    clRetainMemObject(memory); /* the extra retain */
    release_if_fixed(memory);
}

SCENARIO(extra_retain)
{
    cl_mem buffer = BUFFER(MIB);

    borrow(buffer);
    remember(buffer);
    borrow(buffer);
    clReleaseMemObject(buffer);
}

SCENARIO(sub_buffer)
{
    cl_mem parent = BUFFER(64 * MIB); /* the parent */
    const cl_buffer_region region = {0, 4 * KIB};
    cl_mem view = clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL); /* the view */

    clReleaseMemObject(parent);
    /* A released parent can be fetched back. */
    EXPECT(clGetMemObjectInfo(view, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &parent, NULL) ==
           CL_SUCCESS);
    borrow(parent);
    release_if_fixed(view);
}

SCENARIO(image_over_buffer)
{
    cl_image_desc shape = {
        .image_type = CL_MEM_OBJECT_IMAGE1D_BUFFER, .image_width = 256, .buffer = BUFFER(KIB)};
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &rgba, &shape, NULL, NULL);

    clReleaseMemObject(shape.buffer);
    release_if_fixed(image);
}

SCENARIO(never_unmapped)
{
    cl_mem buffer = BUFFER(MIB);
    void *pointer =
        clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_READ, 0, 16, 0, NULL, NULL, NULL); /* the map */

    if (is_fixed())
        clEnqueueUnmapMemObject(queue, buffer, pointer, 0, NULL, NULL);
    clReleaseMemObject(buffer);
}

SCENARIO(piling_events)
{
    cl_mem buffer = BUFFER(KIB);
    cl_event few[3];

    for (int i = 0; i < 3; i++)
        clEnqueueMarkerWithWaitList(queue, 0, NULL, &few[i]);
    for (int step = 0; step < 500; step++) {
        cl_event event;
        clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof step, &step, 0, NULL, &event); /* the event */
        if (is_fixed())
            clReleaseEvent(event);
    }
    clReleaseMemObject(buffer);
}

SCENARIO(piling_objects)
{
    const char *source = "kernel void nothing() {}";
    cl_program built = clCreateProgramWithSource(context, 1, &source, NULL, NULL);

    EXPECT(clBuildProgram(built, 0, NULL, NULL, NULL, NULL) == CL_SUCCESS);
    for (int step = 0; step < 50; step++) {
        cl_context own = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
        cl_command_queue commands = clCreateCommandQueueWithProperties(own, device, NULL, NULL);
        cl_program program = clCreateProgramWithSource(own, 1, &source, NULL, NULL);
        cl_kernel kernel;
        EXPECT(clCreateKernelsInProgram(built, 1, &kernel, NULL) == CL_SUCCESS);
        clReleaseMemObject(BUFFER(KIB));
        if (is_fixed())
            EXPECT(!clReleaseKernel(kernel) && !clReleaseProgram(program) &&
                   !clReleaseCommandQueue(commands) && !clReleaseContext(own));
    }
}

static void release_other(cl_mem dying, void *other)
{
    (void)dying;
    clReleaseMemObject(other);
}

SCENARIO(release_in_callback)
{
    cl_mem outer = BUFFER(KIB);

    clSetMemObjectDestructorCallback(outer, release_other, BUFFER(MIB));
    clReleaseMemObject(outer);
}

SCENARIO(release_twice)
{
    cl_mem buffer = BUFFER(MIB); /* made once */

    clReleaseMemObject(buffer); /* released once */
    if (!is_fixed())
        clReleaseMemObject(buffer); /* released again */
}

static cl_mem slots[64];

/* Each frees what another thread made, and the driver hands the address straight out again. */
static void *swap_buffers(void *index)
{
    for (size_t i = 0; i < 62500; i++) {
        cl_mem old =
            __atomic_exchange_n(&slots[(i * 7 + (uintptr_t)index) % 64], BUFFER(64), __ATOMIC_ACQ_REL);
        if (old)
            clReleaseMemObject(old);
    }
    return NULL;
}

SCENARIO(million_from_sixteen_threads)
{
    run_threads(16, swap_buffers);
    for (size_t i = 0; i < 64; i++)
        clReleaseMemObject(slots[i]);
}

SCENARIO(until_refused)
{
    cl_ulong total;
    cl_int status = CL_SUCCESS;
    size_t count = 0;

    clGetDeviceInfo(device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof total, &total, NULL);
    clReleaseMemObject(BUFFER(90 * MIB));
    while (count < 64 && clCreateBuffer(context, CL_MEM_READ_WRITE, 10 * MIB, NULL, &status))
        count++;
    printf("%zu %d %zu\n", count, status, (size_t)total / MIB);
}

SCENARIO(each_device)
{
    cl_device_id all[3];

    EXPECT(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 3, all, NULL) == CL_SUCCESS);
    for (size_t i = 3; i--;) {
        cl_context own = clCreateContext(NULL, 1, &all[i], NULL, NULL, NULL);
        clReleaseMemObject(clCreateBuffer(own, CL_MEM_READ_WRITE, (i + 1) * MIB, NULL, NULL));
        clReleaseContext(own);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    EXPECT(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    EXPECT(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    int status = run_scenario(argv);
    clFinish(queue);
    return status;
}
