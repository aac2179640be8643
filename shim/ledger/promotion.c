#include "ledger/promotion.h"

#include "ledger/counting.h"
#include "ledger/releases.h"

enum {
    /* A step costs about what one dropped young block has saved. Where they have not paid for their
     * promotion, there are none for this many events a step. */
    PAUSE_A_STEP = 16,
};

void promotion_begin(struct ledger *ledger)
{
    struct promotion *promotion = &ledger->promotion;

    if (!ledger->young.used || promotion->stage != NOT_PROMOTING)
        return;
    promotion->stage = FINDING_OPEN_RELEASES;
    promotion->steps = promotion->next_block = 0;
    promotion->next_thread = ledger->first_thread;
    promotion->place = ledger->entries.earlier;
}

static void add_candidate(struct promotion *promotion, struct young_block *block,
                          struct young_release *release)
{
    struct candidate *heap = promotion->candidates;
    size_t at = promotion->count++;

    for (; at && heap[(at - 1) / 2].when > block->began; at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = (struct candidate){block->began, block, release};
}

static void replace_earliest(struct promotion *promotion, struct candidate candidate)
{
    struct candidate *heap = promotion->candidates;
    size_t at = 0;

    for (size_t child = 1; child < promotion->count; at = child, child = 2 * at + 1) {
        child += child + 1 < promotion->count && heap[child + 1].when < heap[child].when;
        if (heap[child].when > candidate.when)
            break;
        heap[at] = heap[child];
    }
    heap[at] = candidate;
}

/* Each of the next three looks at one more, and returns false if none was left. */

static bool find_open_release(struct promotion *promotion)
{
    struct thread *thread = promotion->next_thread;

    if (!thread)
        return false;
    if (thread->young_release)
        add_candidate(promotion, thread->young_release->block, thread->young_release);
    thread->young_release = NULL;
    promotion->next_thread = thread->later;
    return true;
}

static bool find_ended_release(struct promotion *promotion, struct young *young)
{
    struct release_queue *queue = young->spared.first ? &young->spared : &young->recent;
    struct young_release *release = queue->first;

    if (!release)
        return false;
    queue->first = release->next;
    add_candidate(promotion, release->block, release);
    return true;
}

static bool find_live_block(struct promotion *promotion, struct young *young)
{
    if (promotion->next_block == young->used)
        return false;
    struct young_block *block = &young->blocks[promotion->next_block++];

    if (listing_of(&block->node) == LISTED_YOUNG)
        add_candidate(promotion, block, NULL);
    return true;
}

/* Moves the newest entry back to the candidate's place. */
static void put_in_place(struct ledger *ledger, const struct candidate *candidate)
{
    struct entry *entry = ledger->entries.earlier;

    if (ledger->promotion.place->later != entry)
        entry_move(entry, ledger->promotion.place);
    entry->when = candidate->when;
    ledger->promotion.place = entry;
}

/* A handle names the newest block that had it. */
static void list_unless_displaced(struct ledger *ledger, struct block *block)
{
    const struct event *creation = creation_of(block);
    struct block *namesake = block_named(ledger, creation);

    if (namesake && namesake->item.first.when > block->item.first.when)
        return;
    if (namesake)
        store_unlist(&ledger->store, &namesake->item.node);
    store_list(&ledger->store, &block->item.node, creation->handle, block_qualifier(creation));
}

/* The young block leaves the store, so its node's link is free to lead to the item. */
static void promote_creation(struct ledger *ledger, const struct candidate *candidate)
{
    struct young_block *young = candidate->block;
    const struct event *creation = &young->creation;
    struct block *block = item_begin(ledger, young->thread, creation, ITEM_BLOCK, sizeof *block);

    put_in_place(ledger, candidate);
    block->site = young->site;
    block->share = thread_share(ledger, young->thread, young->site->device);
    block->birth = young->birth;
    block->references = 1;
    block->is_accounted = true;
    block->is_demand = young->site->is_demand;
    block->is_watched = creation->flags & EVENT_WATCHED;
    if (creation->other)
        ++*scope_count(ledger, creation->other);
    list_unless_displaced(ledger, block);
    store_unlist(&ledger->store, &young->node);
    young->node.next = &block->item.node;
}

static void promote_end(struct ledger *ledger, struct block *block, const struct young_release *release)
{
    const struct young_block *young = release->block;

    block->state = BLOCK_FREED;
    block->references = 0;
    block->is_watched = false;
    block->free_stack = release->release.stack;
    if (young->creation.other)
        --*scope_count(ledger, young->creation.other);
    /* It was counted at its end, as if it were sure to be dropped. */
    young->site->dropped_count--;
    young->site->dropped_bytes -= young->creation.size;
    if (young_is_late(release)) {
        --*lifetimes_at(young->site, release->age);
        steps_hold_late_free(&young->thread->clocks[MEMORY_CLOCK], block);
    }
    item_end(ledger, &block->item);
    block->item.ended = release->ended;
}

/* Promotes the release, or else its result. */
static void promote_release(struct ledger *ledger, const struct candidate *candidate)
{
    const struct young_release *release = candidate->release;
    const struct event *event = candidate->when == release->began ? &release->release : &release->result;
    struct block *block = (struct block *)candidate->block->node.next;
    struct thread *thread = thread_find(ledger, event->thread);
    struct entry *entry = entry_add(ledger, thread, event);

    put_in_place(ledger, candidate);
    block->is_accounted = false;
    if (!release->ended) {
        release_open(ledger, thread, entry, block, true);
        return;
    }
    entry_give(entry, &block->item);
    if (candidate->when == release->ended)
        promote_end(ledger, block, release);
}

/* Returns the count of the candidate's event after the present one, or 0. */
static uint64_t next_event_of(const struct candidate *candidate)
{
    const struct young_release *release = candidate->release;

    if (!release)
        return 0;
    if (candidate->when < release->began)
        return release->began;
    return candidate->when < release->ended ? release->ended : 0;
}

static void promote_earliest(struct ledger *ledger)
{
    struct promotion *promotion = &ledger->promotion;
    struct candidate candidate = promotion->candidates[0];

    if (candidate.when == candidate.block->began)
        promote_creation(ledger, &candidate);
    else
        promote_release(ledger, &candidate);
    candidate.when = next_event_of(&candidate);
    if (!candidate.when && candidate.release)
        store_give_back(&ledger->store, candidate.release, sizeof *candidate.release);
    replace_earliest(promotion, candidate.when ? candidate : promotion->candidates[--promotion->count]);
}

/* Moves the place by one entry, or promotes the event that belongs there. Returns false if none was left. */
static bool place_event(struct ledger *ledger)
{
    struct promotion *promotion = &ledger->promotion;
    struct entry *place = promotion->place;

    if (!promotion->count)
        return false;
    if (place->when > promotion->candidates[0].when)
        promotion->place = place->earlier;
    else if (place->later != &ledger->entries && place->later->when < promotion->candidates[0].when)
        promotion->place = place->later;
    else
        promote_earliest(ledger);
    return true;
}

static void finish(struct ledger *ledger)
{
    struct young *young = &ledger->young;
    uint64_t steps = ledger->promotion.steps;

    if (young->dropped < steps)
        young->paused_until = ledger->now + PAUSE_A_STEP * steps;
    young->dropped = young->used = 0;
    young->unused = NULL;
    ledger->promotion.stage = NOT_PROMOTING;
}

void promotion_continue(struct ledger *ledger)
{
    struct promotion *promotion = &ledger->promotion;

    promotion->steps++;
    switch (promotion->stage) {
    case FINDING_OPEN_RELEASES:
        if (!find_open_release(promotion))
            promotion->stage = FINDING_ENDED_RELEASES;
        break;
    case FINDING_ENDED_RELEASES:
        if (!find_ended_release(promotion, &ledger->young))
            promotion->stage = FINDING_LIVE_BLOCKS;
        break;
    case FINDING_LIVE_BLOCKS:
        if (!find_live_block(promotion, &ledger->young))
            promotion->stage = PLACING_EVENTS;
        break;
    default:
        if (!place_event(ledger))
            finish(ledger);
    }
}
