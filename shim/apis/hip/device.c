/* HIP's devices, their resets, and the last error, which any question of ours can change. */
#include "apis/hip/hip.h"

#define ASK_RUNTIME(runtime, helper, ...) ASK_HELPER(&(runtime)->driver, &(runtime)->helper, __VA_ARGS__)

/* As the thread last set it. It serves where the runtime must not be asked. */
static __thread int chosen_ordinal;

/* The runtime gives a card's serial number as sixteen hexadecimal digits. Every card that has none gets the
 * same "XX" or zeros, and those must not make two cards one. */
static bool is_unique(const struct device_description *device)
{
    for (size_t i = 0; i < sizeof device->uuid; i++)
        if (device->uuid[i] && device->uuid[i] != '0' && device->uuid[i] != 'X')
            return true;
    return false;
}

void hip_describe_device(uint64_t key, struct device_description *device)
{
    struct hip_runtime *runtime = hip_latest_runtime();
    int ordinal = (int)key, name_size = sizeof device->name - 1;
    size_t capacity = 0;

    device->api = "hip";
    device->ordinal = (unsigned)ordinal;
    if (!runtime)
        return;
    ASK_RUNTIME(runtime, get_name, &device->name[0], name_size, ordinal);
    ASK_RUNTIME(runtime, get_capacity, &capacity, ordinal);
    device->has_uuid = ASK_RUNTIME(runtime, get_uuid, &device->uuid[0], ordinal) == 0 && is_unique(device);
    device->capacity = capacity;
}

void hip_clear_error(struct cuda_driver *driver)
{
    int (*get_last_error)(void) = question_address(driver, &runtime_of(driver)->get_last_error);

    if (get_last_error)
        get_last_error();
}

/* A request that the runtime must refuse sets its last error as a real failure does. */
static void run_out_of_memory(struct cuda_driver *driver)
{
    int (*allocate)(cuda_handle *, size_t) = question_address(driver, &runtime_of(driver)->allocate);
    cuda_handle unused;

    if (allocate)
        allocate(&unused, (size_t)1 << 60);
}

/* Up to HIP 6 a question that succeeds clears the program's error. Only running out of memory is worth
 * questions, and that error can be put back, except that hipMalloc would spoil a capture. */
void hip_describe_failure(struct call *call, struct event *event)
{
    struct cuda_driver *driver = driver_of(call);

    if (event->result == CUDA_OUT_OF_MEMORY && cuda_begin_asking()) {
        cuda_describe_failure(call, event);
        run_out_of_memory(driver);
        cuda_end_asking();
    } else if (!event->heap && cuda_knows_devices(driver)) {
        event->heap = cuda_numbered_device(driver, chosen_ordinal);
    }
}

/* HIP's own contexts are only names for its devices. Ours lasts from a device's first use to its reset. */
static cuda_handle context_of(const struct hip_runtime *runtime, uint16_t device)
{
    return (uintptr_t)&runtime->context_started_in[device];
}

cuda_handle hip_context_on(struct call *call, uint16_t device)
{
    struct hip_runtime *runtime = runtime_of(driver_of(call));
    struct recorder **started_in = &runtime->context_started_in[device], *recorder = recorder_if_started();

    if (!device)
        return 0;
    if (__builtin_expect(__atomic_load_n(started_in, __ATOMIC_RELAXED) != recorder, 0) &&
        __atomic_exchange_n(started_in, recorder, __ATOMIC_RELAXED) != recorder) {
        /* The block that the call has made must keep its reservation until it is recorded itself. */
        struct call start = *call;
        start.admission = (struct admission){0};
        call_record(&start, &(struct event){.operation = OPERATION_CREATE,
                                            .kind = KIND_CUDA_CONTEXT,
                                            .handle = context_of(runtime, device),
                                            .heap = device});
    }
    return context_of(runtime, device);
}

int hip_set_device(struct call *call, int ordinal)
{
    int result = FORWARD_UNTIMED(call, ordinal);

    if (result == 0)
        chosen_ordinal = ordinal;
    return result;
}

/* What was made in `scope`, a context or a pool, is gone. */
static void record_end(struct call *call, cuda_handle scope)
{
    call_record(call, &(struct event){.operation = OPERATION_RELEASE,
                                      .kind = KIND_CUDA_CONTEXT,
                                      .handle = scope,
                                      .flags = EVENT_COMPLETE});
}

/* The device's pools go too, its default one among them, and a question about one would then read freed
 * memory. */
int hip_reset_device(struct call *call, cuda_nothing nothing)
{
    struct hip_runtime *runtime = runtime_of(driver_of(call));

    cuda_pause_asking();
    int result = FORWARD(int, call, nothing);
    uint16_t device = result == 0 && cuda_knows_devices(&runtime->driver) ? cuda_current_device(call) : 0;
    if (device) {
        cuda_end_pools_on(call, device, record_end);
        cuda_abandon_captures(context_of(runtime, device));
        if (__atomic_exchange_n(&runtime->context_started_in[device], NULL, __ATOMIC_RELAXED))
            record_end(call, context_of(runtime, device));
    }
    cuda_resume_asking();
    return result;
}

int hip_get_early_properties(struct call *call, struct hip_early_properties *properties, int ordinal)
{
    int result = FORWARD_UNTIMED(call, properties, ordinal);

    if (result == 0 && properties)
        properties->capacity = device_capacity(properties->capacity);
    return result;
}

int hip_get_properties(struct call *call, struct hip_properties *properties, int ordinal)
{
    int result = FORWARD_UNTIMED(call, properties, ordinal);

    if (result == 0 && properties)
        properties->capacity = device_capacity(properties->capacity);
    return result;
}
