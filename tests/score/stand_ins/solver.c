/* A Python package's native extension. Its first call makes the cuBLAS handle that it keeps for good. */
#include "vendor.h"

#include <cuda_runtime_api.h>

/* Returns a result of `bytes` that the caller must free, or NULL. */
void *solver_solve(size_t bytes)
{
    static void *handle;
    void *result;

    if (!handle && cublasCreate_v2(&handle) != 0)
        return NULL;
    return cudaMalloc(&result, bytes) == cudaSuccess ? result : NULL;
}
