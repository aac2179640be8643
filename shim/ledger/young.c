#include "ledger/young.h"

#include "ledger/counting.h"
#include "ledger/prefetch.h"
#include "ledger/releases.h"

enum {
    /* The store has memory in reserve for so many events. */
    LONGEST_RUN = LARGEST_PIECE / sizeof(struct young_release),
};

_Static_assert(LISTED_YOUNG == LISTED_BLOCK + 1, "link_to_block() tests for both at once");

/* Returns the link to the driver's block that the event names, young or not, or else to the end of the chain.
 */
static inline struct node **link_to_block(const struct ledger *ledger, const struct event *event)
{
    struct node **link = store_chain(&ledger->store, event->handle);
    uint64_t first = listed_as(LISTED_BLOCK, event->kind);

    while (*link &&
           ((*link)->name != event->handle || (*link)->qualifier - first > LISTED_YOUNG - LISTED_BLOCK))
        link = &(*link)->next;
    return link;
}

static void enqueue(struct release_queue *queue, struct young_release *release)
{
    release->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = release;
    queue->last = release;
}

bool young_is_late(const struct young_release *release)
{
    return release->ended > release->block->thread->last_memory_event;
}

/* Drops the queue's first block, or else spares it. Returns whether it was dropped. */
static inline __attribute__((always_inline)) bool examine_first(struct ledger *ledger,
                                                                struct release_queue *queue)
{
    struct young *young = &ledger->young;
    struct young_release *release = queue->first;
    struct young_block *block = release->block;

    queue->first = release->next;
    if (queue->first) {
        __builtin_prefetch(queue->first->next);
        prefetch_piece(queue->first->block, sizeof *block);
    }
    if (young_is_late(release) || spans_a_moment(ledger, block->began, release->ended)) {
        enqueue(&young->spared, release);
        return false;
    }
    store_give_back(&ledger->store, release, sizeof *release);
    block->node.next = (struct node *)young->unused;
    young->unused = block;
    young->dropped++;
    return true;
}

static __attribute__((noinline)) void examine_spared(struct ledger *ledger)
{
    for (unsigned looks = 0; looks < LOOKS_A_SPARED_ITEM && ledger->young.spared.first; looks++)
        examine_first(ledger, &ledger->young.spared);
}

/* It goes as items_collect() does. One look for each creation is enough to keep pace with the releases. */
static inline void collect(struct ledger *ledger)
{
    struct release_queue *recent = &ledger->young.recent;

    if (recent->first && !is_recent(ledger, recent->first->ended) && !examine_first(ledger, recent))
        examine_spared(ledger);
}

/* Returns whether a new block can have the handle of `old` with no event to say so. */
static inline bool gives_way(const struct node *old)
{
    const struct block *block = (const struct block *)old;

    return listing_of(old) == LISTED_BLOCK && block->state == BLOCK_FREED && !block->is_watched;
}

static inline struct young_block *new_block(struct young *young)
{
    struct young_block *block = young->unused;

    if (!block)
        return &young->blocks[young->used++];
    young->unused = (struct young_block *)block->node.next;
    return block;
}

static inline bool is_full(const struct young *young)
{
    return !young->unused && young->used == MOST_YOUNG_BLOCKS;
}

/* This, take_release() and take_result() return false if they cannot take the event. */
static inline bool take_creation(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct site *site = site_find(ledger, event, NULL);

    collect(ledger);
    /* A site's first block is kept for good, so it is never young. */
    if (!site || !site->can_have_young || is_full(&ledger->young))
        return false;
    struct node **link = link_to_block(ledger, event);
    if (*link && !gives_way(*link))
        return false;
    struct young_block *block = new_block(&ledger->young);

    if (*link)
        store_unlist_at(&ledger->store, link);
    store_list_at(&ledger->store, link, &block->node, event->handle, listed_as(LISTED_YOUNG, event->kind));
    block->site = site;
    block->thread = thread;
    block->began = ledger->now;
    block->creation = *event;
    struct share *share = thread_share(ledger, thread, site->device);
    note_birth(ledger, thread, site, SITE_DRIVER_MEMORY, event->size, &block->birth);
    site->live_count++;
    add_bytes(ledger, site, SITE_DRIVER_MEMORY, thread, share, event->size);
    count_creation(site, SITE_DRIVER_MEMORY, thread, share);
    return true;
}

/* Returns whether the release, which has this outcome, is all that it takes to end the block. */
static inline bool ends_plainly(const struct young_block *block, const struct event *outcome, unsigned flags)
{
    return !outcome->result && !(block->creation.flags & ~flags & EVENT_WATCHED);
}

static inline void end_block(struct ledger *ledger, struct young_release *release)
{
    const struct young_block *block = release->block;
    struct clock *clock = &block->thread->clocks[MEMORY_CLOCK];

    release->ended = ledger->now;
    release->age = clock->step - block->birth.step;
    /* The site is at hand now, so the block is counted as dropped. A promotion takes that back. */
    ++*lifetimes_at(block->site, release->age);
    count_dropped_block(block->site, block->creation.size);
    note_death(block->thread, block->site, SITE_DRIVER_MEMORY, clock, release->release.stack);
    enqueue(&ledger->young.recent, release);
}

static inline bool take_release(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct node **link = link_to_block(ledger, event);
    struct young_block *block = (struct young_block *)*link;
    bool is_complete = event->flags & EVENT_COMPLETE;

    if (!block || listing_of(&block->node) != LISTED_YOUNG || thread->young_release ||
        (is_complete && !ends_plainly(block, event, event->flags)))
        return false;
    struct young_release *release = store_take_raw(&ledger->store, sizeof *release);
    struct site *site = block->site;

    store_unlist_at(&ledger->store, link);
    release->block = block;
    release->began = ledger->now;
    release->ended = 0;
    release->release = *event;
    site->live_count--;
    take_off_bytes(ledger, site, SITE_DRIVER_MEMORY, block->thread,
                   thread_share(ledger, block->thread, site->device), block->creation.size, site->is_demand);
    if (is_complete)
        end_block(ledger, release);
    else
        thread->young_release = release;
    return true;
}

static bool take_result(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    struct young_release *release = thread->young_release;

    if (!release || !ends_plainly(release->block, event, release->release.flags | event->flags))
        return false;
    thread->young_release = NULL;
    release->result = *event;
    end_block(ledger, release);
    return true;
}

static inline bool take(struct ledger *ledger, struct thread *thread, const struct event *event)
{
    if (event->operation == OPERATION_CREATE)
        return take_creation(ledger, thread, event);
    if (event->operation == OPERATION_RELEASE)
        return !is_of_pool(event) && take_release(ledger, thread, event);
    return event->operation == OPERATION_RESULT && take_result(ledger, thread, event);
}

/* Returns whether the thread is in the midst of nothing that young blocks would have to know of. */
static bool is_at_ease(const struct thread *thread)
{
    return thread->has_started && !thread->has_ended && !thread->failures && !thread->open_release;
}

size_t young_take(struct ledger *ledger, struct event *events, const struct event *end)
{
    const struct event *last = events + MIN(end - events, LONGEST_RUN);
    struct event *event = events;
    uint32_t id = event->thread;
    struct thread *thread = thread_find(ledger, id);

    if (!thread || !is_at_ease(thread))
        return 0;
    for (; event < last && event->thread == id; event++) {
        prefetch_blocks(&ledger->store, event, end, sizeof(struct young_block));
        put_in_order(ledger, event);
        ledger->now++;
        if (!take(ledger, thread, event)) {
            ledger->now--;
            break;
        }
    }
    if (event > events)
        thread->last_call_time = event[-1].time;
    return (size_t)(event - events);
}

/* A young block leaves the store at its release. So a handle that the store does not know may be one's. */
static bool may_name_young_block(const struct ledger *ledger, const struct event *event)
{
    return !(ledger->kinds[event->kind].traits & TRAIT_OBJECT) &&
           !can_be_released(block_named(ledger, event));
}

/* Only the operations that are named here are known to reach no block but the one with their handle. */
bool young_stand_in_way(const struct ledger *ledger, const struct thread *thread, const struct event *event)
{
    if (is_of_pool(event))
        return true;
    switch (event->operation) {
    case OPERATION_NOTHING:
    case OPERATION_STEP:
    case OPERATION_LAUNCHES:
    case OPERATION_MARK:
    case OPERATION_RANGE_BEGIN:
    case OPERATION_TENANT:
        return false;
    case OPERATION_HEARTBEAT:
        return event->handle;
    case OPERATION_CARD_USE:
        return event->handle && may_name_young_block(ledger, event);
    case OPERATION_CREATE:
        return (event->flags & EVENT_VIEW) || is_full(&ledger->young) ||
               store_find(&ledger->store, event->handle, listed_as(LISTED_YOUNG, event->kind));
    case OPERATION_RELEASE:
        return thread->young_release || (ledger->kinds[event->kind].traits & TRAIT_RECLAIMS) ||
               may_name_young_block(ledger, event);
    case OPERATION_RESULT:
        return thread->young_release || (thread->open_release && !thread->open_release->is_known);
    case OPERATION_RETAIN:
    case OPERATION_MAP:
    case OPERATION_UNMAP:
    case OPERATION_NAME:
    case OPERATION_DESTROY:
        return may_name_young_block(ledger, event);
    default:
        return true;
    }
}
