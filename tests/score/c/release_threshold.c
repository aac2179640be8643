/* Primes a stream-ordered pool that keeps what is freed, and trims it before a large request from outside the
 * pool. The fault leaves out the trim. */
#include "../support/cuda_program.h"

#include <stdint.h>

static void work(int worker)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, worker}};
    uint64_t threshold = UINT64_MAX;
    CUmemoryPool pool;
    CUdeviceptr block;
    void *weights, *replacement;

    CHECK(cudaSetDevice(worker));
    CHECK(cudaMalloc(&weights, 1024 * MIB));
    CHECK(cuMemPoolCreate(&pool, &properties));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold));
    CHECK(cuMemAllocFromPoolAsync(&block, score_between(6300, 7000) * MIB, pool, NULL));
    CHECK(cuMemFreeAsync(block, NULL));
    CHECK(cudaDeviceSynchronize());
    if (!score_faulty())
        CHECK(cuMemPoolTrimTo(pool, 0));
    CHECK(cudaMalloc(&replacement, 1024 * MIB));
    CHECK(cudaFree(replacement));
    CHECK(cudaFree(weights));
    CHECK(cuMemPoolDestroy(pool));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
