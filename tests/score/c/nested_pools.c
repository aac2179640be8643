/* A frame's arena is cut from a heap, and both are annotated. The fault never returns the arena. */
#include "../support/cuda_program.h"

#include <gputrace.h>

static void work(int worker)
{
    char *heap;
    size_t top = 0;

    CHECK(cudaMalloc((void **)&heap, 1024 * MIB));
    for (int frames = score_between(60, 200); frames > 0; frames--) {
        char *arena = heap + top;
        int count = score_between(2, 8);

        score_point();
        gputrace_pool_alloc("heap", arena, 4 * MIB); /* blamed */
        for (int i = 0; i < count; i++)
            gputrace_pool_alloc("arena", arena + i * KIB, KIB);
        for (int i = 0; i < count; i++)
            gputrace_pool_free("arena", arena + i * KIB);
        if (score_faulty()) {
            top += 4 * MIB;
            score_fault_shown();
        } else
            gputrace_pool_free("heap", arena);
    }
    CHECK(cudaFree(heap));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
