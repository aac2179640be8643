/* Resumes training from a checkpoint. The fault leaves the loaded copy of the weights on the device, and the
 * first step no longer fits. */
#include "../support/cuda_program.h"

#define MOST_WEIGHTS 32
#define MOST_LAYERS 60

static void train_step(int layers)
{
    void *activations[MOST_LAYERS] = {0};

    for (int i = 0; i < layers; i++)
        CHECK(cudaMalloc(&activations[i], 5120 * MIB / layers));
    for (int i = layers - 1; i >= 0; i--)
        CHECK(cudaFree(activations[i]));
}

static void load_checkpoint(int count, size_t bytes)
{
    void *loaded[MOST_WEIGHTS];

    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&loaded[i], bytes)); /* blamed */
    if (score_faulty())
        return;
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(loaded[i]));
}

static void work(int worker)
{
    void *weights[MOST_WEIGHTS];
    int count = score_between(8, MOST_WEIGHTS), layers = score_between(20, MOST_LAYERS);
    size_t bytes = score_between(1800, 2600) * MIB / count;

    CHECK(cudaSetDevice(worker));
    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&weights[i], bytes));
    load_checkpoint(count, bytes);
    for (int steps = score_between(3, 10); steps > 0; steps--)
        train_step(layers);
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
