/* card.cu: takes a known share of the card in each way, and prints what the driver and NVML say is in use.
 *
 * With `tenant` it only holds a block, as another user of the card, until its input ends.
 */
#include "common.h"

#include <stdint.h>

#define BLOCK_BYTES (1024 * MIB)
#define IDLE_BYTES (256 * MIB)
#define TENANT_BYTES (512 * MIB)

/* Returns the bytes that NVML says are in use on the first device, without the driver's reserve, or -1. */
static long long used_by_nvml(void)
{
    struct {
        unsigned version;
        unsigned long long total, reserved, free, used;
    } memory = {sizeof memory | 2 << 24, 0, 0, 0, 0};
    void *nvml = dlopen("libnvidia-ml.so.1", RTLD_NOW), *device;
    char bus[32];

    if (!nvml)
        return -1;
    auto start = (int (*)(void))dlsym(nvml, "nvmlInit_v2");
    auto find = (int (*)(const char *, void **))dlsym(nvml, "nvmlDeviceGetHandleByPciBusId_v2");
    auto ask = (int (*)(void *, void *))dlsym(nvml, "nvmlDeviceGetMemoryInfo_v2");

    if (!start || !find || !ask || start() != 0 || DRIVER(cuDeviceGetPCIBusId)(bus, sizeof bus, 0) != 0 ||
        find(bus, &device) != 0 || ask(device, &memory) != 0)
        return -1;
    return memory.used;
}

static int be_tenant(void)
{
    void *block;

    CHECK(cudaMalloc(&block, TENANT_BYTES));
    puts("ready");
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}

int main(int argc, char **argv)
{
    uint64_t keep_all = UINT64_MAX;
    size_t free_bytes, total_bytes;
    void *block, *spare, *too_large;
    cudaMemPool_t pool;

    if (argc > 1 && strcmp(argv[1], "tenant") == 0)
        return be_tenant();
    CHECK(cuInit(0));
    long long others = used_by_nvml();

    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all));
    CHECK(cudaMallocAsync(&spare, IDLE_BYTES, 0));
    CHECK(cudaFreeAsync(spare, 0));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaMalloc(&block, BLOCK_BYTES));
    compute(block);
    CHECK(cudaMemGetInfo(&free_bytes, &total_bytes));
    long long nvml_used = used_by_nvml();
    /* A failure is a moment at which gputrace asks the driver too. */
    cudaError_t error = cudaMalloc(&too_large, total_bytes);

    printf("{\"blocks\": %zu, \"idle\": %zu, \"used\": %zu, \"total\": %zu, \"nvml_used\": %lld, "
           "\"nvml_others\": %lld, \"error\": %d}\n",
           BLOCK_BYTES, IDLE_BYTES, total_bytes - free_bytes, total_bytes, nvml_used, others, error);
    CHECK(cudaFree(block));
    return 0;
}
