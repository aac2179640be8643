#include "ranges/ranges.h"

#include <stdlib.h>
#include <string.h>

#include "gputrace/ranges.h"
#include "record/clock.h"
#include "record/recorder.h"

/* The settings must not be read yet, since a program may still change them before its first GPU call. */
bool ranges_are_followed(void)
{
    static enum {
        UNKNOWN,
        FOLLOWED,
        IGNORED
    } known;

    if (__atomic_load_n(&known, __ATOMIC_RELAXED) == UNKNOWN)
        __atomic_store_n(&known, strcmp(secure_getenv("GPUTRACE_RANGES") ?: "", "0") ? FOLLOWED : IGNORED,
                         __ATOMIC_RELAXED);
    return __atomic_load_n(&known, __ATOMIC_RELAXED) == FOLLOWED;
}

/* It takes no stack, which would cost more than all the rest. */
void range_write(struct recorder *recorder, struct range_key key, struct range_name *name, uint64_t time)
{
    uint64_t last_call = this_thread.last_event_time;

    recorder_write(recorder,
                   &(struct event){.operation = name ? OPERATION_RANGE_BEGIN : OPERATION_RANGE_END,
                                   .time = time,
                                   .handle = key.handle,
                                   .size = RANGE_FOR_PROFILER | (key.is_of_process ? RANGE_OF_PROCESS : 0),
                                   .other = name ? range_name_id(recorder, name) : 0});
    /* A range is no sign of work on a device, so it must not put the next heartbeat off. */
    this_thread.last_event_time = last_call;
}

void range_begin(struct range_key key, struct range_name *name)
{
    int error = errno;
    struct recorder *recorder = recorder_if_started() ? recorder_get() : NULL;

    if (recorder)
        range_write(recorder, key, name, clock_now());
    else
        early_begin(key, name);
    errno = error;
}

void range_end(struct range_key key)
{
    int error = errno;
    struct recorder *recorder = recorder_if_started() ? recorder_get() : NULL;

    if (!early_end(key) && recorder)
        range_write(recorder, key, NULL, clock_now());
    errno = error;
}
