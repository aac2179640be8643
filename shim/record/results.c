#include "record/results.h"

void write_cancel_reservation(struct recorder *recorder, uint64_t position, uint64_t time)
{
    struct ring_claim claim;

    this_thread.reservations_left = 0;
    this_thread.writing++;
    write_claim(recorder, position, &claim);
    claim.slot->event =
        (struct event){.operation = OPERATION_NOTHING, .time = time, .thread = this_thread.id};
    write_end(recorder, &claim);
}
