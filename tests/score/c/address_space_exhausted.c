/* Reserves addresses for tables that may grow. The fault reserves 4 TiB for each, and runs out of address
 * space with almost no memory in use. */
#include "../support/cuda_program.h"

#define MOST_TABLES 90

static const CUmemAllocationProp on_device = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                              .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};

static void work(int worker)
{
    CUdeviceptr tables[MOST_TABLES];
    size_t reserved = score_faulty() ? (size_t)4 << 40 : 16 * MIB;
    int count = score_between(70, MOST_TABLES);

    CHECK(cudaSetDevice(0));
    for (int i = 0; i < count; i++) {
        CUmemGenericAllocationHandle memory;

        CHECK(cuMemAddressReserve(&tables[i], reserved, 0, 0, 0)); /* blamed */
        CHECK(cuMemCreate(&memory, 2 * MIB, &on_device, 0));
        CHECK(cuMemMap(tables[i], 2 * MIB, 0, memory, 0));
        CHECK(cuMemRelease(memory));
    }
    for (int i = 0; i < count; i++) {
        CHECK(cuMemUnmap(tables[i], 2 * MIB));
        CHECK(cuMemAddressFree(tables[i], reserved));
    }
}

int main(void)
{
    score_on_threads(work);
    return 0;
}
