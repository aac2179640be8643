#include "calls/call.h"

#include "stack/stack.h"

enum {
    HEARTBEAT_NS = 100 * 1000 * 1000,
};

#define A_FAILURE UINT64_MAX

static inline void stamp(struct call *call, struct event *event)
{
    if (call->ended) {
        event->time = call->ended;
        event->duration = duration_encode(call->ended > call->started ? call->ended - call->started : 0);
    } else {
        event->time = call->started = clock_now();
    }
}

/* Returns the recorder, or NULL if `event` cannot be recorded. */
static inline struct recorder *announce(struct call *call, const struct event *event)
{
    struct recorder *recorder = recorder_get();

    if (__builtin_expect(settings()->injecting, 0))
        inject_observe(&call->admission, event, &call->kinds[event->kind]);
    return recorder;
}

static inline __attribute__((always_inline)) void record(struct call *call, struct event *event)
{
    struct recorder *recorder = announce(call, event);
    uint8_t index = event->kind;
    struct kind *kind = &call->kinds[index];

    if (__builtin_expect(!recorder, 0))
        return;
    ring_prepare(&recorder->ring);
    if (__builtin_expect(
            !call->stack && (!kind->has_stack_only_at_creation || event->operation == OPERATION_CREATE), 1))
        call->stack = stack_capture(recorder, call->frame);
    vocabulary_require(recorder, kind, call->name);
    event->stack = call->stack;
    event->kind = (uint8_t)__atomic_load_n(&kind->known.id, __ATOMIC_RELAXED);
    event->call = __atomic_load_n(&call->name->known.id, __ATOMIC_RELAXED);
    /* After the stack, whose cost is not the driver's. */
    stamp(call, event);
    recorder_write(recorder, event);
    /* Callers know a kind by its index, and not by its id in the trace. */
    event->kind = index;
    /* Whether the thread went on after a failure is told from the time of its last call. */
    if (__builtin_expect(event->operation == OPERATION_FAILURE, 0))
        clock_await_tick();
}

void call_record(struct call *call, struct event *event)
{
    record(call, event);
}

/* Another preloaded wrapper, or a loader's compatibility code, can bring one request past us twice. The inner
 * call records it. Going by the handle keeps a signal handler's own allocation apart. */
void call_created(struct call *call, struct event *event)
{
    uint64_t outcome = event->result ? A_FAILURE : event->handle;

    if (call->silent || (this_thread.created == outcome && !call->admission.refused)) {
        inject_cancel(&call->admission);
        return;
    }
    if (event->size)
        this_thread.launches = 0;
    event->operation = event->result ? OPERATION_FAILURE : OPERATION_CREATE;
    event->flags |=
        (call->admission.refused ? EVENT_INJECTED : 0) | (call->admission.forced ? EVENT_FORCED : 0);
    record(call, event);
    this_thread.created = outcome;
    if (this_thread.forwarding == outcome)
        this_thread.forwarding = 0;
}

/* Returns false if this is a wrapper's repeat of the call that the thread is in, which must not count twice.
 */
static bool claim(struct call *call, enum operation operation, unsigned kind, uint64_t handle)
{
    uint16_t action = (uint16_t)(operation << 8 | kind);

    if (!handle || (this_thread.forwarding == handle && this_thread.forwarding_call == action))
        call->silent = true;
    if (call->silent)
        return false;
    this_thread.forwarding = handle;
    this_thread.forwarding_call = action;
    return true;
}

void call_retaining(struct call *call, unsigned kind, uint64_t handle)
{
    claim(call, OPERATION_RETAIN, kind, handle);
}

void call_retained(struct call *call, unsigned kind, uint64_t handle, int result)
{
    if (call->silent)
        return;
    this_thread.forwarding = 0;
    if (result == 0)
        call_record(call, &(struct event){.operation = OPERATION_RETAIN, .kind = kind, .handle = handle});
}

static inline __attribute__((always_inline)) void begin_release(struct call *call, unsigned kind,
                                                                uint64_t handle, uint64_t size)
{
    if (claim(call, OPERATION_RELEASE, kind, handle))
        record(call,
               &(struct event){.operation = OPERATION_RELEASE, .kind = kind, .handle = handle, .size = size});
}

static inline __attribute__((always_inline)) void end_release(struct call *call, int result, unsigned flags)
{
    if (call->silent)
        return;
    this_thread.forwarding = this_thread.created = 0;
    struct event event = {.operation = OPERATION_RESULT, .result = result, .flags = flags};
    struct recorder *recorder = announce(call, &event);
    if (recorder) {
        stamp(call, &event);
        recorder_write(recorder, &event);
    }
}

void call_releasing(struct call *call, unsigned kind, uint64_t handle, uint64_t size)
{
    begin_release(call, kind, handle, size);
}

void call_released(struct call *call, int result, unsigned flags)
{
    end_release(call, result, flags);
}

int call_release(struct call *call, unsigned kind, uint64_t handle, int shut_down)
{
    begin_release(call, kind, handle, 0);
    int result = FORWARD(int, call, handle);

    end_release(call, result, result && result == shut_down ? EVENT_SHUT_DOWN : 0);
    return result;
}

/* Only powers of two are written, so a program that launches without allocating costs next to nothing. */
void call_launched(const struct call *call)
{
    uint64_t count = ++this_thread.launches;
    struct recorder *recorder = (count & (count - 1)) == 0 && recorder_if_started() ? recorder_get() : NULL;

    if (recorder)
        recorder_write(recorder, &(struct event){.operation = OPERATION_LAUNCHES,
                                                 .size = count,
                                                 .time = call->ended ?: clock_now()});
}

void call_heartbeat(const struct call *call)
{
    if (call->ended < this_thread.last_event_time + HEARTBEAT_NS || !recorder_if_started())
        return;
    struct recorder *recorder = recorder_get();
    if (recorder)
        recorder_write(recorder, &(struct event){.operation = OPERATION_HEARTBEAT, .time = call->ended});
}
