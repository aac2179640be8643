/* A simulation that turns to a finer solver late in its run. The fault is that the finer one skips a free. */
#include "../support/cuda_program.h"

static void advance(size_t bytes, bool is_fine)
{
    void *residual, *correction;

    CHECK(cudaMalloc(&residual, bytes)); /* blamed */
    if (is_fine) {
        CHECK(cudaMalloc(&correction, 2 * bytes));
        CHECK(cudaFree(correction));
        if (score_faulty()) {
            score_fault_shown();
            return;
        }
    }
    CHECK(cudaFree(residual));
}

static void work(int worker)
{
    size_t bytes = score_between(1, 16) * MIB;
    int steps = score_between(300, 700), first_fine = steps * score_between(50, 85) / 100;
    void *grid, *fine_grid = NULL;

    CHECK(cudaMalloc(&grid, 8 * bytes));
    for (int step = 0; step < steps; step++) {
        if (step == first_fine)
            CHECK(cudaMalloc(&fine_grid, 32 * bytes));
        advance(bytes, step >= first_fine);
    }
    CHECK(cudaFree(fine_grid));
    CHECK(cudaFree(grid));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
