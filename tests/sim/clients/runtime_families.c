/* runtime_families.c: a client that takes each family of runtime calls through a known scenario. */
#include "family.h"

/* cudaGetDriverEntryPoint is deprecated, but programs still call it. */
#define CUDA_ENABLE_DEPRECATED
#include <cuda.h>
#include <cuda_runtime_api.h>

/* Four bytes an element. */
static const struct cudaChannelFormatDesc channels = {16, 16, 0, 0, cudaChannelFormatKindSigned};

/* Device 1, unless there is only one. */
static int other_device;

static void run_device_reset(void)
{
    void *linear, *pinned;
    cudaArray_t array;

    CHECK(cudaMalloc(&linear, MIB));
    CHECK(cudaMallocHost(&pinned, 64 * KIB));
    CHECK(cudaMallocArray(&array, &channels, 64, 32, 0));
    CHECK_UNLESS_LEAKING(cudaFree(linear));
    CHECK_UNLESS_LEAKING(cudaFreeHost(pinned));
    CHECK_UNLESS_LEAKING(cudaFreeArray(array));
    CHECK(cudaDeviceReset());
}

static void run_async_survives(void)
{
    void *pointer;

    CHECK(cudaMallocAsync(&pointer, 13 * MIB, NULL));
    CHECK(cudaDeviceReset());
    CHECK_UNLESS_LEAKING(cudaFreeAsync(pointer, NULL));
}

static void run_linear(void)
{
    void *first, *second, *nothing;

    CHECK(cudaFree(NULL));
    CHECK(cudaMalloc(&nothing, 0));
    CHECK(cudaMalloc(&first, 1000));
    CHECK(cudaMalloc(&second, 3 * MIB));
    CHECK(cudaFree(first));
    CHECK_UNLESS_LEAKING(cudaFree(second));
}

static void run_pitched(void)
{
    void *pointer;
    size_t pitch;

    CHECK(cudaMallocPitch(&pointer, &pitch, 1000, 100));
    EXPECT(pitch, 1024);
    CHECK_UNLESS_LEAKING(cudaFree(pointer));
}

static void run_pitched_3d(void)
{
    struct cudaPitchedPtr volume;

    CHECK(cudaMalloc3D(&volume, (struct cudaExtent){100, 20, 5}));
    EXPECT(volume.pitch, 512);
    CHECK_UNLESS_LEAKING(cudaFree(volume.ptr));
}

static void run_managed(void)
{
    void *pointer;

    CHECK(cudaMallocManaged(&pointer, 5 * MIB, cudaMemAttachGlobal));
    CHECK_UNLESS_LEAKING(cudaFree(pointer));
}

static void run_pinned(void)
{
    void *plain, *mapped;

    CHECK(cudaMallocHost(&plain, 64 * KIB));
    CHECK(cudaHostAlloc(&mapped, 128 * KIB, cudaHostAllocMapped));
    CHECK_UNLESS_LEAKING(cudaFreeHost(plain));
    CHECK_UNLESS_LEAKING(cudaFreeHost(mapped));
}

static void run_registered(void)
{
    static _Alignas(4096) char memory[16 * KIB];

    CHECK(cudaHostRegister(memory, sizeof memory, cudaHostRegisterDefault));
    CHECK_UNLESS_LEAKING(cudaHostUnregister(memory));
}

static void run_array(void)
{
    cudaArray_t line, image;

    CHECK(cudaMallocArray(&line, &channels, 100, 0, 0));
    CHECK(cudaMallocArray(&image, &channels, 64, 32, 0));
    CHECK(cudaFreeArray(line));
    CHECK_UNLESS_LEAKING(cudaFreeArray(image));
}

static void run_array_3d(void)
{
    cudaArray_t volume;

    CHECK(cudaMalloc3DArray(&volume, &channels, (struct cudaExtent){16, 8, 4}, 0));
    CHECK_UNLESS_LEAKING(cudaFreeArray(volume));
}

static void run_mipmap(void)
{
    cudaMipmappedArray_t cube, image;

    CHECK(cudaMallocMipmappedArray(&cube, &channels, (struct cudaExtent){8, 8, 6}, 4, cudaArrayCubemap));
    CHECK(cudaMallocMipmappedArray(&image, &channels, (struct cudaExtent){64, 32, 0}, 3, 0));
    CHECK(cudaFreeMipmappedArray(cube));
    CHECK_UNLESS_LEAKING(cudaFreeMipmappedArray(image));
}

static void run_async(void)
{
    cudaStream_t stream;
    void *pointer;

    CHECK(cudaMallocAsync(&pointer, MIB, NULL));
    CHECK(cudaFree(pointer));
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocAsync(&pointer, 6 * MIB, stream));
    CHECK_UNLESS_LEAKING(cudaFreeAsync(pointer, stream));
    CHECK(cudaStreamDestroy(stream));
}

static void run_pool(void)
{
    cudaMemPool_t pool;
    void *pointer;

    CHECK(cudaDeviceGetDefaultMemPool(&pool, other_device));
    CHECK(cudaMallocFromPoolAsync(&pointer, 7 * MIB, pool, NULL));
    CHECK_UNLESS_LEAKING(cudaFreeAsync(pointer, NULL));
}

static void run_devices(void)
{
    void *pointer;
    int device;

    CHECK(cudaSetDevice(other_device));
    CHECK(cudaMalloc(&pointer, 8 * MIB));
    CHECK(cudaGetDevice(&device));
    EXPECT(device, other_device);
    CHECK(cudaSetDevice(0));
    CHECK_UNLESS_LEAKING(cudaFree(pointer));
}

static void run_entry_point(void)
{
    __typeof__(cuMemAlloc) *allocate;
    __typeof__(cuMemFree) *release;
    CUdeviceptr address;

    CHECK(cudaFree(NULL)); /* makes the context that the driver calls need */
    CHECK(cudaGetDriverEntryPoint("cuMemAlloc", (void **)&allocate, cudaEnableDefault, NULL));
    CHECK(cudaGetDriverEntryPointByVersion("cuMemFree", (void **)&release, 12000, cudaEnableDefault, NULL));
    CHECK(allocate(&address, 9 * MIB));
    CHECK_UNLESS_LEAKING(release(address));
}

/* The error must still be there after later calls, and only once. */
static void run_out_of_memory(void)
{
    size_t available, capacity;
    void *pointer;

    CHECK(cudaMemGetInfo(&available, &capacity));
    CHECK(cudaGetLastError());
    EXPECT(cudaMalloc(&pointer, capacity + 1), cudaErrorMemoryAllocation);
    CHECK(cudaMalloc(&pointer, 12 * MIB));
    EXPECT(cudaGetLastError(), cudaErrorMemoryAllocation);
    CHECK(cudaGetLastError());
    CHECK_UNLESS_LEAKING(cudaFree(pointer));
}

static void run_objects(void)
{
    for (int index = 0; index < 20; index++) {
        cudaStream_t stream;
        cudaEvent_t event;

        CHECK(cudaStreamCreate(&stream));
        /* A working loop also gives things back; without that this is just a burst of set-up. */
        CHECK(cudaEventCreate(&event));
        CHECK(cudaEventDestroy(event));
        CHECK(cudaEventCreate(&event));
        CHECK_UNLESS_LEAKING(cudaEventDestroy(event));
        CHECK_UNLESS_LEAKING(cudaStreamDestroy(stream));
    }
}

/* One double free, one unknown free and one wrong free. */
static void run_misuse(void)
{
    void *pointer;

    CHECK(cudaMalloc(&pointer, MIB));
    CHECK(cudaFree(pointer));
    EXPECT(cudaFree(pointer), cudaErrorInvalidValue);
    EXPECT(cudaFree((void *)0x1000), cudaErrorInvalidValue);
    CHECK(cudaMallocHost(&pointer, KIB));
    EXPECT(cudaFree(pointer), cudaErrorInvalidValue);
    CHECK(cudaFreeHost(pointer));
}

/* The resets come first, so that in `all` they leave the other families' leaks alone. */
static const struct family families[] = {
    {"device-reset", run_device_reset, .reclaimed = {3, MIB + 64 * KIB + 64 * 32 * 4}},
    {"async-survives", run_async_survives, .live = {1, 13 * MIB}},
    {"linear", run_linear, .live = {1, 3 * MIB}},
    {"pitched", run_pitched, .live = {1, 1024 * 100}},
    {"pitched-3d", run_pitched_3d, .live = {1, 512 * 20 * 5}},
    {"managed", run_managed, .live = {1, 5 * MIB}},
    {"pinned", run_pinned, .live = {2, 64 * KIB + 128 * KIB}},
    {"registered", run_registered, .live = {1, 16 * KIB}},
    {"array", run_array, .live = {1, 64 * 32 * 4}},
    {"array-3d", run_array_3d, .live = {1, 16 * 8 * 4 * 4}},
    {"mipmap", run_mipmap, .live = {1, (64 * 32 + 32 * 16 + 16 * 8) * 4}},
    {"async", run_async, .live = {1, 6 * MIB}},
    {"pool", run_pool, .live = {1, 7 * MIB}},
    {"devices", run_devices, .live = {1, 8 * MIB}},
    {"entry-point", run_entry_point, .live = {1, 9 * MIB}},
    {"out-of-memory", run_out_of_memory, .live = {1, 12 * MIB}},
    {"objects", run_objects, .live = {0, 0}},
    {"misuse", run_misuse, .is_special = true},
    {0},
};

/* The route to the runtime is fixed when the client is built. */
static bool set_up(const char *route)
{
    int device_count;

    if (route)
        return false;
    CHECK(cudaGetDeviceCount(&device_count));
    other_device = device_count > 1;
    return true;
}

int main(int argc, char **argv)
{
    return family_main(argc, argv, families, set_up);
}
