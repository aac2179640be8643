/* Which processes use a device, as NVML tells. It is the library behind nvidia-smi, and may be missing. */
#include <dlfcn.h>
#include <string.h>

#include "apis/cuda/cuda.h"
#include "record/definitions.h"
#include "record/side_stack.h"

enum {
    MOST_TENANTS = 64,
    NAME_ROOM = 128,
    LONGEST_START_NS = 2000 * 1000 * 1000,
    /* A library's constructor can call CUDA under dlopen, and the loader is then busy until we return. */
    LOADER_WAIT_NS = 10 * 1000 * 1000,
    LOADER_WAIT_AT_FAILURE_NS = 200 * 1000 * 1000,
    MOST_ROUTINE_TRIES = 8,
};

#define NVML_NOT_AVAILABLE UINT64_MAX

/* NVML's nvmlProcessInfo_t, from its second version on. */
struct tenant {
    unsigned pid;
    uint64_t bytes;
    unsigned unread[2];
};

struct tenants {
    struct tenant all[MOST_TENANTS];
    unsigned count;
};

enum nvml_state {
    NVML_UNTRIED,
    NVML_THREAD_STARTING,
    NVML_AWAITING_LOADER,
    NVML_PUT_OFF, /* the loader was busy, and our thread has yet to end */
    NVML_LOADING,
    NVML_READY,
    NVML_MISSING,
};

static enum nvml_state state;
static uint64_t last_listed, last_cost, usual_cost;

static enum nvml_state state_now(void)
{
    return __atomic_load_n(&state, __ATOMIC_ACQUIRE);
}

static bool change_state(enum nvml_state from, enum nvml_state to)
{
    return __atomic_compare_exchange_n(&state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
}

/* The library stays loaded and started, so nothing that the program does with it can pull it from under us.
 */
static void *load_nvml(void *unused)
{
    static struct helper start = {.symbol = "nvmlInit_v2"};
    int (*function)(void) = NULL;

    change_state(NVML_THREAD_STARTING, NVML_AWAITING_LOADER);
    /* This loads nothing, and returns as soon as the loader's lock is free. */
    (void)dlopen(NULL, RTLD_LAZY);
    /* With nobody waiting, the loading could run beside the program's fork or exit. */
    if (!change_state(NVML_AWAITING_LOADER, NVML_LOADING)) {
        change_state(NVML_PUT_OFF, NVML_UNTRIED);
        return unused;
    }
    if (dlopen("libnvidia-ml.so.1", RTLD_LAZY | RTLD_LOCAL)) {
        __atomic_add_fetch(&helper_generation, 1, __ATOMIC_RELAXED);
        function = helper_address(&start);
    }
    change_state(NVML_LOADING, function && function() == 0 ? NVML_READY : NVML_MISSING);
    return unused;
}

/* Returns whether the state went on from `stage` within `limit` nanoseconds. */
static bool await_end_of(enum nvml_state stage, uint64_t limit)
{
    uint64_t deadline = clock_now() + limit;

    while (state_now() == stage && clock_now() < deadline)
        pause_briefly();
    return state_now() != stage;
}

/* A wrapped call must not enter the loader, whose lock may be held by a thread that waits for that call. So a
 * thread of our own does, and is not waited for beyond a limit. It inherits the side stack's blocked signals.
 */
static void load_on_new_thread(void *patience)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, load_nvml, NULL)) {
        change_state(NVML_THREAD_STARTING, NVML_MISSING);
        return;
    }
    pthread_detach(thread);
    if (!await_end_of(NVML_THREAD_STARTING, LONGEST_START_NS) &&
        change_state(NVML_THREAD_STARTING, NVML_PUT_OFF))
        return;
    if (!await_end_of(NVML_AWAITING_LOADER, *(uint64_t *)patience) &&
        change_state(NVML_AWAITING_LOADER, NVML_PUT_OFF))
        return;
    await_end_of(NVML_LOADING, LONGEST_START_NS);
}

void cuda_start_nvml(bool at_failure)
{
    static unsigned routine_tries;
    uint64_t patience = at_failure ? LOADER_WAIT_AT_FAILURE_NS : LOADER_WAIT_NS;

    if (state_now() != NVML_UNTRIED)
        return;
    if (!at_failure && __atomic_fetch_add(&routine_tries, 1, __ATOMIC_RELAXED) >= MOST_ROUTINE_TRIES)
        return;
    if (change_state(NVML_UNTRIED, NVML_THREAD_STARTING))
        run_on_side_stack(load_on_new_thread, &patience);
}

bool cuda_has_nvml(void)
{
    return state_now() == NVML_READY;
}

/* Returns whether NVML knows the device. A slice of a partitioned card has another prefix. */
static bool find_device(int ordinal, void **device)
{
    unsigned char uuid[DEVICE_UUID_SIZE];
    char name[NAME_ROOM] = "GPU-", *end = name + 4;

    if (ASK(cuDeviceGetUuid_v2, &uuid[0], ordinal) && ASK(cuDeviceGetUuid, &uuid[0], ordinal))
        return false;
    for (unsigned i = 0; i < DEVICE_UUID_SIZE; i++) {
        if (i == 4 || i == 6 || i == 8 || i == 10)
            *end++ = '-';
        *end++ = "0123456789abcdef"[uuid[i] >> 4];
        *end++ = "0123456789abcdef"[uuid[i] & 0xf];
    }
    if (ASK(nvmlDeviceGetHandleByUUID, &name[0], device) == 0)
        return true;
    memcpy(name, "MIG-", sizeof "MIG-" - 1);
    return ASK(nvmlDeviceGetHandleByUUID, &name[0], device) == 0;
}

static bool has_tenant(const struct tenants *tenants, unsigned pid)
{
    for (unsigned i = 0; i < tenants->count; i++)
        if (tenants->all[i].pid == pid)
            return true;
    return false;
}

/* A process that both computes and draws is on both lists, with the same bytes. */
static void find_tenants(void *device, struct tenants *tenants)
{
    unsigned count = MOST_TENANTS;
    int result = ASK(nvmlDeviceGetComputeRunningProcesses_v3, device, &count, &tenants->all[0]);

    if (result == -1)
        result = ASK(nvmlDeviceGetComputeRunningProcesses_v2, device, &count, &tenants->all[0]);
    if (result)
        return;
    tenants->count = count < MOST_TENANTS ? count : MOST_TENANTS;
    struct tenant *drawing = &tenants->all[tenants->count];
    unsigned room = count = MOST_TENANTS - tenants->count;
    if (ASK(nvmlDeviceGetGraphicsRunningProcesses_v3, device, &count, drawing) || count > room)
        return;
    for (unsigned i = 0; i < count; i++)
        if (!has_tenant(tenants, drawing[i].pid))
            tenants->all[tenants->count++] = drawing[i];
}

struct naming {
    char name[NAME_ROOM];
    uint32_t id;
};

static void define_name(void *argument)
{
    struct naming *naming = argument;

    naming->id = define_text(recorder_get(), naming->name);
}

static uint32_t name_of(unsigned pid)
{
    struct naming naming = {0};
    unsigned room = NAME_ROOM - 1;

    if (ASK(nvmlSystemGetProcessName, pid, &naming.name[0], room) == 0)
        run_on_side_stack(define_name, &naming);
    return naming.id;
}

static void record_tenants(const struct call *call, uint16_t heap, void *device)
{
    struct tenants tenants;

    tenants.count = 0;
    find_tenants(device, &tenants);
    for (unsigned i = 0; i < tenants.count; i++) {
        const struct tenant *tenant = &tenants.all[i];
        cuda_write_reading(call, NULL,
                           (struct event){.operation = OPERATION_TENANT,
                                          .heap = heap,
                                          .handle = tenant->pid,
                                          .size = tenant->bytes == NVML_NOT_AVAILABLE ? 0 : tenant->bytes,
                                          .other = name_of(tenant->pid),
                                          .flags = i + 1 == tenants.count ? EVENT_COMPLETE : 0});
    }
}

void cuda_list_tenants(const struct call *call, struct cuda_reading reading, unsigned time_part)
{
    uint64_t began = clock_now();
    void *device = NULL;

    if (!cuda_has_nvml() || began < __atomic_load_n(&last_listed, __ATOMIC_RELAXED) +
                                        __atomic_load_n(&usual_cost, __ATOMIC_RELAXED) * time_part)
        return;
    if (find_device(reading.ordinal, &device))
        record_tenants(call, reading.device, device);
    uint64_t now = clock_now(), cost = now > began ? now - began : 0;
    uint64_t cost_before = __atomic_exchange_n(&last_cost, cost, __ATOMIC_RELAXED);
    __atomic_store_n(&usual_cost, cost < cost_before ? cost : cost_before, __ATOMIC_RELAXED);
    __atomic_store_n(&last_listed, now, __ATOMIC_RELAXED);
}
