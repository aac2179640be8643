/* A decoder that meets a damaged packet once in about a hundred. The fault then loses the frame. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    size_t frame_bytes = score_between(1, 12) * MIB;
    int rarity = score_between(50, 120);

    for (int packets = rarity * score_between(30, 45); packets > 0; packets--) {
        void *frame;

        CHECK(cudaMalloc(&frame, frame_bytes)); /* blamed */
        if (score_one_in(rarity) && score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(frame));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
