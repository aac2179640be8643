/* kernels.c: kernels do nothing, but their launches reach the driver, and sizes are computed from them.
 */
#include "forward.h"

#include <stddef.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Code that was compiled for CUDA 13 launches by this name. The rules on growth count launches. */
FORWARD(__cudaLaunchKernel, (void), DRIVER(cuLaunchKernel, 4000)(NULL, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL))

/* Later runtimes have more fields, which an earlier one's caller has no room for. */
static CUresult describe_kernel(struct cudaFuncAttributes *output)
{
    const struct cudaFuncAttributes attributes = {.maxThreadsPerBlock = 1024,
                                                  .numRegs = 32,
                                                  .ptxVersion = 80,
                                                  .binaryVersion = 80,
                                                  .maxDynamicSharedSizeBytes = 48 << 10};

    memcpy(output, &attributes, offsetof(struct cudaFuncAttributes, clusterDimMustBeSet));
    return CUDA_SUCCESS;
}

FORWARD(cudaFuncGetAttributes, (struct cudaFuncAttributes * attributes, const void *kernel),
        describe_kernel(attributes))
FORWARD(cudaOccupancyMaxActiveBlocksPerMultiprocessor,
        (int *blocks, const void *kernel, int block_size, size_t shared_bytes), ANSWER(blocks, 2))
FORWARD(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags,
        (int *blocks, const void *kernel, int block_size, size_t shared_bytes, unsigned flags),
        ANSWER(blocks, 2))
