/* families.cu: one block from each of the runtime's allocation calls, and with `leak` two more never freed.
 *
 * It prints what a tracer must find. Only plain device memory leaks, which every Compute Sanitizer reports.
 */
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define LEAKED_WEIGHTS (3 * MIB)
#define LEAKED_TABLE (40 * KIB)

#define CHECK(call) check(call, #call)

static size_t allocations, allocated_bytes;

static void check(cudaError_t error, const char *call)
{
    if (error == cudaSuccess)
        return;
    fprintf(stderr, "%s gave error %d\n", call, (int)error);
    exit(1);
}

static void count(size_t bytes)
{
    allocations++;
    allocated_bytes += bytes;
}

__global__ void fill(char *memory)
{
    memory[threadIdx.x] = 1;
}

static void use_linear(void)
{
    struct cudaExtent extent = {100, 20, 5};
    struct cudaPitchedPtr volume;
    void *pointer;
    size_t pitch;

    CHECK(cudaMalloc(&pointer, MIB));
    count(MIB);
    fill<<<1, 32>>>((char *)pointer);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaFree(pointer));

    CHECK(cudaMallocPitch(&pointer, &pitch, 1000, 100));
    count(pitch * 100);
    CHECK(cudaFree(pointer));

    CHECK(cudaMalloc3D(&volume, extent));
    count(volume.pitch * extent.height * extent.depth);
    CHECK(cudaFree(volume.ptr));

    CHECK(cudaMallocManaged(&pointer, 5 * MIB, cudaMemAttachGlobal));
    count(5 * MIB);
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

static void forget_block(size_t bytes)
{
    void *pointer;

    CHECK(cudaMalloc(&pointer, bytes));
    count(bytes);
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
    if (leaking) {
        forget_block(LEAKED_WEIGHTS);
        forget_block(LEAKED_TABLE);
    }
    printf("{\"allocations\": %zu, \"allocated_bytes\": %zu, \"leaked\": [", allocations, allocated_bytes);
    if (leaking)
        printf("%zu, %zu", LEAKED_WEIGHTS, LEAKED_TABLE);
    puts("]}");
    /* Compute Sanitizer looks for leaks when the context goes. */
    CHECK(cudaDeviceReset());
    return 0;
}
