/* A video decoder that keeps a scratch buffer for every frame. Built with FIXED, it does not. */
#include "opencl_setup.h"

enum {
    FRAMES = 200,
};

static unsigned char decode_frame(unsigned char shade)
{
    cl_int status;
    cl_mem picture = clCreateBuffer(context, CL_MEM_READ_WRITE, MIB, NULL, &status);
    check(status, "allocating a picture");
    cl_mem scratch = clCreateBuffer(context, CL_MEM_READ_WRITE, 3 * MIB, NULL, &status); /* the fault */
    check(status, "allocating scratch space");

    check(clEnqueueFillBuffer(queue, scratch, &shade, 1, 0, MIB / 16, 0, NULL, NULL), "fill");
    check(clEnqueueCopyBuffer(queue, scratch, picture, 0, 0, MIB / 16, 0, NULL, NULL), "copy");
    check(clEnqueueReadBuffer(queue, picture, CL_TRUE, 0, 1, &shade, 0, NULL, NULL), "read");

    clReleaseMemObject(picture);
#ifdef FIXED
    clReleaseMemObject(scratch);
#endif
    return shade;
}

int main(void)
{
    unsigned brightness = 0;

    open_device();
    for (unsigned frame = 0; frame < FRAMES; frame++)
        brightness += decode_frame((unsigned char)frame);
    printf("decoded %d frames, total brightness %u\n", FRAMES, brightness);
    close_device();
    return 0;
}
