/* Weights are loaded through a pinned buffer each, then serve requests. The fault keeps each reply. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *weights[200];
    int count = score_between(60, 200);

    for (int i = 0; i < count; i++) {
        void *pinned, *unconverted;

        CHECK(cudaMallocHost(&pinned, 2 * MIB));
        CHECK(cudaMalloc(&unconverted, 2 * MIB));
        CHECK(cudaMalloc(&weights[i], MIB));
        CHECK(cudaFree(unconverted));
        CHECK(cudaFreeHost(pinned));
    }
    for (int requests = score_between(40, 100); requests > 0; requests--) {
        void *reply;

        CHECK(cudaMallocHost(&reply, 256 * KIB)); /* blamed */
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFreeHost(reply));
    }
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
