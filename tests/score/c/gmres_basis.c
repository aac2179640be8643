/* A solver adds a vector to its basis in each iteration. The fault loses the last one at a restart. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *basis[100];
    int restart = score_between(20, 60);

    for (int cycles = score_faulty() ? 30 : score_between(1, 5); cycles > 0; cycles--) {
        for (int i = 0; i <= restart; i++) {
            void *product;

            CHECK(cudaMalloc(&product, 4 * MIB));
            CHECK(cudaMalloc(&basis[i], 4 * MIB)); /* blamed */
            CHECK(cudaFree(product));
        }
        for (int i = 0; i < restart; i++)
            CHECK(cudaFree(basis[i]));
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(basis[restart]));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
