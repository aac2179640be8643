/* Cleans up after a failed request. The fault frees a buffer that the clean-up has freed already. */
#include "../support/cuda_program.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void handle(bool fails)
{
    void *buffer;

    CHECK(cudaMalloc(&buffer, score_between(1, 8) * MIB));
    if (fails) {
        CHECK(cudaFree(buffer));
        if (!score_faulty())
            return;
        TRY(cudaFree(buffer)); /* blamed */
        score_fault_shown();
        return;
    }
    CHECK(cudaFree(buffer));
}

static void work(int worker)
{
    for (int requests = score_between(100, 300); requests > 0; requests--) {
        /* Without the lock, the second free could hit another worker's new buffer at the same address. */
        score_lock(&lock);
        handle(score_one_in(3));
        pthread_mutex_unlock(&lock);
        score_yield();
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
