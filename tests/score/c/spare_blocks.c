/* A shared cache is trimmed only when memory is short. The fault trims it before every allocation. */
#include "../support/cuda_program.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *spare[SCORE_MOST_THREADS];
static int spares;

static void *take(void)
{
    void *block;

    score_lock(&lock);
    while (score_faulty() && spares > 0)
        CHECK(cudaFree(spare[--spares]));
    if (spares > 0)
        block = spare[--spares];
    else
        CHECK(cudaMalloc(&block, 32 * MIB));
    pthread_mutex_unlock(&lock);
    return block;
}

static void put(void *block)
{
    score_lock(&lock);
    spare[spares++] = block;
    pthread_mutex_unlock(&lock);
}

static void work(int worker)
{
    for (int steps = score_between(200, 400); steps > 0; steps--) {
        void *input = take(), *output = take();

        CHECK(cudaDeviceSynchronize());
        put(input);
        put(output);
        if (score_faulty())
            score_fault_shown();
    }
    score_lock(&lock);
    while (spares > 0)
        CHECK(cudaFree(spare[--spares]));
    pthread_mutex_unlock(&lock);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
