/* A batch job uploads all its inputs, and then turns each into an output. The fault loses its scratch. */
#include "../support/cuda_program.h"

#define MOST_ITEMS 200

static void work(int worker)
{
    void *inputs[MOST_ITEMS], *outputs[MOST_ITEMS];
    int count = score_between(80, MOST_ITEMS);

    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&inputs[i], 8 * MIB));
    for (int i = 0; i < count; i++) {
        void *scratch;

        CHECK(cudaMalloc(&scratch, 2 * MIB)); /* blamed */
        CHECK(cudaMalloc(&outputs[i], 8 * MIB));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(scratch));
        CHECK(cudaFree(inputs[i]));
    }
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(outputs[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
