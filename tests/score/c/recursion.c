/* Refines a mesh recursively, to as many as 100 levels. The fault leaks at the deepest call, so each depth
 * has a stack of its own. */
#include "../support/cuda_program.h"

__attribute__((noinline)) static void refine(int levels, size_t bytes)
{
    void *patch, *scratch;

    if (levels > 0) {
        refine(levels - 1, bytes);
        __asm__ volatile(""); /* The compiler must not turn the recursion into a loop. */
        return;
    }
    CHECK(cudaMalloc(&patch, bytes)); /* blamed */
    CHECK(cudaMalloc(&scratch, 2 * bytes));
    CHECK(cudaFree(scratch));
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(patch));
}

static void work(int worker)
{
    size_t bytes = score_between(64, 4096) * KIB;

    for (int cells = score_between(100, 250); cells > 0; cells--)
        refine(score_between(1, 100), bytes);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
