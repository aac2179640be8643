/* Waits for each command through its event. The fault never releases the event. */
#include "../support/opencl_program.h"

static void work(int worker)
{
    size_t bytes = score_between(1, 16) * KIB;
    cl_mem buffer = TRY(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL));

    for (int step = score_between(60, 200); step > 0; step--) {
        cl_event done;

        CHECK(clEnqueueFillBuffer(queue, buffer, &step, 4, 0, bytes, 0, NULL, &done)); /* blamed */
        CHECK(clWaitForEvents(1, &done));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(clReleaseEvent(done));
    }
    CHECK(clReleaseMemObject(buffer));
}

int main(void)
{
    open_device();
    score_on_threads(work);
    close_device();
    return 0;
}
