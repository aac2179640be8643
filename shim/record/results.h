/* The place in the ring for the result of a release.
 *
 * Threads that write at the same time wait for the counter that orders their events, and the events of others
 * then part each release from its result. So such a thread reserves both positions at once. The second stays
 * empty during the driver's call, as if its writer had been stopped there, and holds up the packer and live
 * readers. A thread therefore does this only while its releases are quick. */
#ifndef SHIM_RESULTS_H
#define SHIM_RESULTS_H

#include "record/write.h"

enum {
    QUICK_RELEASE_NS = 2000,
    /* After so many releases a thread finds out again whether others are writing. */
    RELEASES_WITH_RESERVATION = UINT8_MAX,
};

/* Is write_begin() for a release, and may make a `reservation` for its result. */
static inline __attribute__((always_inline)) bool write_begin_release(struct recorder *recorder,
                                                                      uint64_t time, struct ring_claim *claim,
                                                                      struct reservation *reservation)
{
    if (__builtin_expect(!this_thread.reservations_left, 1) ||
        __atomic_load_n(&recorder->direct, __ATOMIC_RELAXED))
        return write_begin(recorder, time, claim);
    if (!write_enter(recorder, time))
        return false;
    uint64_t position = ring_reserve_two(&recorder->ring);
    this_thread.reservations_left--;
    *reservation = (struct reservation){recorder, position + 1};
    write_claim(recorder, position, claim);
    return true;
}

/* Fills a reserved position with an event that means nothing. */
void write_cancel_reservation(struct recorder *recorder, uint64_t position, uint64_t time);

/* Is write_begin() for the result of a release that `started` earlier. It uses the reservation up. */
static inline __attribute__((always_inline)) bool write_begin_result(struct recorder *recorder,
                                                                     uint64_t started, uint64_t time,
                                                                     struct ring_claim *claim,
                                                                     struct reservation *reservation)
{
    uint64_t adjacent = this_thread.last_position + 1;
    bool is_quick = time - started < QUICK_RELEASE_NS;

    /* A child that was forked inside the call has another recorder, and the position is its parent's. */
    if (reservation->recorder == recorder) {
        reservation->recorder = NULL;
        /* What the thread wrote during the call, as in a driver's callback, must come before the result. */
        if (is_quick && reservation->position == adjacent) {
            this_thread.writing++;
            write_claim(recorder, adjacent, claim);
            return true;
        }
        write_cancel_reservation(recorder, reservation->position, started);
        return write_begin(recorder, time, claim);
    }
    if (!write_begin(recorder, time, claim))
        return false;
    if (__builtin_expect(claim->position != adjacent, 0) && is_quick)
        this_thread.reservations_left = RELEASES_WITH_RESERVATION;
    return true;
}

#endif
