/* cublasLt.c: a stand-in for cuBLASLt, which knows one algorithm for every product. */
#include "handle.h"

#include <string.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

#define HEURISTIC_RESULT_BYTES 96

EXPORT size_t cublasLtGetVersion(void)
{
    return LIBRARY_MAJOR * 10000 + 100;
}

EXPORT int cublasLtCreate(struct handle **handle)
{
    *handle = handle_create(&(struct recipe){0});
    return 0;
}

EXPORT int cublasLtDestroy(struct handle *handle)
{
    handle_destroy(handle);
    return 0;
}

EXPORT int cublasLtMatmulAlgoGetHeuristic(void *handle, void *product, void *a, void *b, void *c, void *d,
                                          void *preference, int wanted, void *results, int *count)
{
    memset(results, 0, HEURISTIC_RESULT_BYTES);
    *count = 1;
    return 0;
}

LAUNCHING(cublasLtMatmul)
