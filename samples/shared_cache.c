/* Many threads share a caching allocator, as ArrayFire's users do. Together they hold more than its limit, so
 * it empties its cache before every allocation. No call fails. Built with FIXED, fewer run at once. */
#include <pthread.h>

#include "opencl_setup.h"

enum {
    JOBS = 16,
    STEPS = 50,
#ifdef FIXED
    THREADS = 4,
#else
    THREADS = JOBS,
#endif
};

#define DATA_BYTES (100 * MIB)
#define SCRATCH_BYTES (4 * MIB)
#define LIMIT_BYTES (768 * MIB)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t together;
static struct cached {
    cl_mem buffer;
    size_t size;
} cache[2 * JOBS];
static size_t cached_count, bytes_in_use;

static __attribute__((noinline)) void collect_garbage(void)
{
    while (cached_count)
        check(clReleaseMemObject(cache[--cached_count].buffer), "release");
}

static __attribute__((noinline)) cl_mem cache_allocate(size_t size)
{
    cl_mem buffer = NULL;
    cl_int status = CL_SUCCESS;

    pthread_mutex_lock(&lock);
    if (bytes_in_use >= LIMIT_BYTES)
        collect_garbage();
    for (size_t i = 0; i < cached_count && !buffer; i++) {
        if (cache[i].size == size) {
            buffer = cache[i].buffer;
            cache[i] = cache[--cached_count];
        }
    }
    if (!buffer)
        buffer = clCreateBuffer(context, CL_MEM_READ_WRITE, size, NULL, &status); /* the fault */
    bytes_in_use += size;
    pthread_mutex_unlock(&lock);
    check(status, "allocating");
    return buffer;
}

static void cache_free(cl_mem buffer, size_t size)
{
    pthread_mutex_lock(&lock);
    cache[cached_count++] = (struct cached){buffer, size};
    bytes_in_use -= size;
    pthread_mutex_unlock(&lock);
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "worker");
    for (int job = 0; job < JOBS / THREADS; job++) {
        cl_mem data = cache_allocate(DATA_BYTES);
        pthread_barrier_wait(&together);
        for (int step = 0; step < STEPS; step++)
            cache_free(cache_allocate(SCRATCH_BYTES), SCRATCH_BYTES);
        pthread_barrier_wait(&together);
        cache_free(data, DATA_BYTES);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[THREADS];

    open_device();
    pthread_barrier_init(&together, NULL, THREADS);
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    collect_garbage();
    close_device();
    printf("finished %d jobs\n", JOBS);
    return 0;
}
