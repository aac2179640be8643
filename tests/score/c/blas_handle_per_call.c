/* Makes a cuBLAS handle for each product. The fault never destroys it, until an innocent cublasCreate fails.
 */
#include "../support/cuda_program.h"

#include "../stand_ins/vendor.h"

static void multiply(void)
{
    void *handle;

    TRY(cublasCreate_v2(&handle)); /* blamed */
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cublasDestroy_v2(handle));
}

static void framework_matmul(void)
{
    void *handle;

    CHECK(cublasCreate_v2(&handle));
    CHECK(cublasDestroy_v2(handle));
}

static void work(int worker)
{
    void *matrices;

    CHECK(cudaSetDevice(worker));
    CHECK(cudaMalloc(&matrices, score_between(64, 400) * MIB));
    for (int products = score_between(70, 120); products > 0; products--)
        multiply();
    framework_matmul();
    CHECK(cudaFree(matrices));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
