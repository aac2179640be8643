/* A model is trained and then tested. The fault keeps every output until the training ends. */
#include "../support/cuda_program.h"

#define MOST_STEPS 400

static void train(void)
{
    void *history[MOST_STEPS];
    int kept = 0;

    for (int steps = score_between(200, MOST_STEPS); steps > 0; steps--) {
        void *batch, *output;

        CHECK(cudaMalloc(&batch, 4 * MIB));
        CHECK(cudaMalloc(&output, 2 * MIB)); /* blamed */
        CHECK(cudaFree(batch));
        if (score_faulty()) {
            history[kept++] = output;
            score_fault_shown();
        } else {
            CHECK(cudaFree(output));
        }
    }
    while (kept > 0)
        CHECK(cudaFree(history[--kept]));
}

static void work(int worker)
{
    void *weights;

    CHECK(cudaMalloc(&weights, 100 * MIB));
    train();
    for (int batches = score_between(5, 60); batches > 0; batches--) {
        void *batch;

        CHECK(cudaMalloc(&batch, 4 * MIB));
        CHECK(cudaFree(batch));
    }
    CHECK(cudaFree(weights));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
