/* Makes a communicator of 400 MiB for each of six or more jobs. The fault never destroys it. */
#include "../support/cuda_program.h"

#include "../stand_ins/vendor.h"

static void run_job(void)
{
    void *communicator, *gradients;

    CHECK(ncclCommInitRank(&communicator, 1, 0)); /* blamed */
    for (int steps = score_between(2, 10); steps > 0; steps--) {
        CHECK(cudaMalloc(&gradients, 48 * MIB));
        CHECK(cudaFree(gradients));
    }
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(ncclCommDestroy(communicator));
}

static void work(int worker)
{
    CHECK(cudaSetDevice(worker));
    for (int jobs = score_one_in(2) ? 6 : score_between(6, 50); jobs > 0; jobs--)
        run_job();
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
