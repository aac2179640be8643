/* Many writers, one packer at a time. A slot belongs to its writer from reserve until publish, even if the
 * packer has given up waiting for it. doc/architecture.md has the protocol and names its model. */
#ifndef SHIM_RING_H
#define SHIM_RING_H

#include "gputrace/format.h"

/* Both are greater than any position, which is how later writers know to pass the slot by. */
#define SLOT_ABANDONED (1ULL << 63)
#define SLOT_RETURNED (1ULL << 62)

enum {
    PREFETCH_DISTANCE = 4,
};

struct ring {
    struct ring_header *header;
    struct ring_slot *slots;
    uint64_t slot_count; /* a power of two */
};

/* Returns the size of a ring with this many slots, including its header. */
static inline size_t ring_bytes(uint64_t slot_count)
{
    return sizeof(struct ring_header) + slot_count * sizeof(struct ring_slot);
}

/* Returns the ring that begins with `header`. */
static inline struct ring ring_at(struct ring_header *header, uint64_t slot_count)
{
    return (struct ring){header, (struct ring_slot *)(header + 1), slot_count};
}

/* Returns the slot for `position`. */
static inline struct ring_slot *ring_slot(const struct ring *ring, uint64_t position)
{
    return &ring->slots[position & (ring->slot_count - 1)];
}

/* Asks for a cache line that is about to be written. A plain prefetch would leave another processor its copy,
 * and the write would then wait for that processor a second time. */
static inline void prefetch_for_writing(const void *address)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)address));
#else
    __builtin_prefetch(address, 1);
#endif
}

/* Asks for the slot that is `distance` past `slot`. It does not wrap round, since a prefetch cannot fault. */
static inline __attribute__((always_inline)) void ring_prefetch(const struct ring_slot *slot, size_t distance)
{
    __builtin_prefetch((const void *)((uintptr_t)slot + distance * sizeof *slot));
}

/* Says that ring_reserve() is coming. If another thread wrote last, its processor can hand the counter over
 * meanwhile. */
static inline void ring_prepare(const struct ring *ring)
{
    prefetch_for_writing(&ring->header->head);
}

/* Returns a new position for the caller to fill. One counter orders all events, so an event caused by
 * another has the later position. */
static inline uint64_t ring_reserve(const struct ring *ring)
{
    return __atomic_fetch_add(&ring->header->head, 1, __ATOMIC_SEQ_CST);
}

/* Returns the first position that has not been reserved. */
static inline uint64_t ring_head(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->head, __ATOMIC_SEQ_CST);
}

/* Returns the first position that has not been packed. Without the acquire, a writer could overwrite a slot
 * that the packer is still reading. */
static inline uint64_t ring_tail(const struct ring *ring)
{
    return __atomic_load_n(&ring->header->tail, __ATOMIC_ACQUIRE);
}

/* Returns whether the earlier event in the slot for `position` has been packed. */
static inline bool ring_has_room(const struct ring *ring, uint64_t position)
{
    return position < ring_tail(ring) + ring->slot_count;
}

/* A slot that a writer may fill. */
struct ring_claim {
    struct ring_slot *slot;
    uint64_t position;
    uint64_t seen;   /* the slot's sequence when it was claimed */
    bool has_waited; /* for room in the ring */
};

/* Claims the slot for a reserved `position` for which the ring has room. Returns false if the packer has
 * given the slot up. The writer must then give it back, and reserve another position. */
static inline __attribute__((always_inline)) bool ring_claim(const struct ring *ring, uint64_t position,
                                                             struct ring_claim *claim)
{
    claim->slot = ring_slot(ring, position);
    claim->position = position;
    claim->has_waited = false;
    prefetch_for_writing(claim->slot);
    /* A program that works between its calls has long pushed a slot out of the processor's caches. */
    ring_prefetch(claim->slot, PREFETCH_DISTANCE);
    claim->seen = __atomic_load_n(&claim->slot->sequence, __ATOMIC_ACQUIRE);
    return claim->seen <= position;
}

/* Shows the event in a claimed slot to the packer. Returns false as ring_claim() does, and the event then
 * stays in the slot until that is given back. */
static inline __attribute__((always_inline)) bool ring_publish(const struct ring_claim *claim)
{
    uint64_t seen = claim->seen;

    /* Release: publishes the event. A plain store could undo the packer's SLOT_ABANDONED. */
    return __atomic_compare_exchange_n(&claim->slot->sequence, &seen, claim->position + 1, false,
                                       __ATOMIC_SEQ_CST, __ATOMIC_RELAXED);
}

/* Lets the packer reuse the slot, if it was given up at `position` and not in an earlier lap. */
static inline void ring_give_back(const struct ring *ring, uint64_t position)
{
    struct ring_slot *slot = ring_slot(ring, position);

    /* Release: our late write to the event must not land after the slot's next owner's. */
    if (__atomic_load_n(&slot->sequence, __ATOMIC_RELAXED) == (SLOT_ABANDONED | position))
        __atomic_store_n(&slot->sequence, SLOT_RETURNED, __ATOMIC_RELEASE);
}

/* Lays an empty ring out in zeroed `memory` of ring_bytes(). `token` ties it to its trace. */
void ring_init(struct ring *ring, void *memory, uint64_t slot_count, uint64_t token);

/* The rest is for the one packer. */

/* Steps over the slots at the tail that were given up. Returns how many positions are reserved from there on,
 * up to `most`, or 0 if the first is not finished. The packer tests the others as it comes to them, since a
 * pass of its own would only wait for memory. */
size_t ring_peek(const struct ring *ring, size_t most);

/* Returns whether the event at `position` is whole. Without the acquire the packer could read half of it. */
static inline bool ring_is_finished(const struct ring *ring, uint64_t position)
{
    return __atomic_load_n(&ring_slot(ring, position)->sequence, __ATOMIC_ACQUIRE) == position + 1;
}

/* Returns whether a position that is not finished, and follows one that is being packed, is a hole: it will
 * never have an event, and the chunk can go on past it. Its slot was given up in an earlier lap, and only the
 * packer makes such a slot usable again. A late writer may be changing its bytes. */
bool ring_is_hole(const struct ring *ring, uint64_t position);

/* Moves the tail past `count` events, which frees their slots. */
void ring_consume(const struct ring *ring, size_t count);
/* Stops waiting for the writer of the slot at the tail. */
void ring_abandon_tail(const struct ring *ring);

#endif
