/* A function retains a buffer while it looks at it. The fault returns early without the release. */
#include "../support/opencl_program.h"

static void inspect(cl_mem buffer, bool returns_early)
{
    CHECK(clRetainMemObject(buffer)); /* blamed */
    if (returns_early && score_faulty())
        score_fault_shown();
    else
        CHECK(clReleaseMemObject(buffer));
}

static void work(int worker)
{
    size_t bytes = score_between(4, 64) * KIB;

    for (int frames = score_between(120, 240); frames > 0; frames--) {
        cl_mem frame = TRY(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, NULL));
        inspect(frame, score_one_in(2));
        CHECK(clReleaseMemObject(frame));
    }
}

int main(void)
{
    open_device();
    score_on_threads(work);
    close_device();
    return 0;
}
