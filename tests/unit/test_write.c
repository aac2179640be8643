/* One thread plays both the writer and the packer, so that a slot is given up at a chosen step of a write. */
#include <string.h>

#include "record/tickets.h"
#include "record/write.h"
#include "unit.h"

enum {
    THREAD = 3,
    HANDLE = 0x1000,
};

__thread struct thread this_thread;
static _Alignas(128) char memory[sizeof(struct ring_header) + RING_SLOTS * sizeof(struct ring_slot)];
static struct recorder recorder;
static uint64_t packed_after;

void recorder_make_room(struct recorder *own, uint64_t position)
{
    assert_true(ring_has_room(&own->ring, position));
}

void recorder_after_commit(struct recorder *own, uint64_t position)
{
    assert_true(ring_is_finished(&own->ring, position));
    packed_after = position;
}

static int fresh_recorder(void **state)
{
    (void)state;
    memset(memory, 0, sizeof memory);
    memset(&recorder, 0, sizeof recorder);
    ring_init(&recorder.ring, memory, RING_SLOTS, 1);
    this_thread.id = THREAD;
    packed_after = 0;
    return 0;
}

/* Returns what write_end() does, or false if the write does not begin. */
static bool write_handle(bool is_given_up)
{
    struct ring_claim claim;

    if (!write_begin(&recorder, 0, &claim))
        return false;
    claim.slot->event = (struct event){.operation = OPERATION_CREATE, .handle = HANDLE};
    if (is_given_up)
        ring_abandon_tail(&recorder.ring);
    return write_end(&recorder, &claim);
}

TEST(an_undisturbed_event_takes_one_position)
{
    assert_true(write_handle(false));
    assert_int_equal(ring_head(&recorder.ring), 1);
    assert_true(ring_is_finished(&recorder.ring, 0));
    assert_int_equal(recorder.ring.slots[0].event.handle, HANDLE);
    assert_int_equal(this_thread.writing, 0);
}

TEST(an_event_whose_slot_was_given_up_moves_to_the_next_position)
{
    recorder.direct = true;
    assert_false(write_handle(true));
    assert_true(recorder.ring.slots[0].sequence == SLOT_RETURNED);
    assert_int_equal(ring_head(&recorder.ring), 2);
    assert_int_equal(recorder.ring.slots[1].event.handle, HANDLE);
    assert_int_equal(packed_after, 1);
    assert_int_equal(this_thread.writing, 0);
}

TEST(a_slot_that_was_given_up_in_an_earlier_lap_stays_its_writers)
{
    recorder.ring.header->head = recorder.ring.header->tail = RING_SLOTS;
    recorder.ring.slots[0].sequence = SLOT_ABANDONED;
    recorder_write(&recorder, &(struct event){.handle = HANDLE});
    assert_true(recorder.ring.slots[0].sequence == SLOT_ABANDONED);
    assert_int_equal(recorder.ring.slots[0].event.handle, 0);
    assert_true(ring_is_finished(&recorder.ring, RING_SLOTS + 1));
    assert_int_equal(recorder.ring.slots[1].event.thread, THREAD);
}

TEST(a_write_that_packs_or_looks_for_another_slot_is_slow)
{
    recorder.ring.header->head = STRETCH_SLOTS - 1;
    assert_false(write_handle(false));
    assert_int_equal(packed_after, STRETCH_SLOTS - 1);
    recorder.ring.slots[STRETCH_SLOTS].sequence = SLOT_ABANDONED;
    assert_false(write_handle(false));
    assert_true(write_handle(false));
}

TEST(a_stopped_recording_only_counts_the_event)
{
    recorder.stopped = true;
    write_handle(false);
    assert_int_equal(recorder.ring.header->lost_events, 1);
    assert_int_equal(ring_head(&recorder.ring), 0);
    assert_int_equal(this_thread.writing, 0);
}

static struct open_ticket write_release(void)
{
    struct ring_claim claim;

    if (!write_begin(&recorder, 0, &claim))
        return (struct open_ticket){0};
    claim.slot->event = (struct event){.operation = OPERATION_RELEASE, .other = ticket_for(claim.position)};
    write_end(&recorder, &claim);
    return (struct open_ticket){&recorder, claim.position, ticket_for(claim.position)};
}

static struct event *first_event(void)
{
    return &recorder.ring.slots[0].event;
}

TEST(a_quick_success_amends_its_release_and_takes_no_position)
{
    struct open_ticket open = write_release();

    ring_reserve(&recorder.ring);
    assert_true(event_awaits_amendment(first_event()));
    assert_true(ticket_amend(&recorder, &open, true, 768));
    struct event release = event_without_ticket(*first_event());
    assert_true(release.flags == EVENT_COMPLETE && release.duration == 768 && !release.other);
    assert_int_equal(ring_head(&recorder.ring), 2);
}

TEST(a_failure_or_a_slow_call_withdraws_the_ticket)
{
    struct open_ticket failed = write_release();

    assert_false(ticket_amend(&recorder, &failed, false, 0));
    struct open_ticket slow = write_release();
    assert_false(ticket_amend(&recorder, &slow, true, QUICK_RELEASE_NS));
    assert_true(!first_event()->other && !recorder.ring.slots[1].event.other);
}

TEST(a_release_is_not_amended_after_its_thread_wrote_during_the_call)
{
    struct open_ticket open = write_release();

    write_handle(false);
    assert_false(ticket_amend(&recorder, &open, true, 0));
    assert_int_equal(first_event()->other, 0);
}

TEST(a_ticket_that_the_packer_has_closed_stays_closed)
{
    struct open_ticket open = write_release();

    assert_int_equal(ticket_close(first_event()), 0);
    assert_false(ticket_amend(&recorder, &open, true, 0));
    assert_int_equal(first_event()->other, 0);
}

TEST(a_late_writer_leaves_the_next_laps_release_alone)
{
    struct open_ticket open = write_release();

    first_event()->other = ticket_for(RING_SLOTS);
    assert_false(ticket_amend(&recorder, &open, true, 0));
    assert_true(first_event()->other == ticket_for(RING_SLOTS));
}

TEST(a_forked_child_leaves_its_parents_release_alone)
{
    static struct recorder childs;
    struct open_ticket open = write_release();

    assert_false(ticket_amend(&childs, &open, true, 0));
    assert_true(event_awaits_amendment(first_event()));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_undisturbed_event_takes_one_position, fresh_recorder),
        cmocka_unit_test_setup(an_event_whose_slot_was_given_up_moves_to_the_next_position, fresh_recorder),
        cmocka_unit_test_setup(a_slot_that_was_given_up_in_an_earlier_lap_stays_its_writers, fresh_recorder),
        cmocka_unit_test_setup(a_write_that_packs_or_looks_for_another_slot_is_slow, fresh_recorder),
        cmocka_unit_test_setup(a_stopped_recording_only_counts_the_event, fresh_recorder),
        cmocka_unit_test_setup(a_quick_success_amends_its_release_and_takes_no_position, fresh_recorder),
        cmocka_unit_test_setup(a_failure_or_a_slow_call_withdraws_the_ticket, fresh_recorder),
        cmocka_unit_test_setup(a_release_is_not_amended_after_its_thread_wrote_during_the_call,
                               fresh_recorder),
        cmocka_unit_test_setup(a_ticket_that_the_packer_has_closed_stays_closed, fresh_recorder),
        cmocka_unit_test_setup(a_late_writer_leaves_the_next_laps_release_alone, fresh_recorder),
        cmocka_unit_test_setup(a_forked_child_leaves_its_parents_release_alone, fresh_recorder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
