/* families.cu: one block from each family of allocation calls, and with `leak` two more that are never freed.
 *
 * It prints what a tracer must find. Only plain device memory leaks, which every Compute Sanitizer reports.
 */
#include "common.h"

#define LEAKED_WEIGHTS (3 * MIB)
#define LEAKED_TABLE (40 * KIB)

static size_t allocations, allocated_bytes;
static unsigned digest;

static void count(size_t bytes)
{
    allocations++;
    allocated_bytes += bytes;
}

static void use_linear(void)
{
    struct cudaExtent extent = {100, 20, 5};
    struct cudaPitchedPtr volume;
    void *pointer;
    size_t pitch;

    CHECK(cudaMalloc(&pointer, MIB));
    count(MIB);
    compute(pointer);
    CHECK(cudaFree(pointer));

    CHECK(cudaMallocPitch(&pointer, &pitch, 1000, 100));
    count(pitch * 100);
    CHECK(cudaFree(pointer));

    CHECK(cudaMalloc3D(&volume, extent));
    count(volume.pitch * extent.height * extent.depth);
    CHECK(cudaFree(volume.ptr));

    CHECK(cudaMallocManaged(&pointer, 5 * MIB, cudaMemAttachGlobal));
    count(5 * MIB);
    memset(pointer, 7, 256);
    compute(pointer);
    for (int i = 0; i < 256; i++)
        digest = digest * 33 + ((unsigned char *)pointer)[i];
    CHECK(cudaFree(pointer));
}

static void use_host(void)
{
    void *pointer;

    CHECK(cudaMallocHost(&pointer, 64 * KIB));
    count(64 * KIB);
    CHECK(cudaFreeHost(pointer));

    CHECK(cudaHostAlloc(&pointer, 128 * KIB, cudaHostAllocMapped));
    count(128 * KIB);
    CHECK(cudaFreeHost(pointer));

    pointer = aligned_alloc(64 * KIB, 256 * KIB);
    CHECK(cudaHostRegister(pointer, 256 * KIB, cudaHostRegisterDefault));
    count(256 * KIB);
    CHECK(cudaHostUnregister(pointer));
    free(pointer);
}

static void use_arrays(void)
{
    struct cudaChannelFormatDesc one_float = {32, 0, 0, 0, cudaChannelFormatKindFloat};
    struct cudaExtent volume = {16, 8, 4}, image = {64, 32, 0};
    cudaMipmappedArray_t mipmap;
    cudaArray_t array;

    CHECK(cudaMallocArray(&array, &one_float, 64, 32, 0));
    count(64 * 32 * sizeof(float));
    CHECK(cudaFreeArray(array));

    CHECK(cudaMalloc3DArray(&array, &one_float, volume, 0));
    count(16 * 8 * 4 * sizeof(float));
    CHECK(cudaFreeArray(array));

    CHECK(cudaMallocMipmappedArray(&mipmap, &one_float, image, 3, 0));
    count((64 * 32 + 32 * 16 + 16 * 8) * sizeof(float));
    CHECK(cudaFreeMipmappedArray(mipmap));
}

static void use_stream_ordered(void)
{
    cudaStream_t stream;
    cudaMemPool_t pool;
    void *pointer;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocAsync(&pointer, 6 * MIB, stream));
    count(6 * MIB);
    CHECK(cudaFreeAsync(pointer, stream));

    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMallocFromPoolAsync(&pointer, 7 * MIB, pool, stream));
    count(7 * MIB);
    CHECK(cudaFreeAsync(pointer, stream));
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaStreamDestroy(stream));
}

static void use_virtual(void)
{
    CUmemAllocationProp properties = physical_properties();
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle handle;
    CUdeviceptr address;

    CHECK(cuMemAddressReserve(&address, 8 * MIB, 0, 0, 0));
    for (size_t offset = 0; offset < 8 * MIB; offset += 4 * MIB) {
        CHECK(cuMemCreate(&handle, 4 * MIB, &properties, 0));
        count(4 * MIB);
        CHECK(cuMemMap(address + offset, 4 * MIB, 0, handle, 0));
        CHECK(cuMemRelease(handle));
    }
    CHECK(cuMemSetAccess(address, 8 * MIB, &access, 1));
    compute((void *)address);
    CHECK(cuMemUnmap(address, 8 * MIB));
    CHECK(cuMemAddressFree(address, 8 * MIB));
}

/* A captured allocation only adds a node. Its memory comes alive at each launch. */
static void use_graph(void)
{
    cudaStream_t stream;
    CUgraphExec executable;
    CUgraph graph;
    void *pointer;

    CHECK(cudaStreamCreate(&stream));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cudaMallocAsync(&pointer, 9 * MIB, stream));
    CHECK(cudaFreeAsync(pointer, stream));
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiateWithFlags(&executable, graph, 0));
    for (int launch = 0; launch < 3; launch++) {
        CHECK(cuGraphLaunch(executable, stream));
        count(9 * MIB);
    }
    CHECK(cudaDeviceSynchronize());
    CHECK(cuGraphExecDestroy(executable));
    CHECK(cuGraphDestroy(graph));
    CHECK(cudaStreamDestroy(stream));
}

static void forget_blocks(void)
{
    void *weights, *table;

    CHECK(cudaMalloc(&weights, LEAKED_WEIGHTS)); /* planted: leak */
    count(LEAKED_WEIGHTS);
    CHECK(cudaMalloc(&table, LEAKED_TABLE)); /* planted: leak */
    count(LEAKED_TABLE);
}

int main(int argc, char **argv)
{
    if (argc != 2 || (strcmp(argv[1], "clean") != 0 && strcmp(argv[1], "leak") != 0)) {
        fprintf(stderr, "usage: %s clean|leak\n", argv[0]);
        return 2;
    }
    int leaking = strcmp(argv[1], "leak") == 0;

    use_linear();
    use_host();
    use_arrays();
    use_stream_ordered();
    use_virtual();
    use_graph();
    if (leaking)
        forget_blocks();
    printf("{\"allocations\": %zu, \"allocated_bytes\": %zu, \"digest\": %u, \"leaked\": [", allocations,
           allocated_bytes, digest);
    if (leaking)
        printf("%zu, %zu", LEAKED_WEIGHTS, LEAKED_TABLE);
    puts("]}");
    /* Compute Sanitizer looks for leaks when the context goes. This ends only the process's own context. */
    CHECK(cudaDeviceReset());
    return 0;
}
