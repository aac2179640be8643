#include "inject/inject.h"

#include <search.h>
#include <stdlib.h>

#include "record/aside.h"

struct block {
    uint64_t handle, size, context;
    uint8_t kind;
    uint16_t device;
    bool counted;
    unsigned references;
    struct block *parent;
};

/* A forked child cannot use its parent's device memory, and starts from nothing. */
static struct injector {
    struct recorder *owner;
    uint64_t requests;
    uint64_t used[MOST_DEVICES];
    void *blocks;           /* a tsearch tree */
    uint64_t dying_context; /* for twalk, whose form with an argument needs glibc 2.30 */
} injector;

struct step {
    struct call *call;
    const struct event *event;
};

static int compare(const void *left, const void *right)
{
    const struct block *a = left, *b = right;

    return a->kind != b->kind ? a->kind - b->kind : (a->handle > b->handle) - (a->handle < b->handle);
}

static struct block *find(unsigned kind, uint64_t handle)
{
    struct block **found =
        tfind(&(struct block){.kind = (uint8_t)kind, .handle = handle}, &injector.blocks, compare);

    return found ? *found : NULL;
}

static void unlist(struct block *block)
{
    if (find(block->kind, block->handle) == block)
        tdelete(block, &injector.blocks, compare);
}

static void release(struct block *block)
{
    while (block && --block->references == 0) {
        struct block *parent = block->parent;
        injector.used[block->device] -= block->counted ? block->size : 0;
        unlist(block);
        free(block);
        block = parent;
    }
}

static void create(const struct event *event)
{
    bool view = event->flags & EVENT_VIEW;
    struct block *block = malloc(sizeof *block), *old = find(event->kind, event->handle);

    if (!block)
        return;
    *block = (struct block){
        .handle = event->handle,
        .size = event->size,
        .kind = event->kind,
        .device = event->heap,
        .context = view ? 0 : event->other,
        .counted = !view && !(event->flags & EVENT_HOST),
        .references = 1,
        .parent = view ? find(resource_kinds[event->kind].parent ?: event->kind, event->other) : NULL};
    /* A released handle can be given out again while a mapping still holds its memory. */
    if (old)
        unlist(old);
    if (!tsearch(block, &injector.blocks, compare)) {
        free(block);
        return;
    }
    if (block->parent)
        block->parent->references++;
    injector.used[block->device] += block->counted ? block->size : 0;
}

static void uncount_in_context(const void *node, VISIT visit, int depth)
{
    struct block *block = *(struct block *const *)node;

    (void)depth;
    if ((visit == postorder || visit == leaf) && block->counted && block->context == injector.dying_context) {
        injector.used[block->device] -= block->size;
        block->counted = false;
    }
}

static void release_range(const struct event *event)
{
    uint64_t handle = event->handle;

    do {
        struct block *block = find(event->kind, handle);
        if (!block)
            return;
        handle += block->size ?: 1;
        release(block);
    } while (handle < event->handle + event->size);
}

static void follow(const struct event *event)
{
    struct block *block;

    if (event->kind == KIND_CUDA_CONTEXT && event->operation == OPERATION_RELEASE) {
        injector.dying_context = event->handle;
        twalk(injector.blocks, uncount_in_context);
    }
    if ((resource_kinds[event->kind].traits & TRAIT_OBJECT) || event->kind == KIND_POOL_BLOCK)
        return;
    if (event->operation == OPERATION_CREATE)
        create(event);
    else if (event->operation == OPERATION_RELEASE)
        release_range(event);
    else if (event->operation == OPERATION_UNMAP)
        release(find(event->kind, event->handle));
    else if ((event->operation == OPERATION_RETAIN || event->operation == OPERATION_MAP) &&
             (block = find(event->kind, event->handle)))
        block->references++;
}

static void lock(void)
{
    struct recorder *recorder = recorder_get();

    pthread_mutex_lock(&process_state->inject_lock);
    if (injector.owner != recorder)
        injector = (struct injector){.owner = recorder};
}

static void unlock(void)
{
    pthread_mutex_unlock(&process_state->inject_lock);
}

static void observe_aside(void *argument)
{
    struct step *step = argument;

    lock();
    injector.used[step->call->reserved_on] -= step->call->reserved;
    step->call->reserved = 0;
    follow(step->event);
    unlock();
}

void inject_observe(struct call *call, const struct event *event)
{
    if (event->operation != OPERATION_RESULT && !this_thread.aside)
        run_aside(observe_aside, &(struct step){call, event});
}

static void admit_aside(void *argument)
{
    const struct settings *wanted = settings();
    struct step *step = argument;
    struct call *call = step->call;
    uint64_t size = step->event->flags & EVENT_HOST ? 0 : step->event->size,
             *used = &injector.used[step->event->heap];

    lock();
    uint64_t number = ++injector.requests;
    call->refused =
        wanted->fail_at && (wanted->fail_later_too ? number >= wanted->fail_at : number == wanted->fail_at);
    call->forced = call->refused;
    call->refused |= size && wanted->device_memory &&
                     (size > wanted->device_memory || *used > wanted->device_memory - size);
    if (!call->refused) {
        call->reserved_on = step->event->heap;
        call->reserved = size;
        *used += size;
    }
    unlock();
}

bool inject_admits(struct call *call, uint16_t device, uint64_t size, unsigned flags)
{
    if (size && !this_thread.aside)
        run_aside(admit_aside,
                  &(struct step){call, &(struct event){.heap = device, .size = size, .flags = flags}});
    return !call->refused;
}

uint64_t inject_room(uint16_t device)
{
    uint64_t used =
        injector.owner == recorder_get() ? __atomic_load_n(&injector.used[device], __ATOMIC_RELAXED) : 0;

    return used < settings()->device_memory ? settings()->device_memory - used : 0;
}
