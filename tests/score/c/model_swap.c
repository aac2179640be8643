/* Serves one model after another, each of another size. The fault is that unloading stops one layer short. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *layers[20] = {0}, *output;

    for (int models = score_between(20, 60); models > 0; models--) {
        int count = score_between(4, 20);
        size_t bytes = score_between(4, 32) * MIB;

        for (int i = 0; i < count; i++)
            CHECK(cudaMalloc(&layers[i], bytes)); /* blamed */
        for (int requests = score_between(1, 15); requests > 0; requests--) {
            CHECK(cudaMalloc(&output, MIB));
            CHECK(cudaFree(output));
        }
        if (score_faulty())
            count--;
        for (int i = 0; i < count; i++)
            CHECK(cudaFree(layers[i]));
        if (score_faulty())
            score_fault_shown();
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
