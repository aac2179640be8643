/* Loads each weight through a pinned staging buffer, and then serves requests. The fault never frees a
 * request's staging buffer. */
#include "../support/cuda_program.h"

static void *load_weight(size_t bytes)
{
    void *staging, *weight;

    CHECK(cudaMallocHost(&staging, bytes));
    CHECK(cudaMalloc(&weight, bytes));
    CHECK(cudaFreeHost(staging));
    return weight;
}

static void serve(size_t bytes)
{
    void *staging, *batch;

    CHECK(cudaMallocHost(&staging, bytes)); /* blamed */
    CHECK(cudaMallocAsync(&batch, bytes, NULL));
    CHECK(cudaFreeAsync(batch, NULL));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFreeHost(staging));
}

static void work(int worker)
{
    void *weights[40];
    int count = score_between(8, 40);

    for (int i = 0; i < count; i++)
        weights[i] = load_weight(score_between(1, 48) * MIB);
    for (int requests = score_between(100, 400); requests > 0; requests--)
        serve(score_between(16, 2048) * KIB);
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(weights[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
