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
    snprintf(name, length, "Simulated GPU %d", physical_index[device]);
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

static int attribute_value(CUdevice_attribute attribute, CUdevice device)
{
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return 8;
    case CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT:
        return 512;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE:
        return 32;
    case CU_DEVICE_ATTRIBUTE_PCI_BUS_ID:
        return physical_index[device] + 1;
    case CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY:
    case CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING:
    case CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY:
    case CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS:
    case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED:
    case CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED:
        return 1;
    default:
        return 0;
    }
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
