/* Layers are converted and loaded one by one. The faulty twin's model does not fit. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *layers[200];
    int count = score_faulty() ? 200 : score_between(30, 60);

    CHECK(cudaSetDevice(worker));
    for (int i = 0; i < count; i++) {
        void *unconverted;

        CHECK(cudaMalloc(&unconverted, 200 * MIB));
        CHECK(cudaMalloc(&layers[i], 100 * MIB));
        CHECK(cudaFree(unconverted));
    }
    for (int i = 0; i < count; i++)
        CHECK(cudaFree(layers[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
