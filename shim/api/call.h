/* One wrapped call on its way through the shim, and the events that any API makes of it. */
#ifndef SHIM_CALL_H
#define SHIM_CALL_H

#include "api/vocabulary.h"
#include "link/hooks.h"
#include "link/rows.h"
#include "record/clock.h"
#include "record/recorder.h"
#include "record/settings.h"

struct call {
    void *real;
    void *const *frame;
    int *errno_location;
    int program_errno; /* as the program left it, then as the real function did */
    uint16_t hook, name;
    uint8_t layer;
    bool silent;  /* a driver call beneath a runtime call, which records for both */
    bool refused; /* by injection */
    bool forced;  /* by GPUTRACE_FAIL, whatever room there was */
    uint16_t reserved_on;
    uint32_t stack;
    uint64_t reserved; /* bytes that injection holds for this call */
    uint64_t started, ended;
};

/* Returns false if the call is not the program's, and `call->real` must simply be called, or if there is no
 * real function. */
static inline bool call_begin(struct call *call, enum hook hook, enum call_name name, enum layer layer,
                              unsigned entry, void *const *frame)
{
    *call =
        (struct call){.frame = frame, .errno_location = &errno, .hook = hook, .name = name, .layer = layer};
    call->program_errno = *call->errno_location;
    call->silent = layer == LAYER_DRIVER && this_thread.in_runtime;
    call->real = __atomic_load_n(&hook_reals[hook][entry], __ATOMIC_RELAXED);
    if (__builtin_expect(call->real != NULL, 1))
        return true;
    call->real = hook_own_function(hook, frame[1]);
    if (call->real)
        return false;
    call->real = hook_link(hook, entry);
    return call->real != NULL;
}

static inline void call_end(const struct call *call)
{
    *call->errno_location = call->program_errno;
}

/* Returns whether the thread was inside a runtime call already. */
static inline bool call_enter_real(struct call *call)
{
    bool was_in_runtime = this_thread.in_runtime;

    this_thread.in_runtime |= call->layer == LAYER_RUNTIME;
    this_thread.created = 0;
    call->started = call->started ?: clock_now();
    *call->errno_location = call->program_errno;
    return was_in_runtime;
}

static inline void call_leave_real(struct call *call, bool was_in_runtime)
{
    call->program_errno = *call->errno_location;
    call->ended = clock_now();
    this_thread.in_runtime = was_in_runtime;
}

/* Calls the real function. Its type is taken from the arguments, so pass parameters, not literals. */
#define FORWARD(type, call, ...)                                                                             \
    ({                                                                                                       \
        bool was_in_runtime_ = call_enter_real(call);                                                        \
        type result_ = ((type(*)(TYPES_OF(__VA_ARGS__)))(call)->real)(__VA_ARGS__);                          \
        call_leave_real(call, was_in_runtime_);                                                              \
        result_;                                                                                             \
    })

/* Asks a driver something for the shim itself; -1 if it has no such function. */
#define ASK(name, ...)                                                                                       \
    ({                                                                                                       \
        static struct helper helper_ = {.symbol = #name};                                                    \
        int (*function_)(TYPES_OF(__VA_ARGS__)) = helper_address(&helper_);                                  \
        function_ ? function_(__VA_ARGS__) : -1;                                                             \
    })

/* Adds the call's name, stack and times to `event`, and writes it. */
void call_record(struct call *call, struct event *event);

/* A creation, or with a result its failure. */
void call_created(struct call *call, struct event *event);

/* False if this is a wrapper's repeat of the call that the thread is in, which must not be counted twice. */
bool call_owns_handle(struct call *call, uint64_t handle);
void call_retained(struct call *call, enum resource_kind kind, uint64_t handle, int result);

/* The intent is stored first: the call may crash, and another thread may get the handle before it returns. */
void call_releasing(struct call *call, enum resource_kind kind, uint64_t handle, uint64_t size,
                    unsigned flags);
void call_released(struct call *call, int result, unsigned flags);

/* Shows that the process was still at work, which is all that dates a later death. */
void call_heartbeat(const struct call *call);

#endif
