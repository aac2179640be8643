/* One process for each device. The fault pins host memory before choosing the device, which leaves every rank
 * a context on device 0. */
#include "../support/cuda_program.h"

#include <sys/wait.h>
#include <unistd.h>

#define RANKS 4

static int rank;

static void work(int worker)
{
    CHECK(cudaSetDevice(rank));
    for (int steps = score_between(10, 40); steps > 0; steps--) {
        void *batch;

        CHECK(cudaMalloc(&batch, 64 * MIB));
        CHECK(cudaFree(batch));
    }
}

static void run_rank(void)
{
    void *staging, *weights;

    if (!score_faulty())
        CHECK(cudaSetDevice(rank));
    CHECK(cudaMallocHost(&staging, 16 * MIB));
    CHECK(cudaSetDevice(rank));
    CHECK(cudaMalloc(&weights, score_between(100, 2000) * MIB));
    score_on_threads(work);
    CHECK(cudaFree(weights));
    CHECK(cudaFreeHost(staging));
}

int main(void)
{
    int status;

    for (rank = 0; rank < RANKS; rank++) {
        if (fork() == 0) {
            run_rank();
            return 0;
        }
    }
    while (wait(&status) > 0)
        if (status != 0)
            return 1;
    return 0;
}
