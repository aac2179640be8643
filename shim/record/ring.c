#include "record/ring.h"

#include <string.h>

void ring_init(struct ring *ring, void *memory, uint64_t slot_count, uint64_t token)
{
    *ring = ring_at(memory, slot_count);
    ring->header->token = token;
    ring->header->slot_count = slot_count;
    memcpy(ring->header->magic, RING_MAGIC, MAGIC_SIZE);
}

void ring_consume(const struct ring *ring, size_t count)
{
    /* Release: pairs with ring_tail(). */
    __atomic_store_n(&ring->header->tail, ring_tail(ring) + count, __ATOMIC_RELEASE);
}

static void step_over_given_up(const struct ring *ring, uint64_t head)
{
    for (uint64_t tail = ring_tail(ring); tail < head; tail++) {
        struct ring_slot *slot = ring_slot(ring, tail);
        uint64_t seen = __atomic_load_n(&slot->sequence, __ATOMIC_ACQUIRE);

        if (seen == SLOT_RETURNED) {
            /* It will look committed to whoever reads the ring after a kill, so it must say nothing. */
            slot->event.operation = OPERATION_NOTHING;
            __atomic_store_n(&slot->sequence, tail + 1, __ATOMIC_RELEASE);
        } else if (!(seen & SLOT_ABANDONED)) {
            return;
        }
        ring_consume(ring, 1);
    }
}

/* A thread that is not running keeps its slot for many laps, and each hole would otherwise end a chunk. The
 * trace has an empty event in its place, with the time and thread of the event before. That only means
 * nothing to a report if the event before has already shown the thread at work. */
bool ring_is_hole(const struct ring *ring, uint64_t position)
{
    if (!(__atomic_load_n(&ring_slot(ring, position)->sequence, __ATOMIC_RELAXED) & SLOT_ABANDONED))
        return false;
    const struct event *before = &ring_slot(ring, position - 1)->event;
    return !ring_is_finished(ring, position - 1) ||
           (before->operation >= OPERATION_CREATE && before->operation <= OPERATION_RESULT);
}

size_t ring_peek(const struct ring *ring, size_t most)
{
    uint64_t head = ring_head(ring);

    step_over_given_up(ring, head);
    uint64_t tail = ring_tail(ring);
    if (!ring_is_finished(ring, tail))
        return 0;
    return head - tail < most ? head - tail : most;
}

void ring_abandon_tail(const struct ring *ring)
{
    uint64_t tail = ring_tail(ring);
    struct ring_slot *slot = ring_slot(ring, tail);
    uint64_t seen = __atomic_load_n(&slot->sequence, __ATOMIC_RELAXED);

    /* If this fails the writer has just committed, and its event is packed after all. */
    if (tail < ring_head(ring) && seen <= tail)
        __atomic_compare_exchange_n(&slot->sequence, &seen, SLOT_ABANDONED | tail, false, __ATOMIC_SEQ_CST,
                                    __ATOMIC_RELAXED);
}
