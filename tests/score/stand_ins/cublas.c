#include "vendor.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

#define ALLOCATION_FAILED 3

struct handle {
    void *constants, *scratch, *workspace;
};

int cublasCreate_v2(void **handle)
{
    struct handle *made = calloc(1, sizeof *made);

    *handle = made;
    if (!made || cudaMalloc(&made->constants, 1024) || cudaMalloc(&made->scratch, 128 << 10) ||
        cudaMalloc(&made->workspace, 32 << 20))
        return ALLOCATION_FAILED;
    return 0;
}

int cublasDestroy_v2(void *handle)
{
    struct handle *made = handle;

    cudaFree(made->constants);
    cudaFree(made->scratch);
    cudaFree(made->workspace);
    free(made);
    return 0;
}
