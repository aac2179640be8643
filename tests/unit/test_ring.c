#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#include "record/ring.h"
#include "unit.h"

enum {
    SLOTS = 64,
    WRITERS = 4,
    EVENTS_EACH = 50000,
};

static _Alignas(128) char memory[sizeof(struct ring_header) + SLOTS * sizeof(struct ring_slot)];
static struct ring ring;

static int fresh_ring(void **state)
{
    (void)state;
    memset(memory, 0, sizeof memory);
    ring_init(&ring, memory, SLOTS, 1);
    return 0;
}

static bool commit_event(uint64_t position, const struct event *event)
{
    struct ring_claim claim;

    if (ring_claim(&ring, position, &claim)) {
        claim.slot->event = *event;
        if (ring_publish(&claim))
            return true;
    }
    ring_give_back(&ring, position);
    return false;
}

static bool commit(uint64_t position, uint64_t handle)
{
    return commit_event(position, &(struct event){.operation = OPERATION_CREATE, .handle = handle});
}

/* Returns how many positions the next chunk would take. */
static size_t packable(void)
{
    size_t most = ring_peek(&ring, SLOTS), count = 0;

    while (count < most && (ring_is_finished(&ring, ring_tail(&ring) + count) ||
                            ring_is_hole(&ring, ring_tail(&ring) + count)))
        count++;
    return count;
}

/* Returns how many of the writes were taken. */
static unsigned write_and_pack(unsigned count)
{
    unsigned taken = 0;

    while (count--) {
        taken += commit(ring_reserve(&ring), 1);
        ring_consume(&ring, packable());
    }
    return taken;
}

TEST(an_unfinished_slot_holds_back_those_after_it)
{
    uint64_t slow = ring_reserve(&ring);

    assert_true(commit(ring_reserve(&ring), 2));
    assert_int_equal(packable(), 0);
    assert_true(commit(slow, 1));
    assert_int_equal(packable(), 2);
}

TEST(a_full_ring_has_no_room_until_it_is_packed)
{
    for (unsigned i = 0; i < SLOTS; i++)
        assert_true(commit(ring_reserve(&ring), i));
    assert_false(ring_has_room(&ring, SLOTS));
    ring_consume(&ring, ring_peek(&ring, 1));
    assert_true(ring_has_room(&ring, SLOTS));
    assert_false(ring_has_room(&ring, SLOTS + 1));
}

TEST(an_abandoned_slot_is_passed_by_until_its_writer_returns_it)
{
    uint64_t stopped = ring_reserve(&ring);

    ring_abandon_tail(&ring);
    assert_int_equal(write_and_pack(3 * SLOTS - 1), 3 * SLOTS - 3);
    assert_false(commit(stopped, 7));
    assert_int_equal(write_and_pack(SLOTS), SLOTS - 1);
    assert_int_equal(ring.slots[0].event.operation, OPERATION_NOTHING);
    assert_int_equal(write_and_pack(SLOTS), SLOTS);
}

TEST(an_abandoned_slot_is_a_hole_only_after_a_sign_of_work)
{
    for (unsigned lap = 0; lap <= 2; lap++) {
        struct event first = {.operation = lap == 2 ? OPERATION_RANGE_END : OPERATION_CREATE};

        assert_true(commit_event(ring_reserve(&ring), &first));
        uint64_t second = ring_reserve(&ring);
        if (lap)
            assert_false(commit(second, 1));
        for (unsigned i = 2; i < SLOTS; i++)
            assert_true(commit(ring_reserve(&ring), 1));
        assert_int_equal(packable(), lap == 1 ? SLOTS : 1);
        ring_consume(&ring, 1);
        ring_abandon_tail(&ring);
        ring_consume(&ring, packable());
    }
}

TEST(a_finished_or_unreserved_slot_is_not_abandoned)
{
    ring_abandon_tail(&ring);
    assert_true(commit(ring_reserve(&ring), 1));
    ring_abandon_tail(&ring);
    assert_int_equal(packable(), 1);
}

static void *write_all(void *writer)
{
    for (uint64_t number = 0; number < EVENTS_EACH;) {
        uint64_t position = ring_reserve(&ring);
        while (!ring_has_room(&ring, position))
            sched_yield();
        number += commit_event(position, &(struct event){.operation = OPERATION_CREATE,
                                                         .thread = (uint32_t)(uintptr_t)writer,
                                                         .handle = number,
                                                         .size = ~number});
    }
    return NULL;
}

/* The packer has no patience at all, so slots are abandoned all the time. */
TEST(racing_writers_lose_repeat_and_tear_nothing)
{
    pthread_t writers[WRITERS];
    uint64_t expected[WRITERS] = {0};

    for (uintptr_t i = 0; i < WRITERS; i++)
        pthread_create(&writers[i], NULL, write_all, (void *)i);
    for (uint64_t seen = 0; seen < (uint64_t)WRITERS * EVENTS_EACH;) {
        size_t count = packable();
        for (size_t i = 0; i < count; i++) {
            const struct event *event = &ring_slot(&ring, ring_tail(&ring) + i)->event;
            if (!ring_is_finished(&ring, ring_tail(&ring) + i))
                continue;
            seen++;
            assert_int_equal(event->handle, expected[event->thread]++);
            assert_int_equal(event->size, ~event->handle);
        }
        ring_consume(&ring, count);
        if (!count) {
            ring_abandon_tail(&ring);
            sched_yield();
        }
    }
    for (unsigned i = 0; i < WRITERS; i++)
        pthread_join(writers[i], NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(an_unfinished_slot_holds_back_those_after_it, fresh_ring),
        cmocka_unit_test_setup(a_full_ring_has_no_room_until_it_is_packed, fresh_ring),
        cmocka_unit_test_setup(an_abandoned_slot_is_passed_by_until_its_writer_returns_it, fresh_ring),
        cmocka_unit_test_setup(an_abandoned_slot_is_a_hole_only_after_a_sign_of_work, fresh_ring),
        cmocka_unit_test_setup(a_finished_or_unreserved_slot_is_not_abandoned, fresh_ring),
        cmocka_unit_test_setup(racing_writers_lose_repeat_and_tear_nothing, fresh_ring),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
