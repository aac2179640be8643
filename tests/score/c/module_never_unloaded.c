/* Loads the kernels of each unit of work, and unloads them when it is done. The fault never unloads them. */
#include "../support/cuda_program.h"

#define MOST_MODULES 36

static void work_unit(int count)
{
    CUmodule modules[MOST_MODULES];
    void *data;

    CHECK(cudaMalloc(&data, 200 * MIB));
    for (int i = 0; i < count; i++)
        CHECK(cuModuleLoadData(&modules[i], "kernel")); /* blamed */
    if (score_faulty())
        score_fault_shown();
    for (int i = 0; !score_faulty() && i < count; i++)
        CHECK(cuModuleUnload(modules[i]));
    CHECK(cudaFree(data));
}

static void work(int worker)
{
    int count = score_between(8, MOST_MODULES);

    for (int units = score_between(40, 80); units > 0; units--)
        work_unit(count);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
