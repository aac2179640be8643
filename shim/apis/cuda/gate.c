/* A call from any thread can spoil a capture, and a pool must not be asked about while it is destroyed. So
 * those calls pause the shim's own questions. Whoever asks never waits: it leaves the question out. */
#include <sched.h>

#include "apis/cuda/cuda.h"

enum {
    /* A thread that was cancelled in a question never ends it. */
    LONGEST_WAIT_NS = 1000 * 1000 * 1000,
};

static struct recorder *owner;
static unsigned askers, pauses;

/* A forked child has none of its parent's other threads, and must not wait for them. */
static bool is_ready(void)
{
    struct recorder *recorder = recorder_get(), *known = __atomic_load_n(&owner, __ATOMIC_SEQ_CST);

    if (recorder && recorder != known &&
        __atomic_compare_exchange_n(&owner, &known, recorder, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST) &&
        known)
        __atomic_store_n(&askers, 0, __ATOMIC_SEQ_CST);
    return recorder != NULL;
}

static void count_down(unsigned *counter)
{
    unsigned count = __atomic_load_n(counter, __ATOMIC_SEQ_CST);

    while (count && !__atomic_compare_exchange_n(counter, &count, count - 1, false, __ATOMIC_SEQ_CST,
                                                 __ATOMIC_SEQ_CST))
        continue;
}

bool cuda_begin_asking(void)
{
    if (!is_ready() || __atomic_load_n(&pauses, __ATOMIC_SEQ_CST))
        return false;
    __atomic_add_fetch(&askers, 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&pauses, __ATOMIC_SEQ_CST))
        return true;
    cuda_end_asking();
    return false;
}

void cuda_end_asking(void)
{
    count_down(&askers);
}

void cuda_pause_asking(void)
{
    __atomic_add_fetch(&pauses, 1, __ATOMIC_SEQ_CST);
    if (!__atomic_load_n(&askers, __ATOMIC_SEQ_CST) || !is_ready())
        return;
    for (uint64_t began = clock_now(); __atomic_load_n(&askers, __ATOMIC_SEQ_CST); sched_yield())
        if (clock_now() > began + LONGEST_WAIT_NS)
            __atomic_store_n(&askers, 0, __ATOMIC_SEQ_CST);
}

bool cuda_is_asking_paused(void)
{
    return __atomic_load_n(&pauses, __ATOMIC_SEQ_CST) != 0;
}

void cuda_resume_asking(void)
{
    count_down(&pauses);
}
