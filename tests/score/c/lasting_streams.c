/* A fixed set of streams is made on first use, and left to the exit. The fault makes one for each job. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    cudaStream_t streams[32] = {0};
    int count = score_between(8, 32), jobs = score_between(100, 300);

    for (int job = 0; job < jobs; job++) {
        void *data;

        if (streams[job % count] && score_faulty())
            score_fault_shown();
        if (!streams[job % count] || score_faulty())
            CHECK(cudaStreamCreate(&streams[job % count])); /* blamed */
        CHECK(cudaMallocAsync(&data, MIB, streams[job % count]));
        CHECK(cudaFreeAsync(data, streams[job % count]));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
