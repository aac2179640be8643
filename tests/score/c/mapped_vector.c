/* Each query's join writes into a vector that grows by mapping more pages. The fault unmaps the pages
 * without releasing their handles. */
#include "../support/cuda_program.h"

#define PAGE (8 * MIB)
#define MOST_PAGES 64

struct vector {
    CUdeviceptr base;
    int pages;
    CUmemGenericAllocationHandle handles[MOST_PAGES];
};

static void grow(struct vector *vector)
{
    CUmemLocation device = {.type = CU_MEM_LOCATION_TYPE_DEVICE};
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = device};
    CUmemAccessDesc access = {device, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr end = vector->base + vector->pages * PAGE;

    CHECK(cuMemCreate(&vector->handles[vector->pages], PAGE, &properties, 0)); /* blamed */
    CHECK(cuMemMap(end, PAGE, 0, vector->handles[vector->pages++], 0));
    CHECK(cuMemSetAccess(end, PAGE, &access, 1));
}

static void destroy(struct vector *vector)
{
    for (int i = 0; i < vector->pages; i++) {
        CHECK(cuMemUnmap(vector->base + i * PAGE, PAGE));
        if (!score_faulty())
            CHECK(cuMemRelease(vector->handles[i]));
    }
    CHECK(cuMemAddressFree(vector->base, MOST_PAGES * PAGE));
    if (score_faulty())
        score_fault_shown();
}

static void work(int worker)
{
    void *table;

    CHECK(cudaMalloc(&table, score_between(200, 900) * MIB));
    for (int queries = score_between(15, 40); queries > 0; queries--) {
        struct vector matches = {0};
        int partitions = score_one_in(6) ? score_between(30, 60) : score_between(2, 12);
        size_t written = 0;

        CHECK(cuMemAddressReserve(&matches.base, MOST_PAGES * PAGE, 0, 0, 0));
        for (int i = 0; i < partitions; i++) {
            void *hashes;

            CHECK(cudaMalloc(&hashes, score_between(4, 16) * MIB));
            written += score_between(1, 8) * MIB;
            if (written > matches.pages * PAGE)
                grow(&matches);
            CHECK(cudaFree(hashes));
        }
        destroy(&matches);
    }
    CHECK(cudaFree(table));
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
