/* Generates text. A request's cache gains a page every four tokens, and goes when the request ends. The fault
 * keeps the pages of a cancelled request. */
#include "../support/cuda_program.h"

#define MOST_PAGES 40

static void generate(size_t page_bytes, bool is_cancelled)
{
    void *pages[MOST_PAGES], *logits;
    int tokens = score_between(4, is_cancelled ? 24 : 4 * MOST_PAGES), count = 0;

    for (int token = 0; token < tokens; token++) {
        if (token % 4 == 0)
            CHECK(cudaMalloc(&pages[count++], page_bytes)); /* blamed */
        CHECK(cudaMalloc(&logits, 128 * KIB));
        CHECK(cudaFree(logits));
    }
    if (is_cancelled && score_faulty()) {
        score_fault_shown();
        return;
    }
    while (count > 0)
        CHECK(cudaFree(pages[--count]));
}

static void work(int worker)
{
    size_t page_bytes = score_between(1, 8) * MIB;

    for (int requests = score_between(40, 80); requests > 0; requests--)
        generate(page_bytes, score_between(1, 5) <= 3);
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
