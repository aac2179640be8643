/* driver_memory.c: one scenario for each kind of memory. */
#include "driver_families.h"

#include <stdint.h>
#include <unistd.h>

void run_linear(void)
{
    CUdeviceptr first, second, reused;

    CHECK(driver.cuMemAlloc_v2(&first, 3 * MIB));
    CHECK(driver.cuMemAlloc_v2(&second, 1000));
    CHECK(driver.cuMemFree_v2(first));
    CHECK(driver.cuMemAlloc_v2(&reused, 3 * MIB));
    EXPECT(reused == first, true);
    CHECK(driver.cuMemFree_v2(second));
    CHECK(driver.cuMemFree_v2(0));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(reused));
}

void run_pitched(void)
{
    CUdeviceptr narrow, wide;
    size_t pitch;

    CHECK(driver.cuMemAllocPitch_v2(&narrow, &pitch, 100, 10, 4));
    CHECK(driver.cuMemAllocPitch_v2(&wide, &pitch, 1000, 100, 4));
    EXPECT(pitch, 1024);
    CHECK(driver.cuMemFree_v2(narrow));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(wide));
}

void run_managed(void)
{
    CUdeviceptr global, host;

    CHECK(driver.cuMemAllocManaged(&global, 5 * MIB, CU_MEM_ATTACH_GLOBAL));
    CHECK(driver.cuMemAllocManaged(&host, MIB, CU_MEM_ATTACH_HOST));
    CHECK(driver.cuMemFree_v2(host));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(global));
}

void run_pinned(void)
{
    void *plain, *mapped, *scratch;

    CHECK(driver.cuMemAllocHost_v2(&plain, 64 * KIB));
    CHECK(driver.cuMemHostAlloc(&mapped, 128 * KIB, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(driver.cuMemHostAlloc(&scratch, KIB, 0));
    CHECK(driver.cuMemFreeHost(scratch));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeHost(plain));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeHost(mapped));
}

void run_registered(void)
{
    static _Alignas(4096) char memory[16 * KIB];

    CHECK(driver.cuMemHostRegister(memory, 4 * KIB, 0));
    CHECK(driver.cuMemHostUnregister(memory));
    CHECK(driver.cuMemHostRegister_v2(memory, sizeof memory, 0));
    CHECK_UNLESS_LEAKING(driver.cuMemHostUnregister(memory));
}

void run_array(void)
{
    CUDA_ARRAY_DESCRIPTOR line = {.Width = 100, .Format = CU_AD_FORMAT_HALF, .NumChannels = 1};
    CUDA_ARRAY_DESCRIPTOR image = {.Width = 64, .Height = 32, .Format = CU_AD_FORMAT_FLOAT, .NumChannels = 4};
    CUarray first, second;

    CHECK(driver.cuArrayCreate_v2(&first, &line));
    CHECK(driver.cuArrayCreate_v2(&second, &image));
    CHECK(driver.cuArrayDestroy(first));
    CHECK_UNLESS_LEAKING(driver.cuArrayDestroy(second));
}

/* Four bytes an element. */
static CUDA_ARRAY3D_DESCRIPTOR shape(size_t width, size_t height, size_t depth, unsigned flags)
{
    return (CUDA_ARRAY3D_DESCRIPTOR){width, height, depth, CU_AD_FORMAT_SIGNED_INT16, 2, flags};
}

void run_array_3d(void)
{
    CUDA_ARRAY3D_DESCRIPTOR lines = shape(100, 0, 3, CUDA_ARRAY3D_LAYERED), volume = shape(16, 8, 4, 0);
    CUarray first, second;

    CHECK(driver.cuArray3DCreate_v2(&first, &lines));
    CHECK(driver.cuArray3DCreate_v2(&second, &volume));
    CHECK(driver.cuArrayDestroy(first));
    CHECK_UNLESS_LEAKING(driver.cuArrayDestroy(second));
}

void run_mipmap(void)
{
    const CUDA_ARRAY3D_DESCRIPTOR shapes[] = {shape(16, 2, 8, 0), shape(16, 16, 5, CUDA_ARRAY3D_LAYERED),
                                              shape(8, 8, 6, CUDA_ARRAY3D_CUBEMAP)};
    CUDA_ARRAY3D_DESCRIPTOR image = shape(64, 32, 0, 0);
    CUmipmappedArray mipmap;

    for (size_t index = 0; index < sizeof shapes / sizeof *shapes; index++) {
        CHECK(driver.cuMipmappedArrayCreate(&mipmap, &shapes[index], 4));
        CHECK(driver.cuMipmappedArrayDestroy(mipmap));
    }
    CHECK(driver.cuMipmappedArrayCreate(&mipmap, &image, 3));
    CHECK_UNLESS_LEAKING(driver.cuMipmappedArrayDestroy(mipmap));
}

void run_async(void)
{
    CUdeviceptr address, kept;
    CUcontext other_context;
    CUstream other_stream;

    CHECK(driver.cuMemAllocAsync(&address, MIB, NULL));
    CHECK(driver.cuMemFreeAsync(address, NULL));
    /* Either free function takes either kind of block. */
    CHECK(driver.cuMemAllocAsync(&address, 2 * MIB, NULL));
    CHECK(driver.cuMemFree_v2(address));
    CHECK(driver.cuMemAlloc_v2(&address, 3 * MIB));
    CHECK(driver.cuMemFreeAsync(address, NULL));

    /* The block lands on the stream's device, not on the current one. */
    CHECK(driver.cuCtxCreate_v2(&other_context, 0, other_device));
    CHECK(driver.cuStreamCreate(&other_stream, 0));
    CHECK(driver.cuCtxPopCurrent_v2(NULL));
    CHECK(driver.cuMemAllocAsync(&kept, 6 * MIB, other_stream));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(kept, other_stream));
    CHECK(driver.cuStreamDestroy_v2(other_stream));
    CHECK(driver.cuCtxDestroy_v2(other_context));
}

/* The blocks land on the pool's device, and neither trimming nor destroying the pool frees one. */
void run_pool(void)
{
    CUmemPoolProps properties = pool_on(other_device);
    CUmemoryPool pool;
    CUdeviceptr address;

    CHECK(driver.cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(driver.cuMemAllocFromPoolAsync(&address, MIB, pool, NULL));
    CHECK(driver.cuMemFreeAsync(address, NULL));
    CHECK(driver.cuMemPoolCreate(&pool, &properties));
    CHECK(driver.cuMemAllocFromPoolAsync(&address, 7 * MIB, pool, NULL));
    CHECK(driver.cuMemPoolTrimTo(pool, 0));
    CHECK(driver.cuMemPoolDestroy(pool));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(address, NULL));
}

static CUmemGenericAllocationHandle create_and_map(CUdeviceptr address, size_t bytes, CUdevice device)
{
    CUmemAllocationProp properties = physical_memory_on(device);
    CUmemGenericAllocationHandle handle;

    CHECK(driver.cuMemCreate(&handle, bytes, &properties, 0));
    CHECK(driver.cuMemMap(address, bytes, 0, handle, 0));
    return handle;
}

void run_virtual(void)
{
    CUmemGenericAllocationHandle handle, retained;
    CUdeviceptr base;

    CHECK(driver.cuMemAddressReserve(&base, 64 * MIB, 0, 0, 0));

    /* One unmap ends two mappings, and with them two blocks. */
    CHECK(driver.cuMemRelease(create_and_map(base, 2 * MIB, 0)));
    CHECK(driver.cuMemRelease(create_and_map(base + 2 * MIB, 4 * MIB, other_device)));
    CHECK(driver.cuMemUnmap(base, 6 * MIB));

    /* Released, and kept alive by the second of two mappings. */
    handle = create_and_map(base, 8 * MIB, 0);
    CHECK(driver.cuMemMap(base + 8 * MIB, 8 * MIB, 0, handle, 0));
    CHECK(driver.cuMemRelease(handle));
    CHECK(driver.cuMemUnmap(base, 8 * MIB));
    CHECK_UNLESS_LEAKING(driver.cuMemUnmap(base + 8 * MIB, 8 * MIB));

    /* Unmapped, and kept alive by a second reference. */
    handle = create_and_map(base + 16 * MIB, 10 * MIB, 0);
    CHECK(driver.cuMemRetainAllocationHandle(&retained, (void *)(base + 17 * MIB)));
    CHECK(driver.cuMemUnmap(base + 16 * MIB, 10 * MIB));
    CHECK(driver.cuMemRelease(handle));
    CHECK_UNLESS_LEAKING(driver.cuMemRelease(retained));

    CHECK_UNLESS_LEAKING(driver.cuMemAddressFree(base, 64 * MIB));
}

void run_virtual_import(void)
{
    const CUmemAllocationHandleType type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties = physical_memory_on(0);
    CUmemGenericAllocationHandle original, imported;
    CUdeviceptr base;
    int descriptor;

    properties.requestedHandleTypes = type;
    CHECK(driver.cuMemCreate(&original, 2 * MIB, &properties, 0));
    CHECK(driver.cuMemExportToShareableHandle(&descriptor, original, type, 0));
    CHECK(driver.cuMemImportFromShareableHandle(&imported, (void *)(intptr_t)descriptor, type));
    CHECK(close(descriptor));
    CHECK(driver.cuMemAddressReserve(&base, 2 * MIB, 0, 0, 0));
    CHECK(driver.cuMemMap(base, 2 * MIB, 0, imported, 0));
    CHECK(driver.cuMemUnmap(base, 2 * MIB));
    CHECK(driver.cuMemAddressFree(base, 2 * MIB));
    CHECK_UNLESS_LEAKING(driver.cuMemRelease(imported));
    CHECK_UNLESS_LEAKING(driver.cuMemRelease(original));
}

void run_ipc(void)
{
    CUdeviceptr original, view, same_view;
    CUipcMemHandle handle;

    CHECK(driver.cuMemAlloc_v2(&original, 9 * MIB));
    CHECK(driver.cuIpcGetMemHandle(&handle, original));
    CHECK(driver.cuIpcOpenMemHandle_v2(&view, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    CHECK(driver.cuIpcOpenMemHandle(&same_view, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
    EXPECT(same_view == view, true);
    CHECK(driver.cuIpcCloseMemHandle(view));
    CHECK_UNLESS_LEAKING(driver.cuIpcCloseMemHandle(view));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(original));
}

void run_external(void)
{
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC source = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .size = 4 * MIB};
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC part = {.size = MIB};
    CUexternalMemory memory;
    CUdeviceptr first, second;

    CHECK(driver.cuImportExternalMemory(&memory, &source));
    CHECK(driver.cuExternalMemoryGetMappedBuffer(&first, memory, &part));
    CHECK(driver.cuExternalMemoryGetMappedBuffer(&second, memory, &part));
    CHECK(driver.cuMemFree_v2(first));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(second));
    CHECK(driver.cuDestroyExternalMemory(memory));
}

void run_pool_import(void)
{
    CUmemPoolProps properties = pool_on(0);
    CUmemPoolPtrExportData data;
    CUdeviceptr original, view;
    CUmemoryPool pool;

    properties.handleTypes = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CHECK(driver.cuMemPoolCreate(&pool, &properties));
    CHECK(driver.cuMemAllocFromPoolAsync(&original, 11 * MIB, pool, NULL));
    CHECK(driver.cuMemPoolExportPointer(&data, original));
    CHECK(driver.cuMemPoolImportPointer(&view, pool, &data));
    CHECK(driver.cuMemFreeAsync(view, NULL));
    CHECK_UNLESS_LEAKING(driver.cuMemFreeAsync(original, NULL));
    CHECK(driver.cuMemPoolDestroy(pool));
}

/* Two failures, and then a recovery. */
void run_out_of_memory(void)
{
    CUdeviceptr address;
    size_t capacity;

    CHECK(driver.cuMemGetInfo_v2(NULL, &capacity));
    EXPECT(driver.cuMemAlloc_v2(&address, capacity + 1), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(driver.cuMemAllocAsync(&address, capacity + 1, NULL), CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(driver.cuMemAlloc_v2(&address, 12 * MIB));
    CHECK_UNLESS_LEAKING(driver.cuMemFree_v2(address));
}
