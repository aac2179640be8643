/* One wrapped call on its way through the shim, and the events that any API makes of it. */
#ifndef SHIM_CALL_H
#define SHIM_CALL_H

#include "inject/inject.h"
#include "link/hooks.h"
#include "parameters.h"
#include "record/clock.h"
#include "record/recorder.h"
#include "record/settings.h"
#include "record/tickets.h"

/* Some APIs have a runtime that is built on their driver. A runtime call and the driver calls beneath it are
 * then one request, which the runtime call records. */
enum layer {
    LAYER_SOLE,
    LAYER_DRIVER,
    LAYER_RUNTIME,
};

struct call {
    void *real;
    void *const *frame;
    struct call_name *name;
    struct kind *kinds; /* the API's; an event's `kind` is an index into them until it is recorded */
    int *errno_location;
    int program_errno; /* as the program left it, then as the real function did */
    uint16_t hook;     /* the index of its row among the API's symbols */
    uint8_t layer;
    bool silent; /* another call records for both */
    uint32_t stack;
    struct admission admission;
    struct open_ticket release;
    uint64_t started, ended;
};

/* Starts a call that came through entry point `entry` of `hooks[hook]`, whose frame address is `frame`.
 * Returns false if there is no real function, or if the call is not the program's and `call->real` must
 * simply be called. */
static inline bool call_begin(struct call *call, struct hook *hooks, unsigned hook, struct kind *kinds,
                              enum layer layer, unsigned entry, void *const *frame)
{
    /* An initialiser would clear a struct of this size with a string instruction, which is slow to start. */
    call->frame = frame;
    call->name = &hooks[hook].call;
    call->kinds = kinds;
    call->hook = (uint16_t)hook;
    call->layer = layer;
    call->stack = 0;
    call->admission = (struct admission){0};
    call->release.recorder = NULL;
    call->started = call->ended = 0;
    if (__builtin_expect(!this_thread.errno_location, 0))
        this_thread.errno_location = &errno;
    call->errno_location = this_thread.errno_location;
    call->program_errno = *call->errno_location;
    /* A signal handler or a callback can run the program's own code in the middle of a runtime call. */
    call->silent =
        layer == LAYER_DRIVER && this_thread.in_runtime && hook_caller_implements(&hooks[hook], frame[1]);
    call->real = __atomic_load_n(&hooks[hook].reals[entry], __ATOMIC_RELAXED);
    if (__builtin_expect(call->real != NULL, 1))
        return true;
    call->real = hook_own_function(&hooks[hook], frame[1]);
    if (call->real)
        return false;
    call->real = hook_link(&hooks[hook], entry);
    return call->real != NULL;
}

/* Gives the program the errno that it would have had without the shim. */
static inline void call_end(struct call *const *call)
{
    *(*call)->errno_location = (*call)->program_errno;
}

/* Comes just before the real function. Returns whether the thread was inside a runtime call already. */
static inline bool call_enter_real(struct call *call)
{
    bool was_in_runtime = this_thread.in_runtime;

    this_thread.in_runtime |= call->layer == LAYER_RUNTIME;
    this_thread.created = 0;
    call->started = call->started ?: clock_now();
    *call->errno_location = call->program_errno;
    return was_in_runtime;
}

/* Comes just after the real function, and takes what call_enter_real() returned. */
static inline void call_leave_real(struct call *call, bool was_in_runtime)
{
    call->program_errno = *call->errno_location;
    call->ended = clock_now();
    this_thread.in_runtime = was_in_runtime;
}

/* Calls the real function, and returns its result of type `type`. The function's type is taken from the
 * arguments, so pass parameters, not literals. */
#define FORWARD(type, call, ...)                                                                             \
    ({                                                                                                       \
        bool was_in_runtime_ = call_enter_real(call);                                                        \
        type result_ = ((type(*)(TYPES_OF(__VA_ARGS__)))(call)->real)(__VA_ARGS__);                          \
        call_leave_real(call, was_in_runtime_);                                                              \
        result_;                                                                                             \
    })

/* Does the same for a function that returns nothing. */
#define FORWARD_VOID(call, ...)                                                                              \
    ({                                                                                                       \
        bool was_in_runtime_ = call_enter_real(call);                                                        \
        ((void (*)(TYPES_OF(__VA_ARGS__)))(call)->real)(__VA_ARGS__);                                        \
        call_leave_real(call, was_in_runtime_);                                                              \
    })

/* Is FORWARD() for a call of a driver that is so frequent and so seldom recorded that reading the clock would
 * be most of its cost. It returns an int. */
#define FORWARD_UNTIMED(call, ...)                                                                           \
    ({                                                                                                       \
        this_thread.created = 0;                                                                             \
        *(call)->errno_location = (call)->program_errno;                                                     \
        int result_ = ((int (*)(TYPES_OF(__VA_ARGS__)))(call)->real)(__VA_ARGS__);                           \
        (call)->program_errno = *(call)->errno_location;                                                     \
        result_;                                                                                             \
    })

/* Asks a driver something for the shim itself. Returns the function's result, or -1 if there is no such
 * function. */
#define ASK(name, ...)                                                                                       \
    ({                                                                                                       \
        static struct helper helper_ = {.symbol = #name};                                                    \
        int (*function_)(TYPES_OF(__VA_ARGS__)) = helper_address(&helper_);                                  \
        function_ ? function_(__VA_ARGS__) : -1;                                                             \
    })

/* Returns whether the allocation that `event` describes may go to the driver. If not, the user has asked for
 * it to fail, and the wrapper must record and return the API's out-of-memory error. */
static inline bool call_admits(struct call *call, const struct event *event)
{
    if (!settings_inject() || call->silent || (event->flags & EVENT_VIEW))
        return true;
    return inject_admits(&call->admission, event->heap, event->size, event->flags);
}

/* Writes `event`, with the call's name, stack and times added. */
void call_record(struct call *call, const struct event *event);

/* Records the creation that `event` describes, or its failure if it has a result. */
void call_created(struct call *call, struct event *event);

/* Comes before the real function of a call that adds a reference to `handle`. */
void call_retaining(struct call *call, unsigned kind, uint64_t handle);

/* Comes after it, and records the reference if `result` is 0. */
void call_retained(struct call *call, unsigned kind, uint64_t handle, int result);

/* Comes before the real function of a call that gives up a reference to `handle`. The intent is stored first,
 * because the call may crash, and another thread may get the handle before it returns. `size` is the length
 * of an unmapped range, or 0. */
void call_releasing(struct call *call, unsigned kind, uint64_t handle, uint64_t size);

/* Comes after it, and records its `result` with these event `flags`. */
void call_released(struct call *call, int result, unsigned flags);

/* Forwards and records a release whose real function takes only `handle`, and returns its result. `shut_down`
 * is the result which says that the driver has shut down, or 0 if the API has none. */
int call_release(struct call *call, unsigned kind, uint64_t handle, int shut_down);

/* Counts a kernel launch. Launches tell a loop of work from loading, where neither frees anything. */
void call_launched(const struct call *call);
/* Notes that the call read from a device. It counts as a launch if none has followed the last allocation. */
void call_read_back(const struct call *call);

/* Shows that the process was still at work, which is all that dates a later death. */
void call_heartbeat(const struct call *call);

#endif
