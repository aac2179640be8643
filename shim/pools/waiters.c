#include "pools/waiters.h"

#include "stack/python_interpreter.h"
#include "stack/stack.h"

enum {
    PID_SHIFT = 32,
};

static void note_used(struct waiters *waiters, unsigned count)
{
    unsigned before = __atomic_load_n(&waiters->most_used, __ATOMIC_RELAXED);

    while (before < count && !__atomic_compare_exchange_n(&waiters->most_used, &before, count, false,
                                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

static uint64_t *take_slot(struct waiters *waiters, uint64_t value)
{
    for (unsigned i = 0; i < MOST_WAITERS; i++) {
        uint64_t empty = 0;
        if (__atomic_compare_exchange_n(&waiters->slots[i], &empty, value, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED)) {
            note_used(waiters, i + 1);
            return &waiters->slots[i];
        }
    }
    return NULL;
}

uint64_t *waiters_enter(struct waiters *waiters, const struct pool *pool, void *const *frame)
{
    int error = errno;
    struct recorder *recorder = pool_is_followed(pool) ? recorder_get() : NULL;
    uint32_t stack = recorder ? stack_capture(recorder, frame) : 0;

    errno = error;
    return stack ? take_slot(waiters, (uint64_t)recorder->pid << PID_SHIFT | stack) : NULL;
}

void waiters_leave(uint64_t *ticket)
{
    if (ticket)
        __atomic_store_n(ticket, 0, __ATOMIC_RELAXED);
}

static bool runs_python(void)
{
    const struct interpreter *interpreter = python_interpreter();

    return interpreter && interpreter->layout && interpreter->thread_state();
}

uint32_t waiters_stack(const struct waiters *waiters)
{
    const struct recorder *recorder = recorder_if_started();
    unsigned count = __atomic_load_n(&waiters->most_used, __ATOMIC_RELAXED);
    uint32_t stack = 0;

    /* Without Python, a worker cannot be told from one of the program's own threads. */
    if (!recorder || !python_interpreter() || runs_python())
        return 0;
    for (unsigned i = 0; i < count; i++) {
        uint64_t slot = __atomic_load_n(&waiters->slots[i], __ATOMIC_RELAXED);
        /* A forked child has none of its parent's threads. */
        if (slot >> PID_SHIFT != (uint64_t)recorder->pid)
            continue;
        if (stack && stack != (uint32_t)slot)
            return 0;
        stack = (uint32_t)slot;
    }
    return stack;
}
