/* Optical flow between each frame's pyramid and the one before, over clips of several sizes. The fault's loop
 * stops one short, and never frees the coarsest level. */
#include "../support/cuda_program.h"

#define MOST_LEVELS 8

struct pyramid {
    void *level[MOST_LEVELS];
    size_t pitch[MOST_LEVELS];
    int top;
};

static struct pyramid build(size_t width, size_t height, int top)
{
    struct pyramid made = {.top = top};

    for (int i = 0; i <= top; i++)
        CHECK(cudaMallocPitch(&made.level[i], &made.pitch[i], 4 * (width >> i), height >> i)); /* blamed */
    return made;
}

static void release(struct pyramid *pyramid)
{
    for (int i = 0; i < pyramid->top; i++)
        CHECK(cudaFree(pyramid->level[i]));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(pyramid->level[pyramid->top]));
}

static void work(int worker)
{
    static const size_t heights[] = {480, 720, 1080, 2160};
    int top = score_between(3, 5);

    for (int clips = score_between(3, 8); clips > 0; clips--) {
        size_t height = heights[score_between(0, 3)], width = height * 16 / 9;
        struct pyramid previous = build(width, height, top);
        void *flow;

        CHECK(cudaMalloc(&flow, width * height * 2 * sizeof(float)));
        for (int frames = score_between(15, 60); frames > 0; frames--) {
            struct pyramid next = build(width, height, top);

            release(&previous);
            previous = next;
        }
        release(&previous);
        CHECK(cudaFree(flow));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
