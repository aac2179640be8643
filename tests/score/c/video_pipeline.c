/* Decodes into a queue of a few frames, whose length wanders, and scales each. The fault is that a frame
 * dropped for lateness is not freed. */
#include "../support/cuda_program.h"

#define MOST_QUEUED 16

static void present(void *frame, size_t width)
{
    void *scaled;
    size_t pitch;

    CHECK(cudaMallocPitch(&scaled, &pitch, width / 2, 540));
    CHECK(cudaFree(frame));
    CHECK(cudaFree(scaled));
}

static void drop(void *frame)
{
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(frame));
}

static void work(int worker)
{
    void *queue[MOST_QUEUED] = {0};
    int depth = score_between(3, MOST_QUEUED), frames = score_between(300, 700), decoded = 0, shown = 0;
    size_t width = 640 * score_between(1, 6), pitch;

    while (shown < frames) {
        bool can_decode = decoded < frames && decoded - shown < depth;

        if (can_decode && (decoded == shown || score_one_in(2))) {
            void **frame = &queue[decoded++ % MOST_QUEUED];
            CHECK(cudaMallocPitch(frame, &pitch, width, 1080)); /* blamed */
        } else if (score_one_in(6)) {
            drop(queue[shown++ % MOST_QUEUED]);
        } else {
            present(queue[shown++ % MOST_QUEUED], width);
        }
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
