#include "calls/call.h"

#include "record/write.h"
#include "stack/stack.h"

enum {
    HEARTBEAT_NS = 100 * 1000 * 1000,
};

#define A_FAILURE UINT64_MAX

#define STEADY_INLINE static inline __attribute__((always_inline))

/* Returns the time of the call's next event, which is its end once the real function has returned. */
STEADY_INLINE uint64_t time_of(struct call *call)
{
    return call->ended ?: (call->started = clock_now());
}

STEADY_INLINE uint32_t duration_of(const struct call *call)
{
    return duration_encode(__builtin_expect(call->ended >= call->started, 1) ? call->ended - call->started
                                                                             : 0);
}

static void show_injector(struct call *call, const struct event *event)
{
    inject_observe(&call->admission, event, &call->kinds[event->kind]);
}

/* Puts the call's name and `kind` into the trace, gives the call its stack, and returns the event's time. */
STEADY_INLINE uint64_t prepare(struct recorder *recorder, struct call *call, struct kind *kind,
                               enum operation operation)
{
    ring_prepare(&recorder->ring);
    vocabulary_require(recorder, kind, call->name);
    /* A reading of the clock is slow to arrive, and the search can go on meanwhile. */
    uint64_t time = time_of(call);
    if (__builtin_expect(call->stack || (kind->has_stack_only_at_creation && operation != OPERATION_CREATE),
                         0))
        return time;
    struct stack_guess guess = stack_search(recorder, call->frame);
    call->stack = guess.id;
    if (__builtin_expect(guess.id != 0, 1))
        return time;
    call->stack = stack_complete(recorder, call->frame, guess);
    /* The time that this took must not count as the driver's. */
    return time_of(call);
}

/* Fills in when, where and by whom the call was made, with the ids that the trace uses. */
STEADY_INLINE void attribute(struct event *event, const struct call *call, const struct kind *kind,
                             uint64_t time)
{
    event->time = time;
    event->thread = this_thread.id;
    event->stack = call->stack;
    event->kind = (uint8_t)__atomic_load_n(&kind->known.id, __ATOMIC_RELAXED);
    event->call = __atomic_load_n(&call->name->known.id, __ATOMIC_RELAXED);
}

STEADY_INLINE void record(struct call *call, const struct event *event)
{
    struct recorder *recorder = recorder_get();
    struct kind *kind = &call->kinds[event->kind];
    struct ring_claim claim;

    if (settings_inject())
        show_injector(call, event);
    if (__builtin_expect(!recorder, 0))
        return;
    uint64_t time = prepare(recorder, call, kind, event->operation);
    if (write_begin(recorder, time, &claim)) {
        claim.slot->event = *event;
        attribute(&claim.slot->event, call, kind, time);
        if (call->ended)
            claim.slot->event.duration = duration_of(call);
        write_end(recorder, &claim);
    }
    /* Whether the thread went on after a failure is told from the time of its last call. */
    if (__builtin_expect(event->operation == OPERATION_FAILURE, 0))
        clock_await_tick();
}

void call_record(struct call *call, const struct event *event)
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

/* Notes the call that the thread is in. Returns false if this is a wrapper's repeat of that call, which must
 * not count twice. */
STEADY_INLINE bool begin_forwarding(struct call *call, enum operation operation, unsigned kind,
                                    uint64_t handle)
{
    uint16_t action = (uint16_t)(operation << 8 | kind);

    if (__builtin_expect(!handle, 0) ||
        (__builtin_expect(this_thread.forwarding == handle, 0) && this_thread.forwarding_call == action))
        call->silent = true;
    if (__builtin_expect(call->silent, 0))
        return false;
    this_thread.forwarding = handle;
    this_thread.forwarding_call = action;
    return true;
}

void call_retaining(struct call *call, unsigned kind, uint64_t handle)
{
    begin_forwarding(call, OPERATION_RETAIN, kind, handle);
}

void call_retained(struct call *call, unsigned kind, uint64_t handle, int result)
{
    if (call->silent)
        return;
    this_thread.forwarding = 0;
    if (result == 0)
        call_record(call, &(struct event){.operation = OPERATION_RETAIN, .kind = kind, .handle = handle});
}

STEADY_INLINE void begin_release(struct call *call, unsigned index, uint64_t handle, uint64_t size)
{
    if (!begin_forwarding(call, OPERATION_RELEASE, index, handle))
        return;
    struct recorder *recorder = recorder_get();
    struct kind *kind = &call->kinds[index];
    struct ring_claim claim;

    if (settings_inject())
        show_injector(
            call,
            &(struct event){.operation = OPERATION_RELEASE, .kind = index, .handle = handle, .size = size});
    if (__builtin_expect(!recorder, 0))
        return;
    uint64_t time = prepare(recorder, call, kind, OPERATION_RELEASE);
    if (!write_begin(recorder, time, &claim))
        return;
    uint64_t ticket = ticket_for(claim.position);
    claim.slot->event =
        (struct event){.operation = OPERATION_RELEASE, .handle = handle, .size = size, .other = ticket};
    attribute(&claim.slot->event, call, kind, time);
    /* The time that packing took must not count as the driver's, so the call's start is then read again. */
    if (!write_end(recorder, &claim) && !call->ended)
        call->started = 0;
    call->release = (struct open_ticket){recorder, this_thread.last_position, ticket};
}

STEADY_INLINE void end_release(struct call *call, int result, unsigned flags)
{
    if (__builtin_expect(call->silent, 0))
        return;
    this_thread.forwarding = this_thread.created = 0;
    struct recorder *recorder = recorder_get();
    struct ring_claim claim;

    if (settings_inject())
        show_injector(call, &(struct event){.operation = OPERATION_RESULT, .result = result, .flags = flags});
    if (__builtin_expect(!recorder, 0))
        return;
    uint64_t time = time_of(call);
    if (ticket_amend(recorder, &call->release, !result && !flags, duration_of(call)) ||
        !write_begin(recorder, time, &claim))
        return;
    claim.slot->event = (struct event){.time = time,
                                       .thread = this_thread.id,
                                       .result = result,
                                       .duration = duration_of(call),
                                       .operation = OPERATION_RESULT,
                                       .flags = flags};
    write_end(recorder, &claim);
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

/* A loader only writes, so a read shows work as a launch does. A result that is fetched in many pieces is no
 * more work than one that is fetched whole. */
void call_read_back(const struct call *call)
{
    if (!this_thread.launches)
        call_launched(call);
}

void call_heartbeat(const struct call *call)
{
    if (call->ended < this_thread.last_event_time + HEARTBEAT_NS || !recorder_if_started())
        return;
    struct recorder *recorder = recorder_get();
    if (recorder)
        recorder_write(recorder, &(struct event){.operation = OPERATION_HEARTBEAT, .time = call->ended});
}
