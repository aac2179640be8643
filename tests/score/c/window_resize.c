/* A deferred renderer makes its render targets anew whenever the window's size changes, which happens on
 * every frame of a drag. The fault forgets the bloom chain when it destroys the old targets. */
#include "../support/cuda_program.h"

enum {
    LAYERS = 4,
    BLOOM_LEVELS = 5
};

struct targets {
    cudaArray_t layers[LAYERS];
    cudaMipmappedArray_t bloom;
    void *pixels;
};

static const struct cudaChannelFormatDesc half4 = {16, 16, 16, 16, cudaChannelFormatKindFloat};

static void create_targets(struct targets *targets, size_t width, size_t height)
{
    struct cudaExtent half = {width / 2, height / 2, 0};

    for (int i = 0; i < LAYERS; i++)
        CHECK(cudaMallocArray(&targets->layers[i], &half4, width, height, cudaArraySurfaceLoadStore));
    CHECK(cudaMallocMipmappedArray(&targets->bloom, &half4, half, BLOOM_LEVELS, 0)); /* blamed */
    CHECK(cudaMalloc(&targets->pixels, width * height * 4));
}

static void destroy_targets(struct targets *targets)
{
    for (int i = 0; i < LAYERS; i++)
        CHECK(cudaFreeArray(targets->layers[i]));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFreeMipmappedArray(targets->bloom));
    CHECK(cudaFree(targets->pixels));
}

static int clamp(int value, int low, int high)
{
    return value < low ? low : value > high ? high : value;
}

int main(void)
{
    int width = 1280, height = 720, mesh_count = score_between(20, 60);
    void *meshes[60];
    struct targets targets;

    for (int i = 0; i < mesh_count; i++)
        CHECK(cudaMalloc(&meshes[i], score_between(64, 8000) * KIB));
    create_targets(&targets, width, height);
    for (int drags = score_between(4, 9); drags > 0; drags--) {
        int step_x = score_between(-20, 40), step_y = score_between(-12, 24);

        for (int frames = score_between(60, 400); frames > 0; frames--)
            CHECK(cudaDeviceSynchronize());
        for (int frames = score_between(8, 30); frames > 0; frames--) {
            width = clamp(width + step_x, 640, 3840);
            height = clamp(height + step_y, 360, 2160);
            destroy_targets(&targets);
            create_targets(&targets, width, height);
            CHECK(cudaDeviceSynchronize());
        }
    }
    destroy_targets(&targets);
    for (int i = 0; i < mesh_count; i++)
        CHECK(cudaFree(meshes[i]));
    return 0;
}
