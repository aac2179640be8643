/* An exit handler frees all that is registered. The fault registers scratch rather than freeing it. */
#include "../support/cuda_program.h"

static void *registry[4096];
static _Atomic int registered;

static void free_registry(void)
{
    while (registered > 0)
        cudaFree(registry[--registered]);
}

static void work(int worker)
{
    for (int tables = score_between(20, 50); tables > 0; tables--) {
        void *table;

        CHECK(cudaMalloc(&table, 4 * MIB));
        registry[registered++] = table;
    }
    atexit(free_registry);
    for (int calls = score_between(50, 200); calls > 0; calls--) {
        void *scratch;

        CHECK(cudaMalloc(&scratch, 2 * MIB)); /* blamed */
        if (score_faulty()) {
            registry[registered++] = scratch;
            score_fault_shown();
        } else
            CHECK(cudaFree(scratch));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
