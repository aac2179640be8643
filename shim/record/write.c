#include "record/write.h"

struct ring_claim write_claim_patiently(struct recorder *recorder, uint64_t position)
{
    struct ring_claim claim;

    for (;; position = ring_reserve(&recorder->ring)) {
        recorder_make_room(recorder, position);
        if (ring_claim(&recorder->ring, position, &claim))
            break;
        ring_give_back(&recorder->ring, position);
    }
    claim.has_waited = true;
    return claim;
}

void write_end_slowly(struct recorder *recorder, uint64_t position, bool is_published)
{
    const struct ring *ring = &recorder->ring;

    while (!is_published) {
        struct event event = ring_slot(ring, position)->event;

        ring_give_back(ring, position);
        struct ring_claim claim = write_claim_patiently(recorder, ring_reserve(ring));
        claim.slot->event = event;
        position = this_thread.last_position = claim.position;
        is_published = ring_publish(&claim);
    }
    if (is_packing_due(recorder, position))
        recorder_after_commit(recorder, position);
    this_thread.writing--;
}

void recorder_write(struct recorder *recorder, const struct event *event)
{
    struct ring_claim claim;

    if (!write_begin(recorder, event->time, &claim))
        return;
    claim.slot->event = *event;
    claim.slot->event.thread = this_thread.id;
    write_end(recorder, &claim);
}
