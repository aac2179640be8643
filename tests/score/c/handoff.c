/* Workers put batches on a shared queue and free those that they take off it, so blocks of one size go back
 * and forth between threads. The fault loses the batches that are skipped. */
#include "../support/cuda_program.h"

#define MOST_QUEUED 12

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *queue[MOST_QUEUED];
static int depth, put, taken;
static size_t batch_bytes;

/* Adds `batch` to the queue, and returns the oldest if that makes the queue too long. */
static void *exchange(void *batch)
{
    void *oldest = NULL;

    score_lock(&lock);
    if (put - taken == depth)
        oldest = queue[taken++ % MOST_QUEUED];
    queue[put++ % MOST_QUEUED] = batch;
    pthread_mutex_unlock(&lock);
    return oldest;
}

static void work(int worker)
{
    for (int batches = score_between(250, 500); batches > 0; batches--) {
        void *batch;

        CHECK(cudaMalloc(&batch, batch_bytes)); /* blamed */
        void *ready = exchange(batch);
        if (ready && score_one_in(5) && score_faulty())
            score_fault_shown();
        else if (ready)
            CHECK(cudaFree(ready));
    }
}

int main(void)
{
    depth = score_between(1, MOST_QUEUED);
    batch_bytes = score_between(1, 16) * MIB;
    score_on_threads(work);
    while (taken < put)
        CHECK(cudaFree(queue[taken++ % MOST_QUEUED]));
    return 0;
}
