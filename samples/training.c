/* A training loop that keeps each step's gradients, until some other call finds the device full. Built with
 * FIXED, it releases them. */
#include "opencl_setup.h"

enum {
    STEPS = 100,
};

static void upload(cl_mem buffer)
{
    static char values[2 * MIB];

    check(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL),
          "clEnqueueWriteBuffer");
}

static cl_mem load_batch(void)
{
    cl_int status;
    cl_mem batch = clCreateBuffer(context, CL_MEM_READ_ONLY, 8 * MIB, NULL, &status);

    check(status, "allocating a batch");
    upload(batch);
    return batch;
}

static void backward(void)
{
    cl_int status;
    cl_mem gradients = clCreateBuffer(context, CL_MEM_READ_WRITE, 4 * MIB, NULL, &status); /* the fault */

    check(status, "allocating gradients");
    upload(gradients);
#ifdef FIXED
    clReleaseMemObject(gradients);
#endif
}

int main(void)
{
    open_device();
    for (int step = 0; step < STEPS; step++) {
        clReleaseMemObject(load_batch());
        backward();
    }
    close_device();
    printf("trained for %d steps\n", STEPS);
    return 0;
}
