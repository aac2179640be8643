/* Some 24 threads each hold one block at the same time. In the faulty twin they ask for more than the device
 * has. */
#include "../support/cuda_program.h"

static size_t block_bytes;
static int threads, ready;

static void work(int worker)
{
    void *block;

    CHECK(cudaMalloc(&block, block_bytes)); /* blamed */
    ready++;
    while (ready < threads)
        score_yield();
    CHECK(cudaFree(block));
}

int main(void)
{
    int percent_of_device = score_faulty() ? score_between(105, 150) : score_between(40, 95);

    threads = score_threads() == 1 ? 24 : score_between(12, 48);
    block_bytes = 8192 * MIB / 100 * percent_of_device / threads;
    score_on_these_threads(threads, work);
    return 0;
}
