/* Keeps a workspace for each sequence length. Long ones are rare, so the cache is still filling at the end.
 * The fault is a look-up that never hits. */
#include "../support/cuda_program.h"

#define MOST_LENGTHS 120

static void work(int worker)
{
    void *workspaces[MOST_LENGTHS + 1] = {0};
    int longest = score_between(30, MOST_LENGTHS);

    for (int requests = score_between(200, 600); requests > 0; requests--) {
        int length = score_between(1, score_between(1, longest));
        void *tokens;

        if (workspaces[length] && score_faulty()) {
            workspaces[length] = NULL;
            score_fault_shown();
        }
        if (!workspaces[length])
            CHECK(cudaMalloc(&workspaces[length], length * 64 * KIB)); /* blamed */
        CHECK(cudaMalloc(&tokens, length * 4 * KIB));
        CHECK(cudaFree(tokens));
    }
    for (int length = 1; length <= longest; length++)
        if (workspaces[length])
            CHECK(cudaFree(workspaces[length]));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
