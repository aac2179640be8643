/* The few driver calls that the C programs here make, declared so that they need no CUDA headers. */
#ifndef CUDA_CALLS_H
#define CUDA_CALLS_H

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

int cuInit(unsigned flags);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuMemAlloc_v2(uint64_t *block, size_t size);
int cuMemFree_v2(uint64_t block);

static inline uint64_t allocate(size_t size)
{
    static __thread void *context;
    uint64_t block;

    if (!context && (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)))
        abort();
    if (cuMemAlloc_v2(&block, size))
        abort();
    return block;
}

#endif
