/* Starts a thread for each request, with a workspace of its own. The fault is that the thread ends without
 * freeing it. */
#include "../support/cuda_program.h"

static __thread void *workspace;

static void run_layer(void)
{
    void *output;

    if (!workspace)
        CHECK(cudaMalloc(&workspace, 16 * MIB)); /* blamed */
    CHECK(cudaMalloc(&output, score_between(1, 4) * MIB));
    CHECK(cudaFree(output));
}

static void *serve(void *request)
{
    for (int layers = score_between(2, 5); layers > 0; layers--)
        run_layer();
    if (score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(workspace));
    return request;
}

static void work(int worker)
{
    for (int requests = score_between(30, 70); requests > 0; requests--) {
        pthread_t thread;

        CHECK(pthread_create(&thread, NULL, serve, NULL));
        pthread_join(thread, NULL);
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
