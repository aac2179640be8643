/* Training with a validation after each epoch, which keeps the best weights so far. The fault never frees the
 * validation's predictions. */
#include "../support/cuda_program.h"

static void train_epoch(int batches, size_t bytes)
{
    for (int i = 0; i < batches; i++) {
        void *batch;

        CHECK(cudaMalloc(&batch, bytes));
        CHECK(cudaFree(batch));
    }
}

static void validate(size_t bytes)
{
    void *predictions;

    CHECK(cudaMalloc(&predictions, bytes)); /* blamed */
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(predictions));
}

static void work(int worker)
{
    size_t bytes = score_between(2, 24) * MIB;
    int batches = score_between(10, 50), epochs = score_between(10, 70);
    void *weights, *best = NULL;

    CHECK(cudaMalloc(&weights, 10 * bytes));
    for (int epoch = 0; epoch < epochs; epoch++) {
        train_epoch(batches, bytes);
        validate(3 * bytes);
        if (score_one_in(1 + epoch / 3)) {
            CHECK(cudaFree(best));
            CHECK(cudaMalloc(&best, 10 * bytes));
        }
    }
    CHECK(cudaFree(best));
    CHECK(cudaFree(weights));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
