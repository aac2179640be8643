/* CT reconstruction of a few scans, with each subset of projections bound to a texture in turn. The fault
 * destroys the texture but not the array behind it. */
#include "../support/cuda_program.h"

static void backproject(size_t side, size_t angles)
{
    struct cudaChannelFormatDesc format = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaResourceDesc resource = {.resType = cudaResourceTypeArray};
    struct cudaTextureDesc sampling = {.filterMode = cudaFilterModeLinear};
    struct cudaExtent extent = {side, side, angles};
    cudaTextureObject_t texture;
    cudaArray_t projections;

    CHECK(cudaMalloc3DArray(&projections, &format, extent, 0)); /* blamed */
    resource.res.array.array = projections;
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, NULL));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaDestroyTextureObject(texture));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFreeArray(projections));
}

static void reconstruct(size_t side, int angles, int iterations)
{
    void *volume, *weights;

    CHECK(cudaMalloc(&volume, side * side * side * 4));
    CHECK(cudaMalloc(&weights, side * side * 4));
    for (int iteration = 0; iteration < iterations; iteration++) {
        void *gradient;

        for (int left = angles; left > 0; left -= 32)
            backproject(side, left < 32 ? left : 32);
        CHECK(cudaMalloc(&gradient, side * side * side * 4));
        CHECK(cudaFree(gradient));
    }
    CHECK(cudaFree(weights));
    CHECK(cudaFree(volume));
}

static void work(int worker)
{
    for (int scans = score_between(2, 5); scans > 0; scans--)
        reconstruct(128 * score_between(1, 3), 90 * score_between(1, 4), score_between(4, 10));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
