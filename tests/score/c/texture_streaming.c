/* Textures stream in up to a budget in bytes. The fault frees only one of the victims of each eviction. */
#include "../support/cuda_program.h"

#define MOST_LOADS 900

static void work(int worker)
{
    void *textures[MOST_LOADS] = {0};
    size_t sizes[MOST_LOADS] = {0}, used = 0, budget = score_between(100, 600) * MIB;
    int oldest = 0, loads = score_between(500, MOST_LOADS);

    for (int load = 0; load < loads; load++) {
        size_t pitch, side = (size_t)256 << score_between(0, 3);
        void *pinned;

        sizes[load] = 4 * side * side;
        for (int victims = 0; used + sizes[load] > budget; victims++, oldest++) {
            used -= sizes[oldest];
            if (victims > 0 && score_faulty())
                score_fault_shown();
            else
                CHECK(cudaFree(textures[oldest]));
        }
        CHECK(cudaMallocHost(&pinned, sizes[load]));
        CHECK(cudaMallocPitch(&textures[load], &pitch, 4 * side, side)); /* blamed */
        CHECK(cudaFreeHost(pinned));
        used += sizes[load];
    }
    while (oldest < loads)
        CHECK(cudaFree(textures[oldest++]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
