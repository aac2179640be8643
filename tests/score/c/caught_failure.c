/* Asks for a larger workspace late in its run, and is refused. It carries on in the one that it has and exits
 * with 0, where the faulty twin gives up. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *weights[12], *workspace, *larger, *batch;
    int count = score_between(4, 12);

    CHECK(cudaSetDevice(worker));
    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&weights[i], 256 * MIB));
    CHECK(cudaMalloc(&workspace, 2048 * MIB));
    for (int steps = score_between(5, 60); steps > 0; steps--) {
        CHECK(cudaMalloc(&batch, 32 * MIB));
        CHECK(cudaFree(batch));
    }
    size_t bytes = score_between(5500, 7000) * MIB;
    int status = TRY(cudaMalloc(&larger, bytes));
    if (status == cudaSuccess)
        CHECK(cudaFree(larger));
    else if (score_faulty())
        score_fail("cudaMalloc", status);
    for (int chunks = score_between(2, 10); chunks > 0; chunks--)
        CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(workspace));
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
