/* A runtime with a garbage collector. The fault collects dead arrays only when an allocation fails, so the
 * device fills again and again. */
#include "../support/cuda_program.h"

static __thread void *dead[64];
static __thread int dead_count;

static void run_gc(void)
{
    while (dead_count > 0)
        CHECK(cudaFreeAsync(dead[--dead_count], NULL));
}

static void *new_array(size_t bytes)
{
    void *array;

    while (TRY(cudaMallocAsync(&array, bytes, NULL)) != cudaSuccess) {
        CHECK(dead_count == 0);
        run_gc();
        score_fault_shown();
    }
    return array;
}

static void work(int worker)
{
    int layers = score_between(8, 14), smallest = score_between(200, 400);

    CHECK(cudaSetDevice(worker));
    for (int steps = score_between(40, 120); steps > 0; steps--) {
        for (int layer = 0; layer < layers; layer++) {
            void *activation = new_array((smallest + layer) * MIB); /* blamed */
            dead[dead_count++] = activation;
        }
        if (!score_faulty())
            run_gc();
    }
    run_gc();
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
