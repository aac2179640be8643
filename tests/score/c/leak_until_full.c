/* Training that leaks in each step until the device is full. The weights and activations that are live then
 * are innocent. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *weights[30], *activations[6], *statistics;
    int count = score_between(10, 30), steps = 260;
    size_t leaked_bytes = score_between(32, 96) * MIB;

    CHECK(cudaSetDevice(worker));
    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&weights[i], 64 * MIB));
    for (int step = 0; step < steps; step++) {
        for (int i = 0; i < 6; i++)
            CHECK(cudaMalloc(&activations[i], 100 * MIB));
        CHECK(cudaMalloc(&statistics, leaked_bytes)); /* blamed */
        for (int i = 0; i < 6; i++)
            CHECK(cudaFree(activations[i]));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(statistics));
    }
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
