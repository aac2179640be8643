/* A trainer for 16 devices, as Deeplearning4j once worked: one thread makes 32 streams on every device,
 * helper threads never choose a device, and workers that die leave their memory. Built with FIXED, none of
 * that. */
#include <cuda_runtime_api.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_DEVICES = 16,
    STREAMS = 32,
    GENERATIONS = 4,
#ifdef FIXED
    IS_FIXED = 1,
#else
    IS_FIXED = 0,
#endif
};

#define MIB ((size_t)1 << 20)

static int device_count;
static cudaStream_t streams[MOST_DEVICES][STREAMS];
static pthread_barrier_t together;

static void check(cudaError_t error, const char *what)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s failed with error %d\n", what, error);
    exit(1);
}

static void make_all_streams(void)
{
    for (int device = 0; device < device_count; device++) {
        check(cudaSetDevice(device), "cudaSetDevice");
        for (int i = 0; i < STREAMS; i++)
            check(cudaStreamCreate(&streams[device][i]), "cudaStreamCreate"); /* the streams */
    }
}

static void *prefetch(void *device)
{
    void *batch;

    pthread_setname_np(pthread_self(), "prefetch");
    if (IS_FIXED)
        check(cudaSetDevice((int)(intptr_t)device), "cudaSetDevice");
    check(cudaMalloc(&batch, 256 * MIB), "allocating a batch"); /* the helpers */
    pthread_barrier_wait(&together);
    check(cudaFree(batch), "cudaFree");
    return NULL;
}

static void *train(void *device)
{
    cudaStream_t own;
    void *workspace;

    pthread_setname_np(pthread_self(), "worker");
    check(cudaSetDevice((int)(intptr_t)device), "cudaSetDevice");
    check(cudaMalloc(&workspace, 512 * MIB), "allocating a workspace"); /* the fault */
    if (!IS_FIXED)
        pthread_exit(NULL);
    check(cudaStreamCreate(&own), "cudaStreamCreate");
    check(cudaStreamDestroy(own), "cudaStreamDestroy");
    check(cudaFree(workspace), "cudaFree");
    return NULL;
}

static void run_one_for_each_device(void *(*work)(void *))
{
    pthread_t threads[MOST_DEVICES];

    for (intptr_t device = 0; device < device_count; device++)
        pthread_create(&threads[device], NULL, work, (void *)device);
    for (int device = 0; device < device_count; device++)
        pthread_join(threads[device], NULL);
}

int main(void)
{
    check(cudaGetDeviceCount(&device_count), "cudaGetDeviceCount");
    device_count = device_count < MOST_DEVICES ? device_count : MOST_DEVICES;
    pthread_barrier_init(&together, NULL, (unsigned)device_count);
    if (!IS_FIXED)
        make_all_streams();
    run_one_for_each_device(prefetch);
    for (int generation = 0; generation < GENERATIONS; generation++)
        run_one_for_each_device(train);
    printf("trained on %d devices\n", device_count);
    return 0;
}
