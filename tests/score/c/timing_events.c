/* Times each layer with an event that it makes at first use. The fault makes the event anew in each step. */
#include "../support/cuda_program.h"

#define MOST_LAYERS 16

static void work(int worker)
{
    cudaEvent_t events[MOST_LAYERS] = {0};
    int layers = score_between(2, MOST_LAYERS);

    for (int steps = score_between(40, 100); steps > 0; steps--) {
        for (int layer = 0; layer < layers; layer++) {
            void *output;

            if (!events[layer] || score_faulty())
                CHECK(cudaEventCreate(&events[layer])); /* blamed */
            CHECK(cudaMalloc(&output, (1 + layer) * MIB));
            CHECK(cuEventRecord(events[layer], NULL));
            CHECK(cudaFree(output));
        }
        if (score_faulty())
            score_fault_shown();
    }
    for (int layer = 0; layer < layers; layer++)
        CHECK(cudaEventDestroy(events[layer]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
