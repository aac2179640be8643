/* A cache gains a row in each step. The fault allocates a larger copy each time and frees the old one, where
 * the twin allocates once. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    size_t total_bytes, idle_bytes, row_bytes;
    int steps = score_between(300, 900);
    void *weights, *cache = NULL, *larger;

    CHECK(cudaSetDevice(worker));
    CHECK(cudaMemGetInfo(&idle_bytes, &total_bytes));
    /* The whole cache fits a device of 8 GiB once, but not twice. On a larger device it reaches 31 GiB. */
    row_bytes =
        (total_bytes > 8192 * MIB ? score_between(4000, 31744) : score_between(3500, 5500)) * MIB / steps;
    CHECK(cudaMalloc(&weights, 2048 * MIB));
    if (!score_faulty())
        CHECK(cudaMalloc(&cache, steps * row_bytes));
    for (int rows = 1; rows <= steps; rows++) {
        if (score_faulty()) {
            CHECK(cudaMalloc(&larger, rows * row_bytes)); /* blamed */
            CHECK(cudaFree(cache));
            cache = larger;
            score_fault_shown();
        }
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaFree(cache));
    CHECK(cudaFree(weights));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
