/* cublas.c: a stand-in for cuBLAS, whose handle takes what the real one does on an H100. */
#include "handle.h"

#define STATUS_ALLOC_FAILED 3

EXPORT int cublasCreate_v2(struct handle **handle)
{
    static const struct recipe recipe = {.block_bytes = {1 << 10, 128 << 10, 64 << 20}, .events = 18};

    *handle = handle_create(&recipe);
    return *handle ? 0 : STATUS_ALLOC_FAILED;
}

EXPORT int cublasDestroy_v2(struct handle *handle)
{
    handle_destroy(handle);
    return 0;
}

/* The math mode and the pointer mode are saved and put back, so any valid one will do. */
EXPORT int cublasGetMathMode(struct handle *handle, int *mode)
{
    (void)handle;
    *mode = 0;
    return 0;
}

EXPORT int cublasGetPointerMode_v2(struct handle *handle, int *mode)
{
    return cublasGetMathMode(handle, mode);
}

LAUNCHING(cublasSgemm_v2)
LAUNCHING(cublasSgemmStridedBatched)
LAUNCHING(cublasGemmEx)
LAUNCHING(cublasGemmStridedBatchedEx)
