/* driver_contexts.c: what goes with a context, and what outlives it. */
#include "driver_families.h"

#define OBJECT_COUNT 20

void run_objects(void)
{
    for (int index = 0; index < OBJECT_COUNT; index++) {
        CUstream stream;
        CUevent event;

        CHECK(driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
        /* A working loop also gives things back; without that this is just a burst of set-up. */
        CHECK(driver.cuEventCreate(&event, CU_EVENT_DEFAULT));
        CHECK(driver.cuEventDestroy_v2(event));
        CHECK(driver.cuEventCreate(&event, CU_EVENT_DEFAULT));
        CHECK_UNLESS_LEAKING(driver.cuEventDestroy_v2(event));
        CHECK_UNLESS_LEAKING(driver.cuStreamDestroy_v2(stream));
    }
}

/* One block of each kind that a teardown frees: six blocks, 212 KiB. */
static void fill_context(void)
{
    CUDA_ARRAY3D_DESCRIPTOR shape = {
        .Width = 64, .Height = 32, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 1};
    CUdeviceptr linear, pitched, managed;
    CUmipmappedArray mipmap;
    CUarray array;
    size_t pitch;
    void *pinned;

    CHECK(driver.cuMemAlloc_v2(&linear, 100 * KIB));
    CHECK(driver.cuMemAllocPitch_v2(&pitched, &pitch, 1000, 16, 4));
    CHECK(driver.cuMemAllocManaged(&managed, 32 * KIB, CU_MEM_ATTACH_GLOBAL));
    CHECK(driver.cuMemAllocHost_v2(&pinned, 48 * KIB));
    CHECK(driver.cuArray3DCreate_v2(&array, &shape));
    CHECK(driver.cuMipmappedArrayCreate(&mipmap, &shape, 1));
    if (leaking)
        return;
    CHECK(driver.cuMemFree_v2(linear));
    CHECK(driver.cuMemFree_v2(pitched));
    CHECK(driver.cuMemFree_v2(managed));
    CHECK(driver.cuMemFreeHost(pinned));
    CHECK(driver.cuArrayDestroy(array));
    CHECK(driver.cuMipmappedArrayDestroy(mipmap));
}

void run_context_destroy(void)
{
    CUcontext first, second, third;

    CHECK(driver.cuCtxCreate_v2(&first, 0, 0));
    fill_context();
    CHECK(driver.cuCtxCreate_v3(&second, NULL, 0, 0, other_device));
    fill_context();
    CHECK(driver.cuCtxDestroy_v2(second));
    CHECK(driver.cuCtxDestroy(first));

    /* Destroyed while another is current. */
    CHECK(driver.cuCtxCreate_v4(&third, NULL, 0, other_device));
    fill_context();
    CHECK(driver.cuCtxPopCurrent_v2(NULL));
    CHECK(driver.cuCtxDestroy_v2(third));
}

static void push_primary(CUdevice device)
{
    CUcontext context;

    CHECK(driver.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(driver.cuCtxPushCurrent_v2(context));
}

static void release_twice(CUresult (*release)(CUdevice), CUdevice device)
{
    CUdeviceptr survivor;
    CUcontext context;

    push_primary(device);
    CHECK(driver.cuDevicePrimaryCtxRetain(&context, device));
    CHECK(driver.cuMemAlloc_v2(&survivor, MIB));
    /* Not the last release, so the block is still there to be freed. */
    CHECK(release(device));
    CHECK(driver.cuMemFree_v2(survivor));
    fill_context();
    CHECK(driver.cuCtxPopCurrent_v2(NULL));
    CHECK(release(device));
}

void run_primary_release(void)
{
    release_twice(driver.cuDevicePrimaryCtxRelease, 0);
    release_twice(driver.cuDevicePrimaryCtxRelease_v2, other_device);
}

static void reset_while_retained(CUresult (*reset)(CUdevice), CUdevice device)
{
    push_primary(device);
    fill_context();
    CHECK(reset(device));
    CHECK(driver.cuCtxPopCurrent_v2(NULL));
    CHECK(driver.cuDevicePrimaryCtxRelease_v2(device));
}

void run_device_reset(void)
{
    reset_while_retained(driver.cuDevicePrimaryCtxReset, 0);
    reset_while_retained(driver.cuDevicePrimaryCtxReset_v2, other_device);
}

void run_async_survives(void)
{
    CUdeviceptr address;
    CUcontext context;

    CHECK(driver.cuCtxCreate_v2(&context, 0, 0));
    CHECK(driver.cuMemAllocAsync(&address, 13 * MIB, NULL));
    CHECK(driver.cuCtxDestroy_v2(context));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(address, NULL));
}

void run_virtual_survives(void)
{
    CUmemAllocationProp properties = physical_memory_on(0);
    CUmemGenericAllocationHandle handle;
    CUcontext context;

    CHECK(driver.cuCtxCreate_v2(&context, 0, 0));
    CHECK(driver.cuMemCreate(&handle, 14 * MIB, &properties, 0));
    CHECK(driver.cuCtxDestroy_v2(context));
    CHECK_UNLESS_LEAKING(driver.cuMemRelease(handle));
}
