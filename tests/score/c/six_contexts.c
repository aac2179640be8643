/* Six jobs each make a context and work in it. The fault destroys none of them. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    CHECK(cuInit(0));
    for (int job = 0; job < 6; job++) {
        CUcontext context;

        CHECK(cuCtxCreate(&context, NULL, 0, 0)); /* blamed */
        for (int steps = score_between(1, 5); steps > 0; steps--) {
            CUdeviceptr data;

            CHECK(cuMemAlloc(&data, 4 * MIB));
            CHECK(cuMemFree(data));
        }
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cuCtxDestroy(context));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
