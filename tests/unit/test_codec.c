/* What the shim encodes, the analyzer decodes. */
#include <stdlib.h>
#include <zstd.h>

#include "gputrace/amending.h"
#include "gputrace/packing.h"
#include "read/source.h"
#include "record/encode.h"
#include "unit.h"

enum {
    IDS = 3000,
};

/* The encoder's only need from the rest of the shim. It never gives its memory back. */
void *map_pages(size_t size)
{
    static void *volatile kept;

    return kept = memset(aligned_alloc(4096, (size | 4095) + 1), 0, size);
}

static uint64_t any_width(GRand *random)
{
    return ((uint64_t)g_rand_int(random) << 32 | g_rand_int(random)) >> g_rand_int_range(random, 0, 64);
}

static struct batch batch; /* of the latest chunk */

/* A slot without a sequence is made finished. */
static GBytes *encode(const struct ring *ring, size_t count)
{
    static struct encoder *encoder;

    encoder = encoder ?: encoder_create();
    for (size_t i = 0; i < count; i++)
        ring->slots[i].sequence = ring->slots[i].sequence ?: i + 1;
    const struct chunk_header *chunk = encode_events(encoder, ring, 0, &count, &batch);
    if (!(chunk->flags & CHUNK_COMPRESSED))
        return g_bytes_new(chunk + 1, chunk->plain_size);
    uint8_t *plain = g_malloc(chunk->plain_size);
    assert_int_equal(ZSTD_decompress(plain, chunk->plain_size, chunk + 1, chunk->stored_size),
                     chunk->plain_size);
    return g_bytes_new_take(plain, chunk->plain_size);
}

/* Its ids are the same in the trace and in the job. */
static struct source *plain_source(struct job *job)
{
    struct source *source = source_new(job, "memory");

    for (uint32_t id = 1; id < IDS; id++) {
        g_array_append_val(source->threads, id);
        g_array_append_val(source->stacks, id);
        g_array_append_val(source->heaps, id);
        g_array_append_val(source->calls, id);
    }
    id_map_set(source->kinds, 1, 1);
    return source;
}

static struct source *decode(struct job *job, const struct ring *ring, size_t count)
{
    struct source *source = plain_source(job);
    g_autoptr(GBytes) payload = encode(ring, count);
    const uint8_t *plain = g_bytes_get_data(payload, NULL);

    assert_true(decode_events(source, (struct cursor){plain, plain + g_bytes_get_size(payload), false}));
    assert_int_equal(source->next_position, count);
    /* A fold takes the batch in place of reading the chunk back, so the two must not differ. */
    assert_true(batch.count == source->count && batch.end_position == count);
    assert_memory_equal(batch.events, source->events, batch.count * sizeof *batch.events);
    return source;
}

static void check_round_trip(struct job *job, struct ring_slot *slots, size_t count)
{
    const struct source *source =
        decode(job, &(struct ring){.slots = slots, .slot_count = CHUNK_MAX_EVENTS}, count);

    assert_int_equal(source->count, count);
    for (size_t at = 0; at < count; at++)
        assert_memory_equal(&source->events[at], &slots[at].event, sizeof(struct event));
}

/* Each field is one of `choices` values, so the fewer those are, the more the packing foresees. */
static void fill_with_repeats(struct ring_slot *slots, size_t count, int choices)
{
    g_autoptr(GRand) random = g_rand_new_with_seed((uint32_t)choices);
    uint64_t time = 0;

#define CHOICE ((uint32_t)g_rand_int_range(random, 0, choices))
    for (size_t i = 0; i < count; i++) {
        time += CHOICE % 40 * TICK_NANOSECONDS;
        slots[i].event = (struct event){.time = time,
                                        .handle = (uint64_t)CHOICE << 63 ^ (uint64_t)CHOICE << 9,
                                        .size = (uint64_t)CHOICE << 21,
                                        .other = -(uint64_t)(CHOICE / 2),
                                        .duration = CHOICE % 10 * TICK_NANOSECONDS,
                                        .stack = CHOICE * 512 % IDS,
                                        .thread = 1 + CHOICE / 3,
                                        .operation = OPERATION_FAILURE,
                                        .kind = 1,
                                        .call = (uint16_t)CHOICE,
                                        .result = -(int32_t)(CHOICE / 4)};
    }
}

TEST(events_of_every_width_come_back_as_they_were)
{
    static struct ring_slot slots[CHUNK_MAX_EVENTS];
    const size_t counts[] = {1, 255, 256, CHUNK_MAX_EVENTS};
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    struct job *job = job_new();
    uint64_t time = 0;

    for (size_t i = 0; i < CHUNK_MAX_EVENTS; i++) {
        time += any_width(random) >> 20;
        slots[i].event = (struct event){.time = time,
                                        .handle = any_width(random),
                                        .size = any_width(random),
                                        .other = any_width(random),
                                        .duration = g_rand_int(random),
                                        .flags = g_rand_int(random) & 0xff,
                                        .stack = g_rand_int(random) % IDS,
                                        .thread = 1 + g_rand_int(random) % (IDS - 1),
                                        .operation = OPERATION_FAILURE,
                                        .kind = 1,
                                        .call = (uint16_t)(g_rand_int(random) % IDS),
                                        .heap = (uint16_t)(g_rand_int(random) % IDS),
                                        .result = (int32_t)g_rand_int(random)};
    }
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        check_round_trip(job, slots, counts[i]);
    job_free(job);
}

TEST(events_that_repeat_come_back_as_they_were)
{
    static struct ring_slot slots[CHUNK_MAX_EVENTS];
    const int choices[] = {1, 2, 3, LEAD_FORM + 1, 40, FORMS - 1, FORMS, FORMS + 1};
    struct job *job = job_new();

    for (size_t i = 0; i < G_N_ELEMENTS(choices); i++) {
        fill_with_repeats(slots, CHUNK_MAX_EVENTS, choices[i]);
        check_round_trip(job, slots, CHUNK_MAX_EVENTS);
    }
    job_free(job);
}

TEST(a_handle_is_never_taken_from_the_chunk_before)
{
    static struct ring_slot slots[CHUNK_MAX_EVENTS];
    struct job *job = job_new();

    slots[0].event = slots[1].event =
        (struct event){.operation = OPERATION_FAILURE, .thread = 1, .handle = 16};
    check_round_trip(job, slots, 1);
    slots[0].event.handle = 0;
    check_round_trip(job, slots, 2);
    job_free(job);
}

/* Each try has a block of its exact size, so the sanitizer sees any read beyond the payload. */
TEST(a_cut_payload_is_refused_and_a_changed_one_is_read_within_its_bounds)
{
    struct ring_slot slots[64] = {0};
    struct job *job = job_new();
    struct source *source = plain_source(job);
    size_t size, refused = 0;

    fill_with_repeats(slots, G_N_ELEMENTS(slots), 12);
    g_autoptr(GBytes) payload = encode(&(struct ring){.slots = slots, .slot_count = 64}, 64);
    const uint8_t *whole = g_bytes_get_data(payload, &size);
    for (size_t at = 1; at < size; at++) {
        g_autofree uint8_t *cut = g_memdup2(whole, at), *changed = g_memdup2(whole, size);

        assert_false(decode_events(source, (struct cursor){cut, cut + at, false}));
        for (unsigned bit = 0; bit < 8; bit++) {
            changed[at] = (uint8_t)(whole[at] ^ 1 << bit);
            refused += !decode_events(source, (struct cursor){changed, changed + size, false});
        }
    }
    assert_true(refused > 0);
    job_free(job);
}

TEST(a_release_takes_in_only_its_own_threads_result)
{
    struct ring_slot slots[] = {
        {.event = {.operation = OPERATION_RELEASE, .thread = 1, .handle = 16}},
        {.event = {.operation = OPERATION_RESULT, .thread = 1, .result = -38, .duration = 500}},
        {.event = {.operation = OPERATION_RELEASE, .thread = 1, .handle = 32}},
        {.event = {.operation = OPERATION_RESULT, .thread = 2}},
    };
    struct job *job = job_new();
    const struct source *source = decode(job, &(struct ring){.slots = slots, .slot_count = 4}, 4);

    assert_int_equal(source->count, 3);
    assert_true(source->events[0].result == -38 && source->events[0].duration == 500);
    assert_true((source->events[0].flags & EVENT_COMPLETE) && !(source->events[1].flags & EVENT_COMPLETE));
    job_free(job);
}

TEST(an_amended_release_is_complete_and_an_open_ticket_is_withdrawn)
{
    struct ring_slot slots[] = {
        {.event = {.operation = OPERATION_RELEASE,
                   .thread = 1,
                   .other = ticket_for(0) | TICKET_AMENDED | 512}},
        {.event = {.operation = OPERATION_RELEASE, .thread = 1, .other = ticket_for(1)}},
    };
    struct job *job = job_new();
    const struct source *source = decode(job, &(struct ring){.slots = slots, .slot_count = 2}, 2);

    assert_true(source->events[0].flags == EVENT_COMPLETE && source->events[0].duration == 512);
    assert_true(!source->events[1].flags && !source->events[0].other && !source->events[1].other);
    /* After a kill the ring must still show the first as amended. */
    assert_true((slots[0].event.other & TICKET_AMENDED) && !slots[1].event.other);
    job_free(job);
}

TEST(a_hole_keeps_its_position_and_none_of_its_bytes)
{
    struct ring_slot slots[] = {
        {1, {.operation = OPERATION_RELEASE, .thread = 1, .handle = 16, .time = 512}},
        {SLOT_ABANDONED, {.operation = OPERATION_RESULT, .thread = 1, .result = 5, .time = 1024}},
        {SLOT_ABANDONED, {.operation = OPERATION_FAILURE, .thread = 2, .size = 7}},
        {4, {.operation = OPERATION_RESULT, .thread = 1, .time = 768}},
    };
    const struct event nothing = {.thread = 1, .time = 512};
    struct job *job = job_new();
    const struct source *source = decode(job, &(struct ring){.slots = slots, .slot_count = 4}, 4);

    assert_int_equal(source->count, 4);
    assert_memory_equal(&source->events[0], &slots[0].event, sizeof nothing);
    assert_memory_equal(&source->events[1], &nothing, sizeof nothing);
    assert_memory_equal(&source->events[2], &nothing, sizeof nothing);
    assert_true(source->events[3].operation == OPERATION_RESULT && source->events[3].time == 768);
    job_free(job);
}

TEST(a_chunk_ends_before_an_event_that_is_not_finished)
{
    struct ring_slot slots[] = {
        {5, {.operation = OPERATION_RELEASE, .thread = 1}},
        {2, {.operation = OPERATION_RESULT, .thread = 1}},
        {7, {.operation = OPERATION_RELEASE, .thread = 2}},
        {8, {.operation = OPERATION_RESULT, .thread = 2}},
    };
    size_t count = 4;

    encode_events(encoder_create(), &(struct ring){.slots = slots, .slot_count = 4}, 4, &count, NULL);
    assert_int_equal(count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_of_every_width_come_back_as_they_were),
        cmocka_unit_test(events_that_repeat_come_back_as_they_were),
        cmocka_unit_test(a_handle_is_never_taken_from_the_chunk_before),
        cmocka_unit_test(a_cut_payload_is_refused_and_a_changed_one_is_read_within_its_bounds),
        cmocka_unit_test(a_release_takes_in_only_its_own_threads_result),
        cmocka_unit_test(an_amended_release_is_complete_and_an_open_ticket_is_withdrawn),
        cmocka_unit_test(a_hole_keeps_its_position_and_none_of_its_bytes),
        cmocka_unit_test(a_chunk_ends_before_an_event_that_is_not_finished),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
