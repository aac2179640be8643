/* device.c: initialisation, and the devices that the environment describes. */
#include "sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int visible_count;
static int physical_index[MOST_DEVICES];
static size_t capacity;

int device_count(void)
{
    return visible_count;
}

size_t device_capacity(void)
{
    return capacity;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < visible_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static unsigned long long setting(const char *name, unsigned long long fallback)
{
    const char *text = getenv(name);
    char *end;

    if (!text || !*text)
        return fallback;
    unsigned long long value = strtoull(text, &end, 10);
    if (*end) {
        fprintf(stderr, "simulated driver: %s must be a plain number, not \"%s\"\n", name, text);
        abort(); /* Carrying on with the default would let a test check something it did not mean to. */
    }
    return value;
}

/* As in the real driver, the list ends at the first entry that names no device. */
static void choose_visible_devices(const char *list, int installed)
{
    while (visible_count < installed) {
        char *end;
        long index = strtol(list, &end, 10);

        if (end == list || index < 0 || index >= installed)
            return;
        physical_index[visible_count++] = index;
        if (*end != ',')
            return;
        list = end + 1;
    }
}

static void discover_devices(void)
{
    unsigned long long wanted = setting("SIM_CUDA_DEVICES", 2);
    int installed = wanted < MOST_DEVICES ? wanted : MOST_DEVICES;
    const char *list = getenv("CUDA_VISIBLE_DEVICES");

    capacity = setting("SIM_CUDA_MEMORY", 8ull << 30);
    if (list) {
        choose_visible_devices(list, installed);
        return;
    }
    for (; visible_count < installed; visible_count++)
        physical_index[visible_count] = visible_count;
}

EXPORT CUresult cuInit(unsigned flags)
{
    ENTER_IN_ANY_STATE();
    if (flags)
        return CUDA_ERROR_INVALID_VALUE;
    if (readiness != CUDA_ERROR_NOT_INITIALIZED)
        return readiness;
    discover_devices();
    if (!visible_count)
        return CUDA_ERROR_NO_DEVICE;
    driver_start();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDriverGetVersion(int *version)
{
    ENTER_IN_ANY_STATE();
    return ANSWER(version, DRIVER_VERSION);
}

EXPORT CUresult cuDeviceGetCount(int *count)
{
    ENTER();
    return ANSWER(count, visible_count);
}

EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER();
    TRY(device_check(ordinal));
    return ANSWER(device, ordinal);
}

EXPORT CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    return ANSWER(bytes, capacity);
}

EXPORT CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    if (!name || length <= 0)
        return CUDA_ERROR_INVALID_VALUE;
    snprintf(name, length, "Simulated GPU %d", setting("SIM_CUDA_ONE_NAME", 0) ? 0 : physical_index[device]);
    return CUDA_SUCCESS;
}

static CUresult get_uuid(CUuuid *uuid, CUdevice device)
{
    CUuuid value = {"simulated-gpu--"};

    TRY(device_check(device));
    value.bytes[15] = physical_index[device];
    return ANSWER(uuid, value);
}

ENTRY(cuDeviceGetUuid, (CUuuid * uuid, CUdevice device), get_uuid(uuid, device))
ENTRY(cuDeviceGetUuid_v2, (CUuuid * uuid, CUdevice device), get_uuid(uuid, device))

/* Frameworks divide by these figures, which are about those of an A100. Every other attribute is 0. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 8,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 108,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = 1024,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = 64,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = 65535,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = 48 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN] = 163 << 10,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR] = 164 << 10,
    [CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY] = 64 << 10,
    [CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE] = 40 << 20,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT32_MAX,
    [CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT] = 512,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1410000,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 1215000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_MULTICAST_SUPPORTED] = 1,
};

static int attribute_value(CUdevice_attribute attribute, CUdevice device)
{
    if (attribute == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)
        return physical_index[device] + 1;
    return attribute < CU_DEVICE_ATTRIBUTE_MAX ? attributes[attribute] : 0;
}

EXPORT CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    return ANSWER(value, attribute_value(attribute, device));
}

EXPORT CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    ENTER();
    TRY(device_check(device));
    TRY(ANSWER(major, attribute_value(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device)));
    return ANSWER(minor, attribute_value(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device));
}

EXPORT CUresult cuMemGetInfo_v2(size_t *available, size_t *total)
{
    CUcontext context;

    ENTER();
    TRY(context_current(&context));
    if (available)
        *available = capacity - ledger_device_usage(context->device);
    if (total)
        *total = capacity;
    return CUDA_SUCCESS;
}
