#include "inject/inject.h"

#include "inject/plans.h"
#include "record/definitions.h"
#include "record/settings.h"
#include "record/side_stack.h"

static struct injector {
    struct recorder *owner;
    uint64_t allocations;            /* that have been asked for */
    uint64_t reserved[MOST_DEVICES]; /* by calls that have not returned yet */
} injector;

struct task {
    struct admission *admission;
    struct event event;
    const struct kind *kind;
};

/* A forked child cannot use its parent's device memory, and starts from nothing. */
static void lock(void)
{
    struct recorder *recorder = recorder_get();

    pthread_mutex_lock(&process_state->inject_lock);
    if (injector.owner != recorder) {
        injector = (struct injector){.owner = recorder};
        blocks_forget();
        plans_forget();
    }
}

static void unlock(void)
{
    pthread_mutex_unlock(&process_state->inject_lock);
}

/* A GPU call that our own use of malloc has caused is not the program's, and may come with the lock held. */
static void run_task(void (*work)(void *), struct task *task)
{
    if (!this_thread.on_side_stack)
        run_on_side_stack(work, task);
}

static uint64_t room_on(uint16_t device)
{
    uint64_t capacity = settings()->device_memory ?: UINT64_MAX;
    uint64_t used = blocks_used(device) + injector.reserved[device];

    return used < capacity ? capacity - used : 0;
}

static void observe(void *argument)
{
    struct task *task = argument;

    lock();
    injector.reserved[task->admission->device] -= task->admission->reserved;
    task->admission->reserved = 0;
    blocks_follow(&task->event, task->kind);
    plans_follow(&task->event, task->kind);
    unlock();
}

void inject_observe(struct admission *admission, const struct event *event, const struct kind *kind)
{
    /* A pool's block lies in memory that has been counted already. */
    if (event->heap < FIRST_POOL_HEAP)
        run_task(observe, &(struct task){admission, *event, kind});
}

static bool is_to_fail(uint64_t number)
{
    const struct settings *wanted = settings();

    return wanted->fail_at &&
           (number == wanted->fail_at || (number > wanted->fail_at && wanted->fail_later_too));
}

static void admit(void *argument)
{
    struct task *task = argument;
    struct admission *admission = task->admission;
    struct charge charge = charge_for(&task->event);

    lock();
    admission->forced = is_to_fail(++injector.allocations);
    admission->refused =
        admission->forced || (settings()->device_memory && charge.bytes > room_on(charge.device));
    if (!admission->refused) {
        admission->device = charge.device;
        admission->reserved = charge.bytes;
        injector.reserved[charge.device] += charge.bytes;
    }
    unlock();
}

bool inject_admits(struct admission *admission, uint16_t device, uint64_t size, unsigned flags)
{
    if (size)
        run_task(admit, &(struct task){.admission = admission,
                                       .event = {.heap = device, .size = size, .flags = flags}});
    return !admission->refused;
}

static void admit_plan(void *argument)
{
    struct task *task = argument;
    uint64_t room[MOST_DEVICES];

    lock();
    for (unsigned device = 0; device < MOST_DEVICES; device++)
        room[device] = room_on((uint16_t)device);
    struct charge misfit = plans_first_misfit(task->event.handle, room);
    unlock();
    task->admission->refused = misfit.bytes > 0;
    task->event.heap = misfit.device;
    task->event.size = misfit.bytes;
}

bool inject_admits_plan(struct admission *admission, uint64_t plan, struct event *failure)
{
    struct task task = {.admission = admission, .event.handle = plan};

    if (settings()->device_memory)
        run_task(admit_plan, &task);
    failure->heap = task.event.heap;
    failure->size = task.event.size;
    return !admission->refused;
}

static void measure_room(void *argument)
{
    struct task *task = argument;

    lock();
    task->event.size = room_on(task->event.heap);
    unlock();
}

uint64_t inject_room(uint16_t device)
{
    struct task task = {.event = {.heap = device, .size = settings()->device_memory}};

    run_task(measure_room, &task);
    return task.event.size;
}
