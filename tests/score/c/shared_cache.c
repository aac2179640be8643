/* All workers share a cache of idle blocks, whose functions have no telling names. The fault is a limit so
 * low that the cache empties itself before each allocation. */
#include "../support/cuda_program.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *idle[SCORE_MOST_THREADS];
static int idle_count, limit;
static size_t block_bytes;

static void make_room(void)
{
    while (idle_count > 0)
        CHECK(cudaFree(idle[--idle_count]));
}

static void *obtain(void)
{
    void *block;

    score_lock(&lock);
    if (idle_count > limit) {
        make_room();
        score_fault_shown();
    }
    if (idle_count > 0)
        block = idle[--idle_count];
    else
        CHECK(cudaMalloc(&block, block_bytes));
    pthread_mutex_unlock(&lock);
    return block;
}

static void put_back(void *block)
{
    score_lock(&lock);
    idle[idle_count++] = block;
    pthread_mutex_unlock(&lock);
}

static void work(int worker)
{
    for (int steps = score_between(100, 400); steps > 0; steps--) {
        void *block = obtain(); /* blamed */
        CHECK(cudaDeviceSynchronize());
        put_back(block);
    }
}

int main(void)
{
    limit = score_faulty() ? 0 : SCORE_MOST_THREADS;
    block_bytes = score_between(1, 64) * MIB;
    score_on_threads(work);
    make_room();
    return 0;
}
