/* A pulsar search dedisperses each beam, and folds the best candidates. Folding reads its series through a
 * texture object. The fault frees the series, but never destroys the texture. */
#include "../support/cuda_program.h"

static void fold(size_t samples)
{
    struct cudaResourceDesc resource = {.resType = cudaResourceTypeLinear};
    struct cudaTextureDesc sampling = {.readMode = cudaReadModeElementType};
    cudaTextureObject_t texture;
    void *series, *profile;

    CHECK(cudaMalloc(&series, samples * sizeof(float)));
    CHECK(cudaMalloc(&profile, 64 * KIB));
    resource.res.linear.devPtr = series;
    resource.res.linear.sizeInBytes = samples * sizeof(float);
    resource.res.linear.desc = (struct cudaChannelFormatDesc){32, 0, 0, 0, cudaChannelFormatKindFloat};
    CHECK(cudaCreateTextureObject(&texture, &resource, &sampling, NULL)); /* blamed */
    CHECK(cudaDeviceSynchronize());
    if (!score_faulty())
        CHECK(cudaDestroyTextureObject(texture));
    CHECK(cudaFree(profile));
    CHECK(cudaFree(series));
}

static void search(int worker)
{
    size_t samples = (size_t)1 << score_between(20, 22);

    for (int beams = score_between(13, 39); beams > 0; beams--) {
        void *filterbank, *trials;
        int candidates = 0;

        CHECK(cudaMalloc(&filterbank, samples * 512));
        for (int decimation = 1; decimation <= 8; decimation *= 2) {
            CHECK(cudaMalloc(&trials, samples / decimation * 256));
            CHECK(cudaDeviceSynchronize());
            candidates += score_between(0, 5);
            CHECK(cudaFree(trials));
        }
        for (int i = 0; i < candidates; i++)
            fold(samples);
        CHECK(cudaFree(filterbank));
        if (candidates > 0)
            score_fault_shown();
    }
}

int main(void)
{
    score_on_threads(search);
    return 0;
}
