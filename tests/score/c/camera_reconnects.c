/* A recorder decodes several cameras, which drop and reconnect, perhaps at another resolution. A decoder
 * makes its surfaces as it first needs them. The fault is off by one, and leaves each decoder's first. */
// clang-format off
#include "../support/cuda_program.h"

#define MOST_CAMERAS 8
#define MOST_SURFACES 12

struct decoder {
    size_t width, height;
    int wanted, made;
    void *bitstream, *surfaces[MOST_SURFACES];
};

static void open_decoder(struct decoder *decoder)
{
    static const size_t heights[] = {720, 1080, 1080, 2160};
    size_t height = heights[score_between(0, 3)];

    *decoder = (struct decoder){
        .width = height * 16 / 9, .height = height, .wanted = score_between(6, MOST_SURFACES)};
    CHECK(cudaMallocHost(&decoder->bitstream, 2 * MIB));
}

static void close_decoder(struct decoder *decoder)
{
    for (int i = decoder->made - 1; i >= (score_faulty() ? 1 : 0); i--)
        CHECK(cudaFree(decoder->surfaces[i]));
    if (score_faulty() && decoder->made > 0)
        score_fault_shown();
    CHECK(cudaFreeHost(decoder->bitstream));
}

static void decode_frame(struct decoder *decoder)
{
    size_t pitch, rows = decoder->height * 3 / 2;
    void *rgb;

    if (decoder->made < decoder->wanted)
        CHECK(cudaMallocPitch(&decoder->surfaces[decoder->made++], &pitch, decoder->width, rows)); /* blamed */
    CHECK(cudaMalloc(&rgb, decoder->width * decoder->height * 3));
    CHECK(cudaFree(rgb));
}

static void work(int worker)
{
    struct decoder decoders[MOST_CAMERAS];
    int cameras = score_between(2, MOST_CAMERAS);

    for (int i = 0; i < cameras; i++)
        open_decoder(&decoders[i]);
    for (int frames = score_between(400, 900); frames > 0; frames--)
        for (int i = 0; i < cameras; i++) {
            if (score_one_in(80)) {
                close_decoder(&decoders[i]);
                open_decoder(&decoders[i]);
            }
            decode_frame(&decoders[i]);
        }
    for (int i = 0; i < cameras; i++)
        close_decoder(&decoders[i]);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
