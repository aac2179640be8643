/* What include/gputrace.h, ctypes and JNA call. */
#include <string.h>

#include "calls/call.h"
#include "calls/names.h"
#include "gputrace/ranges.h"
#include "record/definitions.h"
#include "record/side_stack.h"

#pragma GCC visibility push(default)

enum {
    KIND_POOL_BLOCK = 1,
};

static struct kind kinds[] = {
    [KIND_POOL_BLOCK] = {"POOL_BLOCK", "", "block", "the pool's own free function",
                         .traits = TRAIT_ADDRESSED},
};

/* Describes the call of the function in which it stands. */
#define THIS_CALL(function)                                                                                  \
    ({                                                                                                       \
        static struct call_name name_ = {.name = #function};                                                 \
        (struct call){.name = &name_, .kinds = kinds, .frame = __builtin_frame_address(0)};                  \
    })

/* Records an event that concerns no block. `text` is NULL for one that has no name. */
static void record_moment(struct call call, struct event event, const char *text)
{
    int error = errno;
    struct recorder *recorder = recorder_get();

    if (recorder) {
        if (text)
            event.other = id_of_name(recorder, RECORD_TEXT, text);
        call_record(&call, &event);
    }
    errno = error;
}

/* Reports cut a trace at a mark's time, so the thread's calls before and after it must not share its tick. */
void gputrace_mark(const char *name)
{
    clock_await_tick();
    record_moment(THIS_CALL(gputrace_mark), (struct event){.operation = OPERATION_MARK}, name ?: "");
    clock_await_tick();
}

void gputrace_step(void)
{
    record_moment(THIS_CALL(gputrace_step), (struct event){.operation = OPERATION_STEP}, NULL);
}

void gputrace_range_push(const char *name)
{
    record_moment(THIS_CALL(gputrace_range_push), (struct event){.operation = OPERATION_RANGE_BEGIN},
                  name ?: "");
}

void gputrace_range_pop(void)
{
    record_moment(THIS_CALL(gputrace_range_pop), (struct event){.operation = OPERATION_RANGE_END}, NULL);
}

uint64_t gputrace_range_start(const char *name)
{
    static uint64_t last_id;
    uint64_t id = __atomic_add_fetch(&last_id, 1, __ATOMIC_RELAXED);

    record_moment(THIS_CALL(gputrace_range_start),
                  (struct event){.operation = OPERATION_RANGE_BEGIN, .handle = id, .size = RANGE_OF_PROCESS},
                  name ?: "");
    return id;
}

void gputrace_range_end(uint64_t id)
{
    record_moment(THIS_CALL(gputrace_range_end),
                  (struct event){.operation = OPERATION_RANGE_END, .handle = id, .size = RANGE_OF_PROCESS},
                  NULL);
}

static void record_in_pool(struct call call, const char *pool, struct event *event)
{
    static struct recorder *told_of_limit;
    int error = errno;
    struct recorder *recorder = recorder_get();
    uint64_t heap = recorder ? id_of_name(recorder, RECORD_HEAP, pool ?: "") : 0;

    if (heap && heap <= UINT16_MAX) {
        event->heap = (uint16_t)heap;
        call_record(&call, event);
    } else if (recorder && __atomic_exchange_n(&told_of_limit, recorder, __ATOMIC_RELAXED) != recorder) {
        recorder_notice(true, "the program names too many pools; the blocks of the latest are not seen");
    }
    errno = error;
}

void gputrace_pool_alloc(const char *pool, const void *block, size_t bytes)
{
    if (block)
        record_in_pool(THIS_CALL(gputrace_pool_alloc), pool,
                       &(struct event){.operation = OPERATION_CREATE,
                                       .kind = KIND_POOL_BLOCK,
                                       .handle = (uintptr_t)block,
                                       .size = bytes});
}

void gputrace_pool_free(const char *pool, const void *block)
{
    if (block)
        record_in_pool(THIS_CALL(gputrace_pool_free), pool,
                       &(struct event){.operation = OPERATION_RELEASE,
                                       .kind = KIND_POOL_BLOCK,
                                       .handle = (uintptr_t)block,
                                       .flags = EVENT_COMPLETE});
}
