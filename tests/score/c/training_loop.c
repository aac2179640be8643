/* Training: weights, optimizer state made in the first step, and activations that the backward pass frees.
 * The fault drops the loss of each step. */
#include "../support/cuda_program.h"

#define MOST_LAYERS 24

struct layer {
    size_t bytes;
    void *weights, *momentum, *activation;
};

static void step(struct layer *layers, int count)
{
    void *loss, *gradient;

    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&layers[i].activation, 2 * layers[i].bytes));
    CHECK(cudaMalloc(&loss, 256 * KIB)); /* blamed */
    for (int i = count - 1; i >= 0; i--) {
        CHECK(cudaMalloc(&gradient, layers[i].bytes));
        CHECK(cudaFree(layers[i].activation));
        if (!layers[i].momentum)
            CHECK(cudaMalloc(&layers[i].momentum, layers[i].bytes));
        CHECK(cudaFree(gradient));
    }
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(loss));
}

static void work(int worker)
{
    struct layer layers[MOST_LAYERS] = {0};
    int count = score_between(3, MOST_LAYERS);

    for (int i = 0; i < count; i++) {
        layers[i].bytes = score_between(1, 32) * MIB;
        CHECK(cudaMalloc(&layers[i].weights, layers[i].bytes));
    }
    for (int steps = score_between(30, 90); steps > 0; steps--)
        step(layers, count);
    for (int i = 0; i < count; i++) {
        CHECK(cudaFree(layers[i].momentum));
        CHECK(cudaFree(layers[i].weights));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
