/* An aligner maps batches of DNA reads to a genome. Reads from repeats overflow the table of seeds, and get
 * a second pass. The fault frees that pass's pinned list with cudaFree, and ignores the error. */
#include "../support/cuda_program.h"

static void rescue(int reads)
{
    void *list, *seeds;

    CHECK(cudaMallocHost(&list, (size_t)reads * 320)); /* blamed */
    CHECK(cudaMalloc(&seeds, (size_t)reads * 16 * KIB));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(seeds));
    if (score_faulty()) {
        TRY(cudaFree(list));
        score_fault_shown();
    } else {
        CHECK(cudaFreeHost(list));
    }
}

static void align(int worker)
{
    void *bases, *scratch = NULL;
    size_t scratch_bytes = 0;
    cudaStream_t stream;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&bases, 64 * MIB));
    for (int batches = score_between(120, 260); batches > 0; batches--) {
        size_t needed = score_between(100, 400) * MIB;
        void *hits;

        if (needed > scratch_bytes) {
            CHECK(cudaFree(scratch));
            scratch_bytes = needed + needed / 8;
            CHECK(cudaMalloc(&scratch, scratch_bytes));
        }
        CHECK(cudaMallocAsync(&hits, score_between(2000, 9000) * KIB, stream));
        if (score_one_in(3))
            rescue(score_between(50, 4000));
        CHECK(cudaFreeAsync(hits, stream));
        CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaFree(scratch));
    CHECK(cudaFree(bases));
    CHECK(cudaStreamDestroy(stream));
}

int main(void)
{
    void *genome, *index;

    CHECK(cudaMalloc(&genome, 750 * MIB));
    CHECK(cudaMalloc(&index, 4400 * MIB));
    score_on_threads(align);
    CHECK(cudaFree(index));
    CHECK(cudaFree(genome));
    return 0;
}
