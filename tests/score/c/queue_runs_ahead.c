/* Releases each buffer while a queued command still uses it. The fault is that the host never waits, so they
 * pile up in the driver. */
#include "../support/opencl_program.h"

static void work(int worker)
{
    size_t bytes = score_between(16, 128) * KIB;
    cl_command_queue own_queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    /* A user event stands for a slow device. */
    cl_event slow = clCreateUserEvent(context, NULL);

    if (!score_faulty())
        CHECK(clSetUserEventStatus(slow, CL_COMPLETE));
    for (int step = score_between(60, 120); step > 0; step--) {
        cl_mem buffer = TRY(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL)); /* blamed */
        CHECK(clEnqueueFillBuffer(own_queue, buffer, &step, sizeof step, 0, bytes, 1, &slow, NULL));
        CHECK(clReleaseMemObject(buffer));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(clFinish(own_queue));
    }
    if (score_faulty())
        CHECK(clSetUserEventStatus(slow, CL_COMPLETE));
    CHECK(clFinish(own_queue));
    CHECK(clReleaseEvent(slow));
    CHECK(clReleaseCommandQueue(own_queue));
}

int main(void)
{
    open_device();
    score_on_threads(work);
    close_device();
    return 0;
}
