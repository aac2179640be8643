/* probe.h: how the probe asks and answers. Each answer is a line `question = answer`.
 * A bare number is a CUDA result code, or stands for yes (1) or no (0). */
#ifndef KIT_PROBE_H
#define KIT_PROBE_H

#include "common.h"

/* The result of a function that this driver lacks. */
enum {
    ABSENT = -1
};

#define CALL(function, ...) (FIND(function) ? (int)FIND(function)(__VA_ARGS__) : ABSENT)

static CUcontext primary;

/* Prints a question with its answer, which is a result code or a small number. */
static inline void say(const char *question, long long answer)
{
    printf("%s = %lld\n", question, answer);
}

/* Prints a question whose answer is a size that may differ between devices and drivers. */
static inline void say_size(const char *question, long long bytes)
{
    printf("%s = %lld KiB\n", question, bytes / 1024);
}

/* Starts the driver, and makes the first device's primary context current. */
static inline void start(void)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
}

/* Returns the bytes in use on the device, once its work is done. */
static inline long long used(void)
{
    size_t free_bytes, total_bytes;

    CHECK(cuCtxSynchronize());
    CHECK(cuMemGetInfo(&free_bytes, &total_bytes));
    return total_bytes - free_bytes;
}

/* Prints by how much the device's use has changed since this was last called. NULL only begins. */
static inline void say_change(const char *question)
{
    static long long before;
    long long now = used();

    if (question)
        say_size(question, now - before);
    before = now;
}

/* Returns a new block of plain device memory. */
static inline CUdeviceptr allocate(size_t bytes)
{
    CUdeviceptr block;

    CHECK(cuMemAlloc(&block, bytes));
    return block;
}

/* Returns a new block from the device's stream-ordered pool. */
static inline CUdeviceptr allocate_async(size_t bytes)
{
    CUdeviceptr block;

    CHECK(cuMemAllocAsync(&block, bytes, 0));
    CHECK(cuCtxSynchronize());
    return block;
}

/* Returns a new block of pinned host memory. */
static inline void *allocate_pinned(size_t bytes)
{
    void *block;

    CHECK(cuMemAllocHost(&block, bytes));
    return block;
}

/* Returns a new block of managed memory. */
static inline CUdeviceptr allocate_managed(size_t bytes)
{
    CUdeviceptr block;

    CHECK(cuMemAllocManaged(&block, bytes, CU_MEM_ATTACH_GLOBAL));
    return block;
}

/* Returns a new handle of physical memory. */
static inline CUmemGenericAllocationHandle allocate_physical(size_t bytes)
{
    CUmemAllocationProp properties = physical_properties();
    CUmemGenericAllocationHandle handle;

    CHECK(cuMemCreate(&handle, bytes, &properties, 0));
    return handle;
}

/* Returns one of a pool's byte counts, or the negated error in KiB. */
static inline long long pool_bytes(CUmemoryPool pool, CUmemPool_attribute attribute)
{
    cuuint64_t bytes = 0;
    int result = CALL(cuMemPoolGetAttribute, pool, attribute, &bytes);

    return result == 0 ? (long long)bytes : -1024LL * abs(result);
}

#endif
