/* Keeps the result of each batch, and frees them all itself when the work is done. That deserves a note and
 * no more. */
#include "../support/cuda_program.h"

#define MOST_BATCHES 200

static void work(int worker)
{
    void *results[MOST_BATCHES], *batch;
    int batches = score_between(50, MOST_BATCHES);
    size_t bytes = score_between(1, 8) * MIB;

    for (int i = 0; i < batches; i++) {
        CHECK(cudaMalloc(&batch, 4 * bytes));
        CHECK(cudaMalloc(&results[i], bytes)); /* blamed */
        CHECK(cudaFree(batch));
    }
    for (int i = 0; i < batches; i++)
        CHECK(cudaFree(results[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
