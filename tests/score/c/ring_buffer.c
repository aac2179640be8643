/* Keeps the last few sweeps of a sensor in a ring. The fault overwrites a slot without freeing it. */
#include "../support/cuda_program.h"

#define MOST_SLOTS 24

static void work(int worker)
{
    void *ring[MOST_SLOTS] = {0};
    int slots = score_between(3, MOST_SLOTS), sweeps = score_between(200, 600);

    for (int sweep = 0; sweep < sweeps; sweep++) {
        void **slot = &ring[sweep % slots], *filtered;

        if (*slot && score_faulty())
            score_fault_shown();
        else if (*slot)
            CHECK(cudaFree(*slot));
        CHECK(cudaMalloc(slot, score_between(900, 1100) * KIB)); /* blamed */
        CHECK(cudaMalloc(&filtered, 4 * MIB));
        CHECK(cudaFree(filtered));
    }
    for (int i = 0; i < slots; i++)
        CHECK(cudaFree(ring[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
