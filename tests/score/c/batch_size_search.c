/* Doubles the batch until it fails, then trains on half. The fault keeps each step's output until full. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    size_t bytes = 64 * MIB;
    void *model, *batch;

    CHECK(cudaSetDevice(worker));
    CHECK(cudaMalloc(&model, 1024 * MIB));
    while (TRY(cudaMalloc(&batch, bytes * 2)) == cudaSuccess) {
        CHECK(cudaFree(batch));
        bytes *= 2;
    }
    for (int steps = score_between(100, 200); steps > 0; steps--) {
        void *output;

        CHECK(cudaMalloc(&batch, bytes));
        CHECK(cudaMalloc(&output, 48 * MIB)); /* blamed */
        CHECK(cudaFree(batch));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(output));
    }
    CHECK(cudaFree(model));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
