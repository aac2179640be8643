/* From a thread to the ring. The steady path is inline and makes no call, so that a caller can fill in an
 * event right in its slot. */
#ifndef SHIM_WRITE_H
#define SHIM_WRITE_H

#include "record/recorder.h"

/* Goes on from a reserved `position` whose slot is not free, and returns one whose slot is. */
struct ring_claim write_claim_patiently(struct recorder *recorder, uint64_t position);

/* Does what is left of write_end() if the slot was given up, or the ring must be packed. */
void write_end_slowly(struct recorder *recorder, uint64_t position, bool is_published);

/* Sequentially consistent with recorder_end(): either it sees our position or we see `direct`. */
static inline bool is_packing_due(const struct recorder *recorder, uint64_t position)
{
    return __builtin_expect((position + 1) % STRETCH_SLOTS == 0, 0) ||
           __builtin_expect(__atomic_load_n(&recorder->direct, __ATOMIC_SEQ_CST), 0);
}

/* Claims a slot for the calling thread's event at `time`. The caller fills in all of the event, and then
 * calls write_end(). Returns false, and counts the event as lost, if the recording has stopped. */
static inline __attribute__((always_inline)) bool write_begin(struct recorder *recorder, uint64_t time,
                                                              struct ring_claim *claim)
{
    /* This is the recorder's ring, with all but its address known to the compiler. */
    const struct ring ring = ring_at(recorder->ring.header, RING_SLOTS);

    if (__builtin_expect(__atomic_load_n(&recorder->stopped, __ATOMIC_RELAXED), 0)) {
        __atomic_add_fetch(&ring.header->lost_events, 1, __ATOMIC_RELAXED);
        return false;
    }
    this_thread.last_event_time = time;
    this_thread.writing++;
    uint64_t position = ring_reserve(&ring);
    if (__builtin_expect(!ring_has_room(&ring, position) || !ring_claim(&ring, position, claim), 0))
        *claim = write_claim_patiently(recorder, position);
    this_thread.last_position = claim->position;
    return true;
}

/* Publishes the event in the claimed slot. Returns false if the write may have taken long, as when it packed
 * the ring. */
static inline __attribute__((always_inline)) bool write_end(struct recorder *recorder,
                                                            const struct ring_claim *claim)
{
    if (__builtin_expect(!ring_publish(claim), 0)) {
        write_end_slowly(recorder, claim->position, false);
        return false;
    }
    if (is_packing_due(recorder, claim->position)) {
        write_end_slowly(recorder, claim->position, true);
        return false;
    }
    this_thread.writing--;
    return !claim->has_waited;
}

#endif
