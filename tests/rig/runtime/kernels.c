/* kernels.c: kernels do nothing, but a launch gives its thread a context, and sizes are computed from them.
 */
#include "forward.h"

#include <stddef.h>
#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

FORWARD(cudaLaunchKernel,
        (const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
         cudaStream_t stream),
        CUDA_SUCCESS)
FORWARD(__cudaLaunchKernel, (void), CUDA_SUCCESS)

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
