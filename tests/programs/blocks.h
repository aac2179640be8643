/* Allocating through whichever CUDA driver the program is linked to. */
#ifndef TESTS_BLOCKS_H
#define TESTS_BLOCKS_H

#include <cuda.h>

#include "scenario.h"

/* Macros, so that a stack's innermost frame is the line that uses them. */
#define ALLOCATE(size)                                                                                       \
    ({                                                                                                       \
        CUdeviceptr block_ = 0;                                                                              \
        EXPECT(cuMemAlloc(&block_, size) == CUDA_SUCCESS);                                                   \
        block_;                                                                                              \
    })
#define RELEASE(block) EXPECT(cuMemFree(block) == CUDA_SUCCESS)

static inline void use_device(int ordinal)
{
    CUcontext context;

    EXPECT(cuInit(0) == CUDA_SUCCESS && cuDevicePrimaryCtxRetain(&context, ordinal) == CUDA_SUCCESS);
    EXPECT(cuCtxSetCurrent(context) == CUDA_SUCCESS);
}

static inline void churn(size_t count, size_t size)
{
    while (count--)
        RELEASE(ALLOCATE(size));
}

#endif
