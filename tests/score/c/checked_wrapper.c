/* One wrapper allocates many weights and each step's small mask. The fault never frees the mask. */
#include "../support/cuda_program.h"

#include <gputrace.h>

static __attribute__((noinline)) void *device_alloc(size_t bytes)
{
    void *block;

    CHECK(cudaMalloc(&block, bytes));
    return block;
}

static void work(int worker)
{
    void *weights[300];
    int count = score_between(100, 300);

    for (int i = 0; i < count; i++)
        weights[i] = device_alloc(16 * MIB);
    for (int steps = score_between(60, 150); steps > 0; steps--) {
        void *input = device_alloc(8 * MIB);
        void *mask = device_alloc(64 * KIB); /* blamed */

        CHECK(cudaFree(input));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(mask));
        gputrace_step();
    }
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
