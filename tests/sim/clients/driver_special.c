/* driver_special.c: scenarios that misbehave on purpose, or take long. They run only when named. */
#include "driver_families.h"

#include "../sim_cuda.h"

#include <dlfcn.h>
#include <pthread.h>

/* One double free, one unknown free and one wrong free. */
void run_misuse(void)
{
    CUdeviceptr address;
    void *pinned;

    CHECK(driver.cuMemAlloc_v2(&address, MIB));
    CHECK(driver.cuMemFree_v2(address));
    EXPECT(driver.cuMemFree_v2(address), CUDA_ERROR_INVALID_VALUE);
    EXPECT(driver.cuMemFree_v2(0x1000), CUDA_ERROR_INVALID_VALUE);
    CHECK(driver.cuMemAllocHost_v2(&pinned, KIB));
    EXPECT(driver.cuMemFree_v2((CUdeviceptr)pinned), CUDA_ERROR_INVALID_VALUE);
    CHECK(driver.cuMemFreeHost(pinned));
}

/* The program frees its block, but too late. The ledger keeps it as live, though the program is not at fault.
 */
void run_shutdown(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    __typeof__(sim_cuda_shut_down) *shut_down = dlsym(library, "sim_cuda_shut_down");
    CUdeviceptr address;

    CHECK(driver.cuMemAlloc_v2(&address, MIB));
    shut_down();
    EXPECT(driver.cuMemFree_v2(address), CUDA_ERROR_DEINITIALIZED);
}

#define THREADS 16
#define LIVE_PER_THREAD 6250
#define ROUNDS 10

/* Every block has the same size, so an address that one thread frees goes straight to another. */
static void *churn(void *context)
{
    CUdeviceptr blocks[LIVE_PER_THREAD];

    CHECK(driver.cuCtxPushCurrent_v2(context));
    for (int round = 0; round < ROUNDS; round++) {
        for (int index = 0; index < LIVE_PER_THREAD; index++) {
            if (round > 0)
                CHECK(driver.cuMemFree_v2(blocks[index]));
            CHECK(driver.cuMemAlloc_v2(&blocks[index], 4 * KIB));
        }
    }
    for (int index = 0; index < LIVE_PER_THREAD; index++)
        CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(blocks[index]));
    return NULL;
}

/* A million allocations, with up to 100,000 live. */
void run_stress(void)
{
    pthread_t threads[THREADS];
    CUcontext context;

    CHECK(driver.cuDevicePrimaryCtxRetain(&context, 0));
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_create(&threads[index], NULL, churn, context));
    for (int index = 0; index < THREADS; index++)
        CHECK(pthread_join(threads[index], NULL));
}
