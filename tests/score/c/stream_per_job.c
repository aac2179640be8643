/* Makes a stream for each of 20 or more jobs. The fault never destroys it. */
#include "../support/cuda_program.h"

static void run_job(bool needs_scratch)
{
    cudaStream_t stream;
    void *scratch;

    CHECK(cudaStreamCreate(&stream)); /* blamed */
    if (needs_scratch) {
        CHECK(cudaMallocAsync(&scratch, 2 * MIB, stream));
        CHECK(cudaFreeAsync(scratch, stream));
    }
    CHECK(cudaDeviceSynchronize());
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaStreamDestroy(stream));
}

static bool jobs_need_scratch;

static void work(int worker)
{
    void *data;

    CHECK(cudaMalloc(&data, 64 * MIB));
    for (int jobs = score_one_in(3) ? 20 : score_between(20, 100); jobs > 0; jobs--)
        run_job(jobs_need_scratch);
    CHECK(cudaFree(data));
}

int main(void)
{
    jobs_need_scratch = score_one_in(2);
    score_on_threads(work);
    return 0;
}
