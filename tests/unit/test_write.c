/* One thread plays both the writer and the packer, so that a slot is given up at a chosen step of a write. */
#include <string.h>

#include "record/results.h"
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
    this_thread = (struct thread){.id = THREAD};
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

static struct reservation write_release(void)
{
    struct reservation reservation = {0};
    struct ring_claim claim;

    if (write_begin_release(&recorder, 0, &claim, &reservation)) {
        claim.slot->event = (struct event){.operation = OPERATION_RELEASE};
        write_end(&recorder, &claim);
    }
    return reservation;
}

/* Returns the position that the result got. */
static uint64_t write_result(struct reservation reservation, uint64_t duration)
{
    struct ring_claim claim;

    if (!write_begin_result(&recorder, 0, duration, &claim, &reservation))
        return UINT64_MAX;
    claim.slot->event = (struct event){.operation = OPERATION_RESULT};
    write_end(&recorder, &claim);
    assert_int_equal(this_thread.writing, 0);
    assert_true(ring_is_finished(&recorder.ring, claim.position));
    return claim.position;
}

/* Returns the position of the result of a release during which another thread reserves one. */
static uint64_t release_beside_other_thread(uint64_t duration)
{
    struct reservation reservation = write_release();

    ring_reserve(&recorder.ring);
    return write_result(reservation, duration);
}

TEST(a_thread_that_is_alone_reserves_nothing_ahead)
{
    assert_int_equal(write_result(write_release(), 0), 1);
    assert_null(write_release().recorder);
    assert_int_equal(ring_head(&recorder.ring), 3);
}

TEST(a_result_stays_beside_its_release_once_another_thread_has_come_between)
{
    assert_int_equal(release_beside_other_thread(0), 2);
    assert_int_equal(release_beside_other_thread(0), 4);
    assert_int_equal(ring_head(&recorder.ring), 6);
}

TEST(a_slow_release_starts_no_reservations)
{
    assert_int_equal(release_beside_other_thread(QUICK_RELEASE_NS), 2);
    assert_null(write_release().recorder);
}

TEST(a_slow_release_leaves_its_reservation_empty_and_ends_them)
{
    this_thread.reservations_left = 2;
    assert_int_equal(release_beside_other_thread(QUICK_RELEASE_NS), 3);
    assert_true(ring_is_finished(&recorder.ring, 1));
    assert_int_equal(recorder.ring.slots[1].event.operation, OPERATION_NOTHING);
    assert_null(write_release().recorder);
}

TEST(a_result_comes_after_what_its_thread_wrote_during_the_call)
{
    this_thread.reservations_left = 1;
    struct reservation reservation = write_release();

    write_handle(false);
    assert_int_equal(write_result(reservation, 0), 3);
    assert_true(ring_is_finished(&recorder.ring, 1));
    assert_int_equal(recorder.ring.slots[2].event.operation, OPERATION_CREATE);
}

TEST(a_result_whose_reservation_was_given_up_moves_on)
{
    this_thread.reservations_left = 1;
    struct reservation reservation = write_release();

    ring_consume(&recorder.ring, 1);
    ring_abandon_tail(&recorder.ring);
    assert_int_equal(write_result(reservation, 0), 2);
    assert_true(recorder.ring.slots[1].sequence == SLOT_RETURNED);
}

TEST(a_result_never_comes_before_a_release_that_had_to_move)
{
    this_thread.reservations_left = 1;
    recorder.ring.slots[0].sequence = SLOT_ABANDONED;
    assert_int_equal(write_result(write_release(), 0), 3);
    assert_int_equal(recorder.ring.slots[1].event.operation, OPERATION_NOTHING);
    assert_int_equal(recorder.ring.slots[2].event.operation, OPERATION_RELEASE);
}

TEST(a_recording_that_appends_each_event_reserves_nothing_ahead)
{
    this_thread.reservations_left = 1;
    recorder.direct = true;
    assert_null(write_release().recorder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_undisturbed_event_takes_one_position, fresh_recorder),
        cmocka_unit_test_setup(an_event_whose_slot_was_given_up_moves_to_the_next_position, fresh_recorder),
        cmocka_unit_test_setup(a_slot_that_was_given_up_in_an_earlier_lap_stays_its_writers, fresh_recorder),
        cmocka_unit_test_setup(a_write_that_packs_or_looks_for_another_slot_is_slow, fresh_recorder),
        cmocka_unit_test_setup(a_stopped_recording_only_counts_the_event, fresh_recorder),
        cmocka_unit_test_setup(a_thread_that_is_alone_reserves_nothing_ahead, fresh_recorder),
        cmocka_unit_test_setup(a_result_stays_beside_its_release_once_another_thread_has_come_between,
                               fresh_recorder),
        cmocka_unit_test_setup(a_slow_release_starts_no_reservations, fresh_recorder),
        cmocka_unit_test_setup(a_slow_release_leaves_its_reservation_empty_and_ends_them, fresh_recorder),
        cmocka_unit_test_setup(a_result_comes_after_what_its_thread_wrote_during_the_call, fresh_recorder),
        cmocka_unit_test_setup(a_result_whose_reservation_was_given_up_moves_on, fresh_recorder),
        cmocka_unit_test_setup(a_result_never_comes_before_a_release_that_had_to_move, fresh_recorder),
        cmocka_unit_test_setup(a_recording_that_appends_each_event_reserves_nothing_ahead, fresh_recorder),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
