/* Which CUDA device a call means, and what the program is told of its size. */
#include "apis/cuda/cuda.h"
#include "calls/devices.h"

/* The recorder whose trace describes all the devices. A forked child has another. */
static struct recorder *devices_described_in;

static bool knows_devices(const struct recorder *recorder)
{
    return __atomic_load_n(&devices_described_in, __ATOMIC_RELAXED) == recorder;
}

static void describe(uint64_t key, struct device_description *device)
{
    int ordinal = (int)key, name_size = sizeof device->name - 1;
    size_t capacity = 0;

    device->api = "cuda";
    device->ordinal = (unsigned)ordinal;
    ASK(cuDeviceGetName, &device->name[0], name_size, ordinal);
    ASK(cuDeviceTotalMem_v2, &capacity, ordinal);
    /* The second form tells the slices of a partitioned card apart. */
    device->has_uuid = ASK(cuDeviceGetUuid_v2, &device->uuid[0], ordinal) == 0 ||
                       ASK(cuDeviceGetUuid, &device->uuid[0], ordinal) == 0;
    device->capacity = capacity;
}

/* The idle devices too: they keep the report's numbers the same as the program's, and show an imbalance. */
static void describe_all(struct recorder *recorder)
{
    int count = 0;

    if (ASK(cuDeviceGetCount, &count) == 0)
        for (int ordinal = 0; ordinal < count; ordinal++)
            device_id((uint64_t)ordinal, describe);
    __atomic_store_n(&devices_described_in, recorder, __ATOMIC_RELAXED);
}

uint16_t cuda_device(int ordinal)
{
    struct recorder *recorder = recorder_get();

    if (!recorder || ordinal < 0)
        return 0;
    if (!knows_devices(recorder))
        describe_all(recorder);
    return device_id((uint64_t)ordinal, describe);
}

cuda_handle cuda_current_context(void)
{
    cuda_handle context = 0;

    return ASK(cuCtxGetCurrent, &context) == 0 ? context : 0;
}

/* With no context yet, the runtime is about to use its first device. */
uint16_t cuda_current_device(void)
{
    int ordinal = 0;

    return cuda_device(ASK(cuCtxGetDevice, &ordinal) == 0 ? ordinal : 0);
}

/* A device described before the driver has started would stay nameless. */
uint16_t cuda_expected_device(void)
{
    struct recorder *recorder = recorder_get();
    int count;

    if (!recorder || (!knows_devices(recorder) && ASK(cuDeviceGetCount, &count)))
        return 0;
    return cuda_current_device();
}

int cuda_ordinal_of(cuda_handle pointer)
{
    int ordinal = 0, attribute = CUDA_POINTER_DEVICE_ORDINAL;

    return ASK(cuPointerGetAttribute, &ordinal, attribute, pointer) == 0 ? ordinal : -1;
}

int cuda_memory_info(struct call *call, size_t *free_bytes, size_t *total_bytes)
{
    int result = FORWARD(int, call, free_bytes, total_bytes);

    if (result || !settings()->device_memory)
        return result;
    uint64_t room = inject_room(cuda_current_device());
    if (free_bytes && *free_bytes > room)
        *free_bytes = room;
    if (total_bytes)
        *total_bytes = device_capacity(*total_bytes);
    return result;
}

int cuda_total_memory(struct call *call, size_t *bytes, int ordinal)
{
    int result = FORWARD(int, call, bytes, ordinal);

    if (result == 0 && bytes)
        *bytes = device_capacity(*bytes);
    return result;
}
