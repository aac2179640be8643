/* A server that rejects some requests. The fault returns early without freeing the input. */
#include "../support/cuda_program.h"

static bool handle(size_t bytes, bool is_malformed)
{
    void *input, *output;

    CHECK(cudaMalloc(&input, bytes)); /* blamed */
    if (is_malformed) {
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(input));
        return false;
    }
    CHECK(cudaMalloc(&output, bytes / 2));
    CHECK(cudaFree(input));
    CHECK(cudaFree(output));
    return true;
}

static void work(int worker)
{
    int rarity = score_between(3, 10);

    for (int requests = rarity * score_between(40, 100); requests > 0; requests--)
        handle(score_between(64, 8192) * KIB, score_one_in(rarity));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
