/* A grid lies on four devices. The fault frees only the last device's halo after each step. */
#include "../support/cuda_program.h"

#define DEVICES 4

static void work(int worker)
{
    void *grids[DEVICES], *halos[DEVICES];

    for (int device = 0; device < DEVICES; device++) {
        CHECK(cudaSetDevice(device));
        CHECK(cudaMalloc(&grids[device], 512 * MIB));
    }
    for (int steps = score_between(50, 100); steps > 0; steps--) {
        for (int device = 0; device < DEVICES; device++) {
            CHECK(cudaSetDevice(device));
            CHECK(cudaMalloc(&halos[device], MIB)); /* blamed */
        }
        for (int device = score_faulty() ? DEVICES - 1 : 0; device < DEVICES; device++)
            CHECK(cudaFree(halos[device]));
        if (score_faulty())
            score_fault_shown();
    }
    for (int device = 0; device < DEVICES; device++)
        CHECK(cudaFree(grids[device]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
