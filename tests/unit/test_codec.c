/* What the shim encodes, the analyzer decodes. */
#include <stdlib.h>
#include <zstd.h>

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

static struct source *decode(struct job *job, const struct ring *ring, size_t count)
{
    static struct encoder *encoder;
    struct source *source = source_new(job, "memory");

    encoder = encoder ?: encoder_create();
    const struct chunk_header *chunk = encode_events(encoder, ring, 0, count);
    g_autofree uint8_t *plain = g_malloc(chunk->plain_size);
    if (chunk->flags & CHUNK_COMPRESSED)
        assert_int_equal(ZSTD_decompress(plain, chunk->plain_size, chunk + 1, chunk->stored_size),
                         chunk->plain_size);
    else
        memcpy(plain, chunk + 1, chunk->plain_size);
    for (uint32_t id = 1; id < IDS; id++) {
        g_array_append_val(source->threads, id);
        g_array_append_val(source->stacks, id);
        g_array_append_val(source->heaps, id);
        g_array_append_val(source->calls, id);
    }
    id_map_set(source->kinds, 1, 1);
    assert_true(decode_events(source, (struct cursor){plain, plain + chunk->plain_size, false}));
    assert_int_equal(source->next_position, count);
    return source;
}

TEST(events_of_every_width_come_back_as_they_were)
{
    static struct ring_slot slots[CHUNK_MAX_EVENTS];
    const struct ring ring = {.slots = slots, .slot_count = CHUNK_MAX_EVENTS};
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
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        const struct source *source = decode(job, &ring, counts[i]);
        assert_int_equal(source->count, counts[i]);
        for (size_t at = 0; at < counts[i]; at++)
            assert_memory_equal(&source->events[at], &slots[at].event, sizeof(struct event));
    }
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_of_every_width_come_back_as_they_were),
        cmocka_unit_test(a_release_takes_in_only_its_own_threads_result),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
