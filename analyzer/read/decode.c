/* The inverse of shim/record/encode.c. */
#include "read/format1.h"

/* No machine has this much, and sums of smaller sizes cannot overflow in any trace that fits on a disk. */
#define LARGEST_BLOCK (1ULL << 50)

/* Returns false if the event must not be passed over. */
static __attribute__((noinline, cold)) bool skip_unknown_operation(struct source *source, struct event *event)
{
    if (event->operation < FIRST_OPTIONAL)
        return source_meets_unknown(source, "an event with operation", event->operation);
    *event = (struct event){.time = event->time, .thread = event->thread};
    return true;
}

static __attribute__((noinline, cold)) void skip_unknown_kind(struct source *source, struct event *event)
{
    source->process->has_unknown_kinds = true;
    /* A release stays, because its result must still find it. */
    if (event->operation != OPERATION_RELEASE)
        event->operation = OPERATION_NOTHING;
}

static inline bool translate(struct source *source, struct event *event)
{
    if (event->operation >= OPERATION_COUNT && !skip_unknown_operation(source, event))
        return false;
    uint32_t heap = id_map_get(source->heaps, event->heap), kind = id_map_get(source->kinds, event->kind);

    if (event->stack >= source->stacks->len || (event->heap && !heap) ||
        (event->operation == OPERATION_CREATE && event->size > LARGEST_BLOCK))
        return false;
    if (!kind && (event->kind || event->operation == OPERATION_CREATE))
        skip_unknown_kind(source, event);
    event->heap = (uint16_t)heap;
    event->kind = (uint8_t)kind;
    event->call = (uint16_t)id_map_get(source->calls, event->call);
    event->thread = id_map_get(source->threads, event->thread);
    event->stack = g_array_index(source->stacks, uint32_t, event->stack);
    if (event->operation == OPERATION_MARK || event->operation == OPERATION_RANGE_BEGIN) {
        if (event->other >= source->texts->len)
            return false;
        event->other = g_array_index(source->texts, uint32_t, event->other);
    }
    event->time = source->last_time = MAX(source->last_time, source_time(source, event->time));
    return event->thread != 0;
}

bool translate_event(struct source *source, struct event *event)
{
    if (source->header.version == 1)
        format1_convert_plain(source, event);
    return translate(source, event);
}

static int64_t unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ -(value & 1));
}

bool decode_events(struct source *source, struct cursor payload)
{
    struct predictor predictors[PREDICTORS];
    struct cursor columns[COLUMN_COUNT];
    uint64_t sizes[COLUMN_COUNT], position = take_number(&payload), count = take_number(&payload);
    uint64_t time = 0, handle = 0, thread = 0;

    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        sizes[column] = take_number(&payload);
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        columns[column] = take_exactly(&payload, sizes[column]);
    if (payload.failed || count > CHUNK_MAX_EVENTS || sizes[COLUMN_CHANGES] != count)
        return false;
    source_reserve(source, count);
    memset(predictors, 0, sizeof predictors);
    for (size_t i = 0; i < count; i++) {
        unsigned changes = columns[COLUMN_CHANGES].at[i];
        uint32_t stack = (uint32_t)take_number(&columns[COLUMN_STACK]);
        struct predictor *predicted = &predictors[stack % PREDICTORS];
        struct event *event = &source->events[i];

        if (changes & CHANGE_ACTION)
            predicted->action = take_number(&columns[COLUMN_REST]);
        if (changes & CHANGE_RESULT)
            predicted->result = take_number(&columns[COLUMN_REST]);
        if (changes & CHANGE_SIZE)
            predicted->size = take_number(&columns[COLUMN_SIZE]);
        if (changes & CHANGE_OTHER)
            predicted->other = take_number(&columns[COLUMN_REST]);
        if (changes & CHANGE_THREAD)
            thread = take_number(&columns[COLUMN_REST]);
        if (changes & (CHANGE_HANDLE | CHANGE_HANDLE_ALIGNED))
            handle += (uint64_t)unzigzag(take_number(&columns[COLUMN_HANDLE])) *
                      (changes & CHANGE_HANDLE ? 1 : HANDLE_ALIGNMENT);
        time += take_number(&columns[COLUMN_TIME]);
        uint64_t duration = take_number(&columns[COLUMN_DURATION]);
        *event = (struct event){.time = time,
                                .handle = handle,
                                .size = predicted->size,
                                .other = predicted->other,
                                .duration = (uint32_t)duration,
                                .result = (int32_t)predicted->result,
                                .stack = stack,
                                .thread = (uint32_t)thread,
                                .action = predicted->action};
        /* Format 1 had the flags where the result is now. */
        if (source->header.version == 1)
            format1_convert(source, event, predicted->action, predicted->result, duration);
        position += event->flags & EVENT_PAIRED ? 2 : 1;
        if (!translate(source, event))
            return false;
    }
    for (unsigned column = 0; column < COLUMN_COUNT; column++)
        if (columns[column].failed)
            return false;
    source->count = count;
    source->next_position = position;
    return true;
}
