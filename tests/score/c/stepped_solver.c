/* A solver calls gputrace_step, and has all its memory beforehand. The fault adds a block in each step. */
#include "../support/cuda_program.h"

#include <gputrace.h>

static void work(int worker)
{
    void *fields[40], *residual = NULL;

    for (int i = 0; i < 40; i++)
        CHECK(cudaMalloc(&fields[i], 8 * MIB));
    for (int steps = score_between(40, 100); steps > 0; steps--) {
        if (!residual || score_faulty())
            CHECK(cudaMalloc(&residual, MIB)); /* blamed */
        if (score_faulty())
            score_fault_shown();
        CHECK(cudaDeviceSynchronize());
        gputrace_step();
    }
    CHECK(cudaFree(residual));
    for (int i = 0; i < 40; i++)
        CHECK(cudaFree(fields[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
