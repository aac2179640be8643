/* A loop makes a stream for each of twenty jobs, and no memory. The fault destroys none. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    for (int job = 0; job < 20; job++) {
        cudaStream_t stream;

        CHECK(cudaStreamCreate(&stream)); /* blamed */
        CHECK(cudaDeviceSynchronize());
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaStreamDestroy(stream));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
