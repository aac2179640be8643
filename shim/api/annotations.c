/* What include/gputrace.h, ctypes and JNA call. */
#include <string.h>

#include "api/call.h"
#include "record/aside.h"
#include "record/definitions.h"

#pragma GCC visibility push(default)

enum {
    HASH_BITS = 40,
};

struct naming {
    struct recorder *recorder;
    enum record_type type; /* RECORD_TEXT or RECORD_HEAP */
    const char *text;
    uint64_t id;
};

static void name_aside(void *argument)
{
    struct naming *naming = argument;

    if (naming->type == RECORD_HEAP)
        naming->id = define_heap(naming->recorder, naming->text, 0);
    else
        naming->id = define_text(naming->recorder, naming->text);
}

/* A pool repeats its name at every call, so each id is remembered in one word with the name's hash. */
static uint64_t id_of_name(struct recorder *recorder, enum record_type type, const char *text)
{
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), type), check = hash >> (64 - HASH_BITS);
    uint64_t *slot = &recorder->recent_texts[hash % RECENT_TEXTS],
             known = __atomic_load_n(slot, __ATOMIC_RELAXED);
    struct naming naming = {recorder, type, text, known >> HASH_BITS};

    if (!naming.id || known != (naming.id << HASH_BITS | check)) {
        run_aside(name_aside, &naming);
        if (naming.id >> (64 - HASH_BITS) == 0)
            __atomic_store_n(slot, naming.id << HASH_BITS | check, __ATOMIC_RELAXED);
    }
    return naming.id;
}

void gputrace_mark(const char *name)
{
    int error = errno;
    struct recorder *recorder = recorder_get();

    if (recorder)
        call_record(&(struct call){.name = CALL_gputrace_mark, .frame = __builtin_frame_address(0)},
                    &(struct event){.operation = OPERATION_MARK,
                                    .other = id_of_name(recorder, RECORD_TEXT, name ?: "")});
    errno = error;
}

static void record_in_pool(enum call_name name, void *const *frame, const char *pool, struct event *event)
{
    static struct recorder *told_of_limit;
    int error = errno;
    struct recorder *recorder = recorder_get();
    uint64_t heap = recorder ? id_of_name(recorder, RECORD_HEAP, pool ?: "") : 0;

    if (heap && heap <= UINT16_MAX) {
        event->heap = (uint16_t)heap;
        call_record(&(struct call){.name = name, .frame = frame}, event);
    } else if (recorder && __atomic_exchange_n(&told_of_limit, recorder, __ATOMIC_RELAXED) != recorder) {
        recorder_notice(true, "the program names too many pools; the blocks of the latest are not seen");
    }
    errno = error;
}

void gputrace_pool_alloc(const char *pool, const void *block, size_t bytes)
{
    if (block)
        record_in_pool(CALL_gputrace_pool_alloc, __builtin_frame_address(0), pool,
                       &(struct event){.operation = OPERATION_CREATE,
                                       .kind = KIND_POOL_BLOCK,
                                       .handle = (uintptr_t)block,
                                       .size = bytes});
}

void gputrace_pool_free(const char *pool, const void *block)
{
    if (block)
        record_in_pool(CALL_gputrace_pool_free, __builtin_frame_address(0), pool,
                       &(struct event){.operation = OPERATION_RELEASE,
                                       .kind = KIND_POOL_BLOCK,
                                       .handle = (uintptr_t)block,
                                       .flags = EVENT_COMPLETE});
}
