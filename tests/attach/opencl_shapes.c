/* The OpenCL calls whose meaning lies behind a pointer, or in an argument on the stack. */
#define CL_TARGET_OPENCL_VERSION 200
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include "../../samples/opencl_setup.h"

/* In a page of its own that nothing has touched when the call begins. */
static const struct {
    _Alignas(65536) cl_image_format format;
    char padding[65536];
} untouched = {.format = {CL_RGBA, CL_UNORM_INT8}};

static void images(void)
{
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 64, .image_height = 32};
    size_t origin[3] = {0}, region[3] = {8, 8, 1}, row_pitch, slice_pitch;
    cl_event event;
    cl_int status;
    cl_mem image = clCreateImage(context, CL_MEM_READ_WRITE, &untouched.format, &shape, NULL, &status);

    check(status, "clCreateImage");
    void *pixels = clEnqueueMapImage(queue, image, CL_TRUE, CL_MAP_READ, origin, region, &row_pitch,
                                     &slice_pitch, 0, NULL, &event, &status);
    check(status, "clEnqueueMapImage");
    check(clEnqueueUnmapMemObject(queue, image, pixels, 0, NULL, NULL), "clEnqueueUnmapMemObject");
    clReleaseEvent(event);
    clReleaseMemObject(image);
    clCreateImage3D(context, CL_MEM_READ_WRITE, &untouched.format, 16, 8, 4, 0, 0, NULL, &status);
    check(status, "clCreateImage3D");
}

static void buffers(void)
{
    cl_int status, pattern = 0;
    cl_event event;
    cl_mem parent = clCreateBuffer(context, CL_MEM_READ_WRITE, MIB, NULL, NULL);

    clCreateSubBuffer(parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 4096}, &status);
    check(status, "clCreateSubBuffer");
    check(clEnqueueFillBuffer(queue, parent, &pattern, sizeof pattern, 0, 64, 0, NULL, &event), "filling");
    clReleaseEvent(event);
    clRetainMemObject(parent);
    clReleaseMemObject(parent);
    clReleaseMemObject(parent);
    clCreateBuffer(context, CL_MEM_READ_WRITE, 0, NULL, &status);
}

static void shared_memory(void)
{
    void *pointers[3];

    for (int i = 0; i < 3; i++)
        pointers[i] = clSVMAlloc(context, CL_MEM_READ_WRITE, 1024U << i, 0);
    clSVMFree(context, pointers[2]);
    check(clEnqueueSVMFree(queue, 2, pointers, NULL, NULL, 0, NULL, NULL), "clEnqueueSVMFree");
}

int main(void)
{
    open_device();
    images();
    buffers();
    shared_memory();
    check(clFinish(queue), "clFinish");
    close_device();
    /* The untouched page is read from the live process. */
    puts("done");
    fflush(stdout);
    return getchar() != EOF;
}
