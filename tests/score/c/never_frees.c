/* The simplest leak: a loop that allocates and makes no other call. Killed, it looks just like a program that
 * is loading, so only a run that ends shows the fault. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    size_t bytes = score_between(4, 4096) * KIB;

    for (int rounds = score_between(30, 500); rounds > 0; rounds--) {
        void *buffer;

        CHECK(cudaMalloc(&buffer, bytes)); /* blamed */
        if (!score_faulty())
            CHECK(cudaFree(buffer));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
