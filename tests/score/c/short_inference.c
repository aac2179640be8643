/* Loads some 60 weights and runs one short step. The fault never unloads them. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *weights[80], *input, *output;
    int count = score_between(50, 80);

    for (int i = 0; i < count; i++)
        CHECK(cudaMalloc(&weights[i], score_between(1, 4) * 8 * MIB)); /* blamed */
    CHECK(cudaMalloc(&input, 4 * MIB));
    CHECK(cudaMalloc(&output, MIB));
    CHECK(cudaFree(input));
    CHECK(cudaFree(output));
    if (score_faulty())
        return;
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
