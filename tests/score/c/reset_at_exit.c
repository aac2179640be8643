/* Ends with cudaDeviceReset, as NVIDIA's samples do. The fault is a leak in the loop, which the reset sweeps
 * away. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    size_t bytes = score_between(1, 8) * MIB;

    for (int steps = score_between(50, 300); steps > 0; steps--) {
        void *field, *sums;

        CHECK(cudaMallocManaged(&field, bytes, cudaMemAttachGlobal));
        CHECK(cudaMalloc(&sums, 4 * KIB)); /* blamed */
        CHECK(cudaFree(field));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(sums));
    }
}

int main(void)
{
    CHECK(cudaSetDevice(0));
    score_on_threads(work);
    CHECK(cudaDeviceReset());
    return 0;
}
