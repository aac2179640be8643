#include "pools/pool.h"

#include <stdio.h>

#include "apis/hip/hip.h"
#include "loaded/segments.h"
#include "record/definitions.h"
#include "record/side_stack.h"

enum {
    KIND_BLOCK = 1,
    NOTICE_BYTES = 256,
};

struct definition {
    struct recorder *recorder;
    const char *name;
    uint16_t device;
    uint32_t heap;
};

static void define(void *argument)
{
    struct definition *definition = argument;

    definition->heap = define_heap(definition->recorder, definition->name, definition->device);
}

/* A framework's build for ROCm calls its devices CUDA's. If both APIs are running, its library tells. */
static uint16_t device_of_pool(void *const *frame, int ordinal)
{
    struct running_object caller;

    if (hip_is_running() &&
        (!cuda_knows_devices(&nvidia_driver) || (object_running((uintptr_t)frame[1], &caller) &&
                                                 library_is_named(caller.object.name, "libc10_hip"))))
        return ordinal < 0 ? 0 : device_id((uint64_t)ordinal, hip_describe_device);
    return cuda_numbered_device(&nvidia_driver, ordinal);
}

/* Returns the id of the pool's heap on the device, or 0 if the trace has no room for another. */
static uint16_t heap_on(struct pool *pool, struct recorder *recorder, void *const *frame, int device)
{
    int ordinal = device >= 0 && device < POOL_DEVICES ? device : DEVICE_OF_SLAB;
    struct trace_id *known = &pool->heaps[ordinal + 1];

    if (__builtin_expect(__atomic_load_n(&known->recorder, __ATOMIC_ACQUIRE) == recorder, 1))
        return __atomic_load_n(&known->id, __ATOMIC_RELAXED);
    struct definition definition = {recorder, pool->name, device_of_pool(frame, ordinal), 0};
    run_on_side_stack(define, &definition);
    uint16_t heap = definition.heap <= UINT16_MAX ? (uint16_t)definition.heap : 0;
    if (!heap)
        pool_step_back(pool, "the program names too many pools of its own");
    __atomic_store_n(&known->id, heap, __ATOMIC_RELAXED);
    __atomic_store_n(&known->recorder, recorder, __ATOMIC_RELEASE);
    return heap;
}

static void record(struct pool *pool, void *const *frame, int device, struct event *event)
{
    int error = errno;
    struct recorder *recorder = recorder_get();
    struct call call = {.name = &pool->call, .kinds = pool->kinds, .frame = frame};

    /* Where in its work a worker frees a block tells a user nothing, and would cost as much as the rest. */
    if (recorder && event->operation == OPERATION_RELEASE)
        call.stack = this_thread.working_for;
    event->kind = KIND_BLOCK;
    event->heap = recorder ? heap_on(pool, recorder, frame, device) : 0;
    if (event->heap)
        call_record(&call, event);
    errno = error;
}

void pool_allocated(struct pool *pool, void *const *frame, int device, uint64_t address, uint64_t bytes)
{
    this_thread.launches = 0;
    record(pool, frame, device,
           &(struct event){.operation = OPERATION_CREATE, .handle = address, .size = bytes});
}

void pool_freed(struct pool *pool, void *const *frame, int device, uint64_t address)
{
    record(pool, frame, device,
           &(struct event){.operation = OPERATION_RELEASE, .handle = address, .flags = EVENT_COMPLETE});
}

void pool_failed(struct pool *pool, void *const *frame, int device, uint64_t bytes)
{
    record(
        pool, frame, device,
        &(struct event){
            .operation = OPERATION_FAILURE, .size = bytes, .result = ENOMEM, .flags = EVENT_OUT_OF_MEMORY});
}

void pool_stepped(struct call_name *call, void *const *frame)
{
    static struct kind no_kinds[1];
    int error = errno;

    call_record(&(struct call){.name = call, .kinds = no_kinds, .frame = frame},
                &(struct event){.operation = OPERATION_STEP});
    errno = error;
}

void pool_works_for(uint32_t tid)
{
    struct recorder *recorder = recorder_get();

    if (!recorder || this_thread.waiter == tid)
        return;
    this_thread.waiter = tid;
    recorder_write(recorder,
                   &(struct event){.operation = OPERATION_HEARTBEAT, .handle = tid, .time = clock_now()});
}

void pool_step_back(struct pool *pool, const char *reason)
{
    int error = errno;
    char text[NOTICE_BYTES];
    bool has_recorded = false;

    if (__atomic_exchange_n(&pool->has_stepped_back, true, __ATOMIC_RELAXED))
        return;
    for (size_t i = 0; i <= POOL_DEVICES; i++)
        has_recorded |= __atomic_load_n(&pool->heaps[i].recorder, __ATOMIC_RELAXED) == recorder_if_started();
    snprintf(text, sizeof text, "the blocks inside %s's pool are not followed, because %s", pool->name,
             reason);
    recorder_notice(has_recorded, text);
    errno = error;
}
