/* Each layer tries several workspaces on first use and keeps the best. The fault drops the losers. */
#include "../support/cuda_program.h"

#define MOST_LAYERS 80

static void *tune(void)
{
    void *best = NULL;

    for (int algorithm = 1; algorithm <= 4; algorithm++) {
        void *workspace;

        CHECK(cudaMalloc(&workspace, score_between(1, 8) * MIB)); /* blamed */
        if (best && score_faulty())
            score_fault_shown();
        else if (best)
            CHECK(cudaFree(best));
        best = workspace;
    }
    return best;
}

static void work(int worker)
{
    void *workspaces[MOST_LAYERS] = {0};
    int layers = score_between(30, MOST_LAYERS);

    for (int steps = score_between(3, 10); steps > 0; steps--) {
        for (int i = 0; i < layers; i++) {
            void *output;

            if (!workspaces[i])
                workspaces[i] = tune();
            CHECK(cudaMalloc(&output, 4 * MIB));
            CHECK(cudaFree(output));
        }
    }
    for (int i = 0; i < layers; i++)
        CHECK(cudaFree(workspaces[i]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
