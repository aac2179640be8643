/* A server whose sessions come and go at random, each with its own state. The fault is that one that times
 * out is forgotten. */
#include "../support/cuda_program.h"

#define MOST_SESSIONS 40

static void end_session(void **state, bool timed_out)
{
    if (timed_out && score_faulty())
        score_fault_shown();
    else
        CHECK(cudaFree(*state));
    *state = NULL;
}

static void work(int worker)
{
    void *states[MOST_SESSIONS] = {0};
    int clients = score_between(5, MOST_SESSIONS);

    for (int messages = score_between(600, 1200); messages > 0; messages--) {
        void **state = &states[score_between(0, clients - 1)], *reply;

        if (!*state)
            CHECK(cudaMalloc(state, score_between(2, 6) * MIB)); /* blamed */
        CHECK(cudaMalloc(&reply, score_between(4, 256) * KIB));
        CHECK(cudaFree(reply));
        if (score_one_in(4))
            end_session(state, score_one_in(3));
    }
    for (int i = 0; i < clients; i++)
        if (states[i])
            end_session(&states[i], false);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
