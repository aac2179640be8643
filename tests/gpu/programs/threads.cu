/* threads.cu THREADS: times the driver's fastest allocations, with a stream for each thread. */
#include "common.h"

#include <pthread.h>
#include <time.h>

enum {
    MOST_THREADS = 64,
    PAIRS = 128000,
};

static pthread_barrier_t barrier;
static int thread_count;

static double now_in_seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void make_pair(cudaStream_t stream)
{
    void *block;

    CHECK(cudaMallocAsync(&block, 64 * KIB, stream));
    CHECK(cudaFreeAsync(block, stream));
}

static void *work(void *)
{
    cudaStream_t stream;

    CHECK(cudaStreamCreate(&stream));
    make_pair(stream);
    pthread_barrier_wait(&barrier);
    for (int pair = 0; pair < PAIRS / thread_count; pair++)
        make_pair(stream);
    pthread_barrier_wait(&barrier);
    CHECK(cudaStreamDestroy(stream));
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[MOST_THREADS];

    thread_count = argc == 2 ? atoi(argv[1]) : 0;
    if (thread_count < 1 || thread_count > MOST_THREADS)
        return 2;
    pthread_barrier_init(&barrier, NULL, (unsigned)thread_count + 1);
    for (int i = 0; i < thread_count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    pthread_barrier_wait(&barrier);
    double began = now_in_seconds();
    pthread_barrier_wait(&barrier);
    double seconds = now_in_seconds() - began;
    for (int i = 0; i < thread_count; i++)
        pthread_join(threads[i], NULL);
    int pairs = PAIRS / thread_count * thread_count;
    printf("{\"allocations\": %d, \"pair_seconds\": %g}\n", pairs + thread_count, seconds / pairs);
    return 0;
}
