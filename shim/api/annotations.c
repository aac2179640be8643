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
    const char *text;
    uint64_t id;
};

static void name_aside(void *argument)
{
    struct naming *naming = argument;

    naming->id = define_text(naming->recorder, naming->text);
}

/* A pool repeats its name at every call, so each id is remembered in one word with the name's hash. */
static uint64_t text_id(struct recorder *recorder, const char *text)
{
    uint64_t hash = XXH3_64bits(text, strlen(text)), check = hash >> (64 - HASH_BITS);
    uint64_t *slot = &recorder->recent_texts[hash % RECENT_TEXTS],
             known = __atomic_load_n(slot, __ATOMIC_RELAXED);
    struct naming naming = {recorder, text, known >> HASH_BITS};

    if (!naming.id || known != (naming.id << HASH_BITS | check)) {
        run_aside(name_aside, &naming);
        if (naming.id >> (64 - HASH_BITS) == 0)
            __atomic_store_n(slot, naming.id << HASH_BITS | check, __ATOMIC_RELAXED);
    }
    return naming.id;
}

static void annotate(enum call_name name, void *const *frame, const char *text, struct event *event)
{
    int error = errno;
    struct recorder *recorder = recorder_get();

    if (recorder) {
        event->other = text_id(recorder, text ?: "");
        call_record(&(struct call){.name = name, .frame = frame}, event);
    }
    errno = error;
}

void gputrace_mark(const char *name)
{
    annotate(CALL_gputrace_mark, __builtin_frame_address(0), name,
             &(struct event){.operation = OPERATION_MARK});
}

void gputrace_pool_alloc(const char *pool, const void *block, size_t bytes)
{
    if (block)
        annotate(CALL_gputrace_pool_alloc, __builtin_frame_address(0), pool,
                 &(struct event){.operation = OPERATION_CREATE,
                                 .kind = KIND_POOL_BLOCK,
                                 .handle = (uintptr_t)block,
                                 .size = bytes});
}

void gputrace_pool_free(const char *pool, const void *block)
{
    if (block)
        annotate(CALL_gputrace_pool_free, __builtin_frame_address(0), pool,
                 &(struct event){.operation = OPERATION_RELEASE,
                                 .kind = KIND_POOL_BLOCK,
                                 .handle = (uintptr_t)block,
                                 .flags = EVENT_COMPLETE});
}
