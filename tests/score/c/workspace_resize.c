/* Keeps one workspace, and replaces it when a request needs another size. Nothing is wrong. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *workspace = NULL, *result;
    size_t capacity = 0;
    bool only_grows = score_one_in(2);

    for (int requests = score_between(100, 500); requests > 0; requests--) {
        size_t needed = only_grows ? score_between(1, 512) * MIB : score_between(1, 3) * 64 * MIB;

        if (needed > capacity || !only_grows) {
            CHECK(cudaFree(workspace));
            CHECK(cudaMalloc(&workspace, needed));
            capacity = needed;
        }
        CHECK(cudaMalloc(&result, 64 * KIB));
        CHECK(cudaFree(result));
    }
    CHECK(cudaFree(workspace));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
