#include "api/call.h"

#include "inject/inject.h"
#include "stack/stack.h"

enum {
    HEARTBEAT_NS = 100 * 1000 * 1000,
};

#define A_FAILURE UINT64_MAX

static __attribute__((noinline, cold)) void observe(struct call *call, struct event event)
{
    inject_observe(call, &event);
}

/* The event's address never leaves this function, so it goes from registers straight to its slot. */
static inline __attribute__((always_inline)) void record(struct call *call, struct event event)
{
    struct recorder *recorder = recorder_get();

    if (__builtin_expect(settings()->injecting, 0))
        observe(call, event);
    if (!recorder)
        return;
    if (event.operation != OPERATION_RESULT) {
        /* Programs pass OpenCL events around at every command, and only where one was made is ever told. */
        if (!call->stack && (event.kind != KIND_OPENCL_EVENT || event.operation == OPERATION_CREATE))
            call->stack = stack_capture(recorder, call->frame);
        vocabulary_require(recorder, event.kind, call->name);
        event.stack = call->stack;
        event.call = call->name;
    }
    if (call->ended) {
        event.time = call->ended;
        event.duration = duration_encode(call->ended > call->started ? call->ended - call->started : 0);
    } else {
        /* After the stack, whose cost is not the driver's. */
        event.time = call->started = clock_now();
    }
    recorder_write(recorder, &event);
}

void call_record(struct call *call, struct event *event)
{
    record(call, *event);
}

/* Another preloaded wrapper, or a loader's compatibility code, can bring one request past us twice. The inner
 * call records it. Going by the handle keeps a signal handler's own allocation apart. */
void call_created(struct call *call, struct event *event)
{
    uint64_t outcome = event->result ? A_FAILURE : event->handle;

    if (call->silent || (this_thread.created == outcome && !call->refused)) {
        inject_cancel(call);
        return;
    }
    event->operation = event->result ? OPERATION_FAILURE : OPERATION_CREATE;
    event->flags |= (call->refused ? EVENT_INJECTED : 0) | (call->forced ? EVENT_FORCED : 0);
    record(call, *event);
    this_thread.created = outcome;
    if (this_thread.forwarding == outcome)
        this_thread.forwarding = 0;
}

bool call_owns_handle(struct call *call, uint64_t handle)
{
    call->silent |=
        !handle || (this_thread.forwarding == handle && this_thread.forwarding_call == call->name);
    if (!call->silent) {
        this_thread.forwarding = handle;
        this_thread.forwarding_call = call->name;
    }
    return !call->silent;
}

void call_retained(struct call *call, enum resource_kind kind, uint64_t handle, int result)
{
    if (call->silent)
        return;
    this_thread.forwarding = 0;
    if (result == 0)
        call_record(call, &(struct event){.operation = OPERATION_RETAIN, .kind = kind, .handle = handle});
}

void call_releasing(struct call *call, enum resource_kind kind, uint64_t handle, uint64_t size,
                    unsigned flags)
{
    if (call_owns_handle(call, handle))
        record(call, (struct event){.operation = OPERATION_RELEASE,
                                    .kind = kind,
                                    .handle = handle,
                                    .size = size,
                                    .flags = flags});
}

void call_released(struct call *call, int result, unsigned flags)
{
    if (call->silent)
        return;
    this_thread.forwarding = this_thread.created = 0;
    record(call, (struct event){.operation = OPERATION_RESULT, .result = result, .flags = flags});
}

void call_heartbeat(const struct call *call)
{
    if (call->ended < this_thread.last_event_time + HEARTBEAT_NS || !recorder_if_started())
        return;
    struct recorder *recorder = recorder_get();
    if (recorder)
        recorder_write(recorder, &(struct event){.operation = OPERATION_HEARTBEAT, .time = call->ended});
}
