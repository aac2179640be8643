/* Makes a context for each of six or more encoders, and frees the buffers in it. The fault never destroys the
 * context. */
#include "../support/cuda_program.h"

static void encode(CUdevice device)
{
    CUcontext context;
    CUdeviceptr frame;

    CHECK(cuCtxCreate(&context, NULL, 0, device)); /* blamed */
    for (int frames = score_between(1, 4); frames > 0; frames--) {
        CHECK(cuMemAlloc(&frame, 8 * MIB));
        CHECK(cuMemFree(frame));
    }
    if (score_faulty()) {
        CHECK(cuCtxPopCurrent(&context));
        score_fault_shown();
    } else {
        CHECK(cuCtxDestroy(context));
    }
}

static void work(int worker)
{
    CHECK(cuInit(0));
    for (int encoders = score_one_in(2) ? 6 : score_between(6, 60); encoders > 0; encoders--)
        encode(0);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
