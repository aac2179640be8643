/* A pool that tells gputrace.h of its blocks, and buys slabs as the batches grow. It keeps them until the
 * process ends. The fault never gives a block back. */
#include "../support/cuda_program.h"

#include <gputrace.h>

#define BLOCK_BYTES MIB
#define BLOCKS_IN_A_SLAB 4
#define MOST_BLOCKS 64

static __thread void *idle[MOST_BLOCKS + BLOCKS_IN_A_SLAB];
static __thread int idle_count;

static void *pool_take(void)
{
    if (idle_count == 0) {
        void *slab;

        CHECK(cudaMalloc(&slab, BLOCKS_IN_A_SLAB * BLOCK_BYTES));
        for (int i = 0; i < BLOCKS_IN_A_SLAB; i++)
            idle[idle_count++] = (char *)slab + i * BLOCK_BYTES;
    }
    void *block = idle[--idle_count];
    TRY(gputrace_pool_alloc("tensors", block, BLOCK_BYTES));
    return block;
}

static void pool_give(void *block)
{
    TRY(gputrace_pool_free("tensors", block));
    idle[idle_count++] = block;
}

static void step(int batch_size)
{
    void *samples[MOST_BLOCKS];

    for (int i = 0; i < batch_size; i++)
        samples[i] = pool_take();
    void *mean = pool_take(); /* blamed */
    for (int i = 0; i < batch_size; i++)
        pool_give(samples[i]);
    if (score_faulty())
        score_fault_shown();
    else
        pool_give(mean);
}

static void work(int worker)
{
    int steps = score_between(40, 90), largest = score_between(16, MOST_BLOCKS - 1);

    for (int i = 1; i <= steps; i++)
        step(1 + (largest - 1) * i / steps);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
