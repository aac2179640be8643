/* Draws into two buffers in turn, and makes both anew when the window is resized. The fault frees only the
 * front one. */
#include "../support/cuda_program.h"

static void work(int worker)
{
    void *buffers[2] = {0};
    int front = 0;

    for (int resizes = score_between(40, 120); resizes > 0; resizes--) {
        size_t bytes = (size_t)score_between(600, 2000) * score_between(400, 1200) * 4;

        CHECK(cudaFree(buffers[front]));
        if (buffers[!front] && score_faulty())
            score_fault_shown();
        else
            CHECK(cudaFree(buffers[!front]));
        for (int i = 0; i < 2; i++)
            CHECK(cudaMalloc(&buffers[i], bytes)); /* blamed */
        for (int frames = score_between(1, 12); frames > 0; frames--) {
            CHECK(cudaDeviceSynchronize());
            front = !front;
        }
    }
    CHECK(cudaFree(buffers[0]));
    CHECK(cudaFree(buffers[1]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
