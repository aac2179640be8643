/* What the shim keeps per thread. It is plain thread-local data, so a thread that ends leaves nothing. */
#ifndef SHIM_THREAD_H
#define SHIM_THREAD_H

#include <stdbool.h>
#include <stdint.h>

enum {
    THREAD_NAME_BYTES = 16,
    /* Without a limit, libc reports all the free address space below the first thread's stack as part of it.
     * A fiber's stack can later be mapped there. */
    LARGEST_STACK = 128 << 20,
};

/* Whether the thread may read the cycle counter. */
enum counter_state {
    COUNTER_UNKNOWN,
    COUNTER_ON,
    COUNTER_OFF,
};

struct recorder;

struct thread {
    struct recorder *recorder;      /* in which `id` is valid; a forked child has another */
    struct recorder *asked_name_in; /* for which Python or Java has been asked the thread's name */
    int *errno_location;            /* or NULL before the thread's first call; libc takes a call to give it */
    uintptr_t stack_low, stack_high;
    uint64_t anchor_ticks, anchor_time; /* the ticks are 0 unless the counter is on */
    uint64_t last_event_time;
    uint64_t last_position; /* in the ring, of its last event */
    uint64_t launches;      /* of kernels, since the thread last allocated */
    uint64_t created;       /* by a call nested in the one being forwarded */
    uint64_t forwarding;    /* the handle being retained or released */
    uint32_t id;
    uint32_t working_for; /* the stack of another thread that waits for this one's work, or 0 */
    uint32_t waiter;      /* the tid of the thread that it last said it works for, or 0 */
    uint16_t forwarding_call;
    uint8_t writing; /* above 1 in a signal handler that interrupted a ring write */
    uint8_t counter_state;
    bool on_side_stack;
    bool in_runtime;
    bool enqueue_failed;
    bool has_synchronized;        /* since it last made a stream */
    bool has_own_name;            /* from Python or Java, which the kernel's shorter one must not replace */
    char name[THREAD_NAME_BYTES]; /* the kernel's, as it was last recorded */
};

/* Initial-exec, because the dynamic model may call malloc and take the loader's lock. */
extern __thread struct thread this_thread __attribute__((tls_model("initial-exec"), visibility("hidden")));

/* Gives the calling thread an id in `recorder`. Runs on the side stack. */
void thread_register(struct recorder *recorder);

/* Has `handler` called on the side stack by each thread that registers from now on. There is only one. */
void thread_on_register(void (*handler)(struct recorder *recorder));

/* Records the calling thread's name if it has changed, as it can at any time. Runs on the side stack. */
void thread_record_name(struct recorder *recorder);

/* Records the kernel's present name for every thread of the process. Runs on the side stack. */
void thread_record_all_names(struct recorder *recorder);

#endif
