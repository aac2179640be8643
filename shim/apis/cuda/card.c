/* Readings of what is in use on the whole device, by the driver's own count. They are only taken on a thread
 * that has a context already, in a call of the program's, and at a bounded rate. */
#include "apis/cuda/cuda.h"

enum {
    /* This many are taken at every chance, so that a short program is read closely. */
    FIRST_READINGS = 64,
    /* Later ones are apart by this part of the time since the first, within these bounds. So a short
     * run has the same readings whatever its speed. */
    GAP_PART = 32,
    SHORTEST_GAP_NS = 250 * 1000 * 1000,
    LONGEST_GAP_NS = 1000 * 1000 * 1000,
    /* However slow the driver's answer is, routine readings take no more than this part of the time. */
    TIME_PART = 200,
    TIME_PART_AT_FAILURES = 10,
    /* So many objects of each kind are measured, and then this many more whenever their number doubles. The
     * same goes for the readings at launches and synchronisations, and for lists of processes. What is
     * learned then does not hang on a program's speed. */
    DENSE_BITS = 8,
    SPARSE_BITS = 5,
    /* After this many new highs it is worth starting NVML, which tells whose the growth is. So it is if the
     * first reading shows more than a context. */
    HIGHS_BEFORE_NVML = 32,
    /* No block explains a high that comes among launches, and readings are fewer there. */
    WEIGHT_AMONG_LAUNCHES = 4,
};

uint64_t cuda_reading_due;

/* Threads change these without a lock. A lost update only moves a reading. */
static struct {
    uint64_t count, first_time, last_cost, highest, highs, wants_nvml;
    uint64_t made[KIND_CUDA_COUNT], looks, lists;
} pace;

static uint64_t get(const uint64_t *field)
{
    return __atomic_load_n(field, __ATOMIC_RELAXED);
}

static void set(uint64_t *field, uint64_t value)
{
    __atomic_store_n(field, value, __ATOMIC_RELAXED);
}

static uint64_t least(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
}

static uint64_t most(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

/* Counts one more, and returns whether it is among the first, or among the ever fewer that follow. */
static bool is_its_turn(uint64_t *counter, unsigned dense_bits)
{
    uint64_t count = __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
    unsigned bits = 63 - (unsigned)__builtin_clzll(count);

    return bits < dense_bits || count % (1ULL << (bits - SPARSE_BITS)) == 0;
}

/* A thread can lose its processor in the middle of one reading, so the cheaper of the last two counts. */
static void plan_next(uint64_t began)
{
    uint64_t now = clock_now(), cost = now > began ? now - began : 0;
    uint64_t affordable_gap = least(cost, get(&pace.last_cost)) * TIME_PART;
    uint64_t count = __atomic_add_fetch(&pace.count, 1, __ATOMIC_RELAXED);

    set(&pace.last_cost, cost);
    if (count == 1)
        set(&pace.first_time, now);
    uint64_t gap = least((now - least(now, get(&pace.first_time))) / GAP_PART, LONGEST_GAP_NS);
    if (count >= FIRST_READINGS)
        set(&cuda_reading_due, now + most(most(gap, SHORTEST_GAP_NS), affordable_gap));
}

void cuda_write_reading(const struct call *call, struct call_name *name, struct event event)
{
    struct recorder *recorder = recorder_get();
    struct kind *kind = &call->kinds[event.kind];

    if (!recorder)
        return;
    vocabulary_require(recorder, kind, name ?: call->name);
    event.kind = (uint8_t)__atomic_load_n(&kind->known.id, __ATOMIC_RELAXED);
    event.call = name ? __atomic_load_n(&name->known.id, __ATOMIC_RELAXED) : 0;
    event.time = call->ended ?: clock_now();
    recorder_write(recorder, &event);
}

/* With no current context the driver refuses both questions, and makes none. */
static struct cuda_reading ask_driver(const struct call *call)
{
    struct cuda_driver *driver = driver_of(call);
    struct cuda_reading reading = {0};
    size_t free_bytes = 0, total_bytes = 0;

    if (ASK_DRIVER(driver, MEMORY_INFO, &free_bytes, &total_bytes) ||
        ASK_DRIVER(driver, CURRENT_DEVICE, &reading.ordinal))
        return (struct cuda_reading){0};
    reading.device = cuda_numbered_device(driver, reading.ordinal);
    reading.free = free_bytes;
    reading.used = total_bytes - least(free_bytes, total_bytes);
    return reading;
}

/* The real card says nothing about the smaller one that GPUTRACE_DEVICE_MEMORY shows the program. */
static bool is_worth_telling(struct cuda_reading reading)
{
    return reading.device && !settings()->device_memory;
}

/* A thread's launches are recorded at powers of two. Returns how many it has made since. */
static int32_t count_unrecorded_launches(void)
{
    uint64_t count = this_thread.launches;

    return count ? (int32_t)least(count - (1ULL << (63 - __builtin_clzll(count))), INT32_MAX) : 0;
}

/* `event` names the object that was made since `before`, if there is one. */
static void write_use(const struct call *call, struct event event, struct cuda_reading before,
                      struct cuda_reading reading)
{
    event.operation = OPERATION_CARD_USE;
    event.heap = reading.device;
    event.size = reading.used;
    event.result = count_unrecorded_launches();
    event.other = before.device && before.device == reading.device ? before.used + 1 : 0;
    if (is_worth_telling(reading))
        cuda_write_reading(call, NULL, event);
}

/* Asks about the device and the pools, if questions are not paused, and writes the answers. */
static struct cuda_reading take(const struct call *call, struct event event, struct cuda_reading before)
{
    if (!cuda_begin_asking())
        return (struct cuda_reading){0};
    struct cuda_reading reading = ask_driver(call);
    cuda_read_pools(call, reading);
    cuda_end_asking();
    write_use(call, event, before, reading);
    return reading;
}

/* NVML knows only NVIDIA's devices. */
static bool can_list_tenants(const struct call *call, struct cuda_reading reading)
{
    return is_worth_telling(reading) && driver_of(call) == &nvidia_driver;
}

/* Ends a routine reading that began at the time `began`. */
static void finish_routine(const struct call *call, struct cuda_reading reading, uint64_t began)
{
    plan_next(began);
    if (!can_list_tenants(call, reading))
        return;
    if (reading.used > get(&pace.highest)) {
        uint64_t weight = this_thread.launches > 1 ? WEIGHT_AMONG_LAUNCHES : 1;
        uint64_t highs = __atomic_add_fetch(&pace.highs, weight, __ATOMIC_RELAXED);
        set(&pace.highest, reading.used);
        if (highs >= HIGHS_BEFORE_NVML || (highs == weight && reading.used > LARGEST_CONTEXT))
            set(&pace.wants_nvml, true);
    }
    if (get(&pace.wants_nvml))
        cuda_start_nvml(false);
    if (cuda_has_nvml())
        cuda_list_tenants(call, reading, is_its_turn(&pace.lists, SPARSE_BITS) ? 0 : TIME_PART);
}

void cuda_read_card(const struct call *call)
{
    uint64_t began = clock_now();

    finish_routine(call, take(call, (struct event){0}, (struct cuda_reading){0}), began);
}

void cuda_read_card_in_turn(const struct call *call)
{
    if (is_its_turn(&pace.looks, SPARSE_BITS))
        cuda_read_card(call);
    else
        cuda_read_card_if_due(call);
}

struct cuda_reading cuda_read_full_card(const struct call *call)
{
    struct cuda_reading reading = take(call, (struct event){0}, (struct cuda_reading){0});

    /* The device's use can be asked for during a capture, unlike a pool's size. */
    if (!reading.device) {
        reading = ask_driver(call);
        write_use(call, (struct event){0}, (struct cuda_reading){0}, reading);
    }
    if (can_list_tenants(call, reading)) {
        cuda_start_nvml(true);
        cuda_list_tenants(call, reading, TIME_PART_AT_FAILURES);
    }
    return reading;
}

struct cuda_reading cuda_read_before(const struct call *call, enum cuda_kind kind)
{
    struct cuda_reading reading = {0};

    /* Programs make events by the million, and each costs next to nothing. */
    if (kind == KIND_CUDA_EVENT || !recorder_if_started())
        return reading;
    if (driver_of(call)->sole && !cuda_knows_devices(driver_of(call)))
        return reading;
    bool is_wanted = is_its_turn(&pace.made[kind], DENSE_BITS) || clock_now() >= get(&cuda_reading_due);
    if (is_wanted && cuda_begin_asking()) {
        reading = ask_driver(call);
        cuda_end_asking();
    }
    return reading;
}

void cuda_read_after(const struct call *call, struct cuda_reading before, enum cuda_kind kind,
                     cuda_handle handle)
{
    /* A thread that had no context could not be asked before, and its new one may not be current yet. */
    if (kind == KIND_CUDA_CONTEXT)
        set(&cuda_reading_due, 0);
    else if (!before.device)
        return;
    uint64_t began = clock_now();
    struct cuda_reading reading = take(call, (struct event){.kind = kind, .handle = handle}, before);

    if (kind != KIND_CUDA_CONTEXT && call->ended >= get(&cuda_reading_due))
        finish_routine(call, reading, began);
}
