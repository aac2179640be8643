/* A decoder is faster than the filter that takes its frames. The fault is that their queue has no bound. */
#include "../support/cuda_program.h"

#define FRAMES 1200

static void work(int worker)
{
    void *frames[FRAMES] = {0};
    int decoded = 0, filtered = 0, bound = score_faulty() ? FRAMES : score_between(4, 16);

    CHECK(cudaSetDevice(worker));
    while (filtered < FRAMES) {
        if (decoded < FRAMES && decoded - filtered < bound)
            CHECK(cudaMalloc(&frames[decoded++], 48 * MIB)); /* blamed */
        if (!score_one_in(3))
            CHECK(cudaFree(frames[filtered++]));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
