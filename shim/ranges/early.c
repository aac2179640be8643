/* A range often begins before the first GPU call, and so before there is a trace. It waits in a table, and no
 * lock is taken. A thread writes its own open ranges when it joins the recording, and the first to join
 * writes the rest. */
#include <unistd.h>

#include "ranges/map_once.h"
#include "ranges/ranges.h"
#include "record/clock.h"
#include "record/recorder.h"

enum {
    SLOTS = 1 << 14,
    /* Those that end later give their slots back, and are not counted. */
    MOST_FINISHED = SLOTS / 4,
};

enum slot_state {
    SLOT_FREE,
    SLOT_OWNED, /* by the thread whose range it is, or that is changing it */
    SLOT_OPEN_IN_PROCESS,
    SLOT_FINISHED,
};

struct slot {
    struct range_name *name;
    uint64_t handle, start, end;
    struct slot *outer; /* the range that its thread had open before it */
    pid_t pid;          /* that finished it */
    int state;
};

static struct slot *slots;
static unsigned next_slot, used_count, finished_count, open_in_process;

static __thread struct slot *innermost;
static __thread unsigned without_slot; /* how many ranges are open inside that one */

static bool change_state(struct slot *slot, int from, int to)
{
    return __atomic_load_n(&slot->state, __ATOMIC_RELAXED) == from &&
           __atomic_compare_exchange_n(&slot->state, &from, to, false, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED);
}

static struct slot *take_slot(void)
{
    struct slot *table = map_once((void **)&slots, SLOTS * sizeof *slots);

    while (table && __atomic_load_n(&used_count, __ATOMIC_RELAXED) < SLOTS - SLOTS / 8) {
        struct slot *slot = &table[__atomic_fetch_add(&next_slot, 1, __ATOMIC_RELAXED) % SLOTS];
        if (change_state(slot, SLOT_FREE, SLOT_OWNED)) {
            __atomic_add_fetch(&used_count, 1, __ATOMIC_RELAXED);
            return slot;
        }
    }
    return NULL;
}

static void give_back(struct slot *slot)
{
    __atomic_store_n(&slot->state, SLOT_FREE, __ATOMIC_RELEASE);
    __atomic_sub_fetch(&used_count, 1, __ATOMIC_RELAXED);
}

static void finish(struct slot *slot)
{
    if (__atomic_load_n(&finished_count, __ATOMIC_RELAXED) >= MOST_FINISHED) {
        give_back(slot);
        return;
    }
    __atomic_add_fetch(&finished_count, 1, __ATOMIC_RELAXED);
    slot->end = clock_read(CLOCK_MONOTONIC);
    slot->pid = getpid();
    __atomic_store_n(&slot->state, SLOT_FINISHED, __ATOMIC_RELEASE);
}

/* A finished range holds no block, so it matters only that it ran, and not on which thread. A forked child
 * leaves those of its parent out. */
static void write_if_shared(struct recorder *recorder, struct slot *slot)
{
    if (change_state(slot, SLOT_OPEN_IN_PROCESS, SLOT_OWNED)) {
        range_write(recorder, (struct range_key){slot->handle, true}, slot->name, slot->start);
        __atomic_sub_fetch(&open_in_process, 1, __ATOMIC_RELAXED);
    } else if (!change_state(slot, SLOT_FINISHED, SLOT_OWNED)) {
        return;
    } else if (slot->pid == recorder->pid) {
        range_write(recorder, (struct range_key){NVTX_ID_BIT, true}, slot->name, slot->start);
        range_write(recorder, (struct range_key){NVTX_ID_BIT, true}, NULL, slot->end);
    }
    give_back(slot);
}

/* Turns the thread's list round, and returns its outermost range. */
static struct slot *take_own(void)
{
    struct slot *outermost = NULL;

    while (innermost) {
        struct slot *slot = innermost;
        innermost = slot->outer;
        slot->outer = outermost;
        outermost = slot;
    }
    return outermost;
}

/* The slots were taken in order, so going through them keeps the times in order too. */
static void write_all(struct recorder *recorder)
{
    static struct recorder *has_shared;
    bool is_first = __atomic_exchange_n(&has_shared, recorder, __ATOMIC_RELAXED) != recorder;
    struct slot *table = __atomic_load_n(&slots, __ATOMIC_ACQUIRE), *shared = table;
    unsigned taken = is_first && table ? __atomic_load_n(&next_slot, __ATOMIC_RELAXED) : 0;
    const struct slot *end = table + (taken < SLOTS ? taken : SLOTS);

    for (struct slot *own = take_own(), *inner; own; own = inner) {
        for (; shared < end && shared < own; shared++)
            write_if_shared(recorder, shared);
        range_write(recorder, (struct range_key){own->handle, false}, own->name, own->start);
        inner = own->outer;
        give_back(own);
    }
    for (; shared < end; shared++)
        write_if_shared(recorder, shared);
    for (; without_slot; without_slot--)
        range_write(recorder, (struct range_key){STACK_OF_NVTX, false}, range_name_left_out(), clock_now());
}

void early_begin(struct range_key key, struct range_name *name)
{
    struct slot *slot = without_slot ? NULL : take_slot();

    thread_on_register(write_all);
    if (!slot) {
        without_slot += !key.is_of_process;
        return;
    }
    slot->name = name;
    __atomic_store_n(&slot->handle, key.handle, __ATOMIC_RELAXED);
    slot->start = clock_read(CLOCK_MONOTONIC);
    if (key.is_of_process) {
        __atomic_add_fetch(&open_in_process, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&slot->state, SLOT_OPEN_IN_PROCESS, __ATOMIC_RELEASE);
    } else {
        slot->outer = innermost;
        innermost = slot;
    }
}

static bool end_in_process(uint64_t handle)
{
    unsigned next = __atomic_load_n(&next_slot, __ATOMIC_RELAXED);

    for (unsigned back = 1; __atomic_load_n(&open_in_process, __ATOMIC_ACQUIRE) && back <= SLOTS; back++) {
        struct slot *slot = &__atomic_load_n(&slots, __ATOMIC_ACQUIRE)[(next - back) % SLOTS];
        if (__atomic_load_n(&slot->handle, __ATOMIC_RELAXED) == handle &&
            change_state(slot, SLOT_OPEN_IN_PROCESS, SLOT_OWNED)) {
            __atomic_sub_fetch(&open_in_process, 1, __ATOMIC_RELAXED);
            finish(slot);
            return true;
        }
    }
    return false;
}

bool early_end(struct range_key key)
{
    if (key.is_of_process)
        return end_in_process(key.handle);
    if (without_slot) {
        without_slot--;
        return true;
    }
    for (struct slot **link = &innermost; *link; link = &(*link)->outer) {
        struct slot *slot = *link;
        if (slot->handle == key.handle) {
            *link = slot->outer;
            finish(slot);
            return true;
        }
    }
    return false;
}
