/* Which CUDA device a call means, and what the program is told of its size. */
#include "apis/cuda/cuda.h"

static bool is_described_in(const struct cuda_driver *driver, const struct recorder *recorder)
{
    return __atomic_load_n(&driver->devices_described_in, __ATOMIC_ACQUIRE) == recorder;
}

bool cuda_knows_devices(const struct cuda_driver *driver)
{
    struct recorder *recorder = recorder_if_started();

    return recorder && is_described_in(driver, recorder);
}

void cuda_describe_device(uint64_t key, struct device_description *device)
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
static void describe_all(struct cuda_driver *driver, struct recorder *recorder)
{
    int count = 0;

    if (ASK_DRIVER(driver, DEVICE_COUNT, &count) == 0)
        for (int ordinal = 0; ordinal < count; ordinal++)
            device_id((uint64_t)ordinal, driver->describe);
    __atomic_store_n(&driver->has_one_device, count == 1, __ATOMIC_RELAXED);
    /* In a forked child these are the parent's. */
    for (unsigned ordinal = 0; ordinal < MOST_DEVICES; ordinal++)
        __atomic_store_n(&driver->device_ids[ordinal], 0, __ATOMIC_RELAXED);
    __atomic_store_n(&driver->devices_described_in, recorder, __ATOMIC_RELEASE);
}

static __attribute__((noinline)) uint16_t look_device_up(struct cuda_driver *driver, int ordinal)
{
    struct recorder *recorder = recorder_get();

    if (!recorder || ordinal < 0)
        return 0;
    if (!is_described_in(driver, recorder))
        describe_all(driver, recorder);
    uint16_t id = device_id((uint64_t)ordinal, driver->describe);
    if (ordinal < MOST_DEVICES)
        __atomic_store_n(&driver->device_ids[ordinal], id, __ATOMIC_RELAXED);
    return id;
}

uint16_t cuda_numbered_device(struct cuda_driver *driver, int ordinal)
{
    uint16_t id = (unsigned)ordinal < MOST_DEVICES && cuda_knows_devices(driver)
                      ? __atomic_load_n(&driver->device_ids[ordinal], __ATOMIC_RELAXED)
                      : 0;

    return id ?: look_device_up(driver, ordinal);
}

static bool would_start_driver(const struct call *call)
{
    return driver_of(call)->sole && !call->ended && !cuda_knows_devices(driver_of(call));
}

uint16_t cuda_device(const struct call *call, int ordinal)
{
    return would_start_driver(call) ? 0 : cuda_numbered_device(driver_of(call), ordinal);
}

cuda_handle cuda_current_context(void)
{
    cuda_handle context = 0;

    return ASK(cuCtxGetCurrent, &context) == 0 ? context : 0;
}

/* A driver takes its locks for a question, and threads then wait for each other. Most processes see only one
 * device, and need not ask which is meant. */
static bool has_one_device(const struct cuda_driver *driver)
{
    return cuda_knows_devices(driver) && __atomic_load_n(&driver->has_one_device, __ATOMIC_RELAXED);
}

/* With no context yet, the runtime is about to use its first device. */
uint16_t cuda_current_device(const struct call *call)
{
    struct cuda_driver *driver = driver_of(call);
    int ordinal = 0;
    bool is_told = !has_one_device(driver) && ASK_DRIVER(driver, CURRENT_DEVICE, &ordinal) == 0;

    return cuda_numbered_device(driver, is_told ? ordinal : 0);
}

/* A device described before the driver has started would stay nameless. */
uint16_t cuda_expected_device(const struct call *call)
{
    struct cuda_driver *driver = driver_of(call);
    struct recorder *recorder = recorder_get();
    int count;

    if (!recorder || (!is_described_in(driver, recorder) &&
                      (would_start_driver(call) || ASK_DRIVER(driver, DEVICE_COUNT, &count))))
        return 0;
    return cuda_current_device(call);
}

int cuda_ordinal_of(const struct call *call, cuda_handle pointer)
{
    int ordinal = 0, attribute = CUDA_POINTER_DEVICE_ORDINAL;

    if (has_one_device(driver_of(call)))
        return 0;
    return ASK_DRIVER(driver_of(call), POINTER_ATTRIBUTE, &ordinal, attribute, pointer) == 0 ? ordinal : -1;
}

int cuda_memory_info(struct call *call, size_t *free_bytes, size_t *total_bytes)
{
    int result = FORWARD(int, call, free_bytes, total_bytes);

    if (result || !settings()->device_memory)
        return result;
    uint64_t room = inject_room(cuda_current_device(call));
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
