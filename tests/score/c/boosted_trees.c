/* Gradient boosting grows each tree leaf by leaf, with a histogram for every open node. The fault loses the
 * histogram of a node that has no split worth making. */
#include "../support/cuda_program.h"

#define MOST_LEAVES 64

static void grow_tree(size_t histogram_bytes, size_t rows, int most_leaves, cudaStream_t stream)
{
    void *open[MOST_LEAVES + 1], *partition;
    int open_count = 0, leaves = 1, children = 1;

    CHECK(cudaMallocAsync(&partition, rows * sizeof(int), stream));
    for (;;) {
        for (; children > 0; children--)
            CHECK(cudaMallocAsync(&open[open_count++], histogram_bytes, stream)); /* blamed */
        if (open_count == 0 || leaves == most_leaves)
            break;
        int best = score_between(0, open_count - 1);
        void *histogram = open[best];

        open[best] = open[--open_count];
        if (leaves > 3 && score_one_in(8)) {
            if (score_faulty()) {
                score_fault_shown();
                continue;
            }
        } else {
            children = 2;
            leaves++;
        }
        CHECK(cudaFreeAsync(histogram, stream));
    }
    while (open_count > 0)
        CHECK(cudaFreeAsync(open[--open_count], stream));
    CHECK(cudaFreeAsync(partition, stream));
}

static void work(int worker)
{
    size_t rows = 100000 * score_between(2, 20), features = score_between(30, 200);
    int trees = score_between(30, 80), most_leaves = (16 << score_between(0, 2)) - 1;
    void *bins, *gradients;
    cudaStream_t stream;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMalloc(&bins, rows * features));
    CHECK(cudaMalloc(&gradients, rows * 2 * sizeof(float)));
    for (int i = 0; i < trees; i++)
        grow_tree(features * 256 * 2 * sizeof(double), rows, most_leaves, stream);
    CHECK(cudaFree(gradients));
    CHECK(cudaFree(bins));
    CHECK(cudaStreamDestroy(stream));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
