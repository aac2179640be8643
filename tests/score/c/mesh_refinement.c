/* A mesh refines towards a front, then follows it. The fault is that coarsening does not free a patch. */
#include "../support/cuda_program.h"

#define CELLS 400

static void work(int worker)
{
    void *patches[CELLS] = {0};
    int width = score_between(20, 60), steps = score_between(200, 300);

    for (int step = 0; step < steps; step++) {
        void *fluxes;

        CHECK(cudaMalloc(&patches[step], 2 * MIB)); /* blamed */
        if (step >= width) {
            if (score_faulty())
                score_fault_shown();
            else
                CHECK(cudaFree(patches[step - width]));
            patches[step - width] = NULL;
        }
        CHECK(cudaMalloc(&fluxes, 16 * MIB));
        CHECK(cudaFree(fluxes));
    }
    for (int i = 0; i < CELLS; i++)
        if (patches[i])
            CHECK(cudaFree(patches[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
