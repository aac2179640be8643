#include "record/fold.h"

#include <errno.h>

#include "ledger/ledger.h"
#include "record/clock.h"
#include "record/encode.h"
#include "record/message.h"
#include "record/reread.h"
#include "record/side_stack.h"
#include "record/succession.h"

enum {
    /* Effort is counted in events taken in, each about a twentieth of a microsecond. A fold goes ten times as
     * fast as the program, so that the trace grows little meanwhile. */
    EFFORT_AN_EVENT = 10,
    LEAST_EFFORT = 1024,
    EFFORT_OF_A_CHUNK = 64,
    BYTES_AN_EFFORT = 32,
    EFFORT_A_STEP = 4096,
    /* It cuts a turn short where the disk or the memory is slow. */
    LONGEST_TURN_NS = 8 * 1000 * 1000,
    GATHERED_BYTES = 128 << 10,
    /* These are hundredths of the size to keep. A trace and its successor together stay below 125. */
    DUE_AT = 80,
    SUCCESSOR_AT_FIRST = 30,
    LEAST_DETAIL = 8,
    LEAST_GROWTH = 20,
    HURRY_AFTER = 8,
    RETRY_AFTER = 4,
    /* The events of a regular loop take almost no room, and a report must still read each. So their number is
     * bounded too, by these hundredths of the size to keep, counted in the ring's positions. */
    POSITIONS_DUE_AT = 32,
    POSITIONS_LEFT = 12,
    LEAST_SIZE_FOR_POSITIONS = 64 << 20,
    POSITIONS_A_FOLDED_BYTE = 4,
    LOOKS_AT_POSITION = 256,
};

enum phase {
    RESTING,
    READING,
    LISTING,
    COPYING,
    DISCARDING,
};

struct fold {
    enum phase phase;
    struct trace_file *file;
    struct encoder *encoder;
    struct ledger *ledger;
    int64_t effort; /* that is left of this turn */
    struct trace_file successor, predecessor;
    struct fold_header header; /* the successor's */
    uint64_t header_offset;

    /* Offsets in the trace. */
    uint64_t at;
    uint64_t taken_until;    /* the ledger has had all before this */
    uint64_t detail_from;    /* where this fold is to stop reading */
    uint64_t earlier_detail; /* where the last fold stopped */
    uint64_t left_out;   /* what must be added to an offset to give that in a trace never folded; it wraps */
    uint64_t hurry_at;   /* the length from which a turn takes all the time that it may */
    uint64_t give_up_at; /* 0 unless the last attempt failed */
    uint64_t detail_position; /* in the ring, up to which this fold must read as well */
    bool has_told_of_outgrowing;

    size_t event_count, next_event;
    struct event events[CHUNK_MAX_EVENTS];
    struct row_coder coder;
    size_t gathered_size, gathered_rows;
    uint8_t gathered[GATHERED_BYTES + CHUNK_MAX_BYTES]; /* records or rows, on their way into one chunk */
    struct rereader reader;
};

static uint64_t part_of(uint64_t keep, unsigned hundredths)
{
    return (uint64_t)((unsigned __int128)keep * hundredths / 100);
}

static uint64_t larger(uint64_t left, uint64_t right)
{
    return left > right ? left : right;
}

static uint64_t positions_for(uint64_t keep, unsigned hundredths)
{
    return part_of(larger(keep, LEAST_SIZE_FOR_POSITIONS), hundredths);
}

/* Without a ring file each event has a chunk to itself, and then the size is bound enough. */
static uint64_t position_of(const struct trace_file *file)
{
    return file->ring_header ? __atomic_load_n(&file->ring_header->tail, __ATOMIC_RELAXED) : 0;
}

void folding_init(struct folding *folding, uint64_t keep)
{
    folding->keep = keep;
    folding->full_length = part_of(keep, DUE_AT);
    folding->full_position = positions_for(keep, POSITIONS_DUE_AT);
    folding->due = keep ? keep / LOOKS_AT_POSITION : UINT64_MAX;
}

static void spend_on_chunk(struct fold *fold, size_t size)
{
    fold->effort -= EFFORT_OF_A_CHUNK + (int64_t)(size / BYTES_AN_EFFORT);
}

/* Reads the trace's next chunk, and moves past it. */
static int read_chunk(struct fold *fold)
{
    int error = reread_chunk(&fold->reader, fold->file, fold->at);

    if (!error) {
        fold->at += sizeof fold->reader.chunk + fold->reader.chunk.stored_size;
        spend_on_chunk(fold, fold->reader.chunk.stored_size);
    }
    return error;
}

static int flush(struct fold *fold, unsigned type)
{
    size_t size = fold->gathered_size;

    fold->gathered_size = fold->gathered_rows = 0;
    memset(&fold->coder, 0, sizeof fold->coder);
    fold->effort -= (int64_t)(size / (BYTES_AN_EFFORT / 4));
    return size ? trace_file_append(&fold->successor, encode_bytes(fold->encoder, type, fold->gathered, size))
                : 0;
}

/* It is written once to take its place, and again when all of it is known. */
static int write_fold_header(struct fold *fold)
{
    struct {
        struct chunk_header chunk;
        struct fold_header header;
    } whole = {{.type = CHUNK_FOLD, .stored_size = sizeof whole.header, .plain_size = sizeof whole.header},
               fold->header};

    return fold->successor.header.length == fold->header_offset
               ? trace_file_append(&fold->successor, &whole.chunk)
               : trace_file_rewrite(&fold->successor, &whole.chunk, fold->header_offset);
}

static int begin(struct fold *fold, uint64_t keep)
{
    uint64_t length = fold->file->header.length, room = part_of(keep, SUCCESSOR_AT_FIRST);
    uint64_t detail =
        larger(room > fold->earlier_detail ? room - fold->earlier_detail : 0, part_of(keep, LEAST_DETAIL));

    fold->header.keep = keep;
    fold->detail_from = larger(length > detail ? length - detail : 0, fold->taken_until);
    uint64_t position = position_of(fold->file), left = positions_for(keep, POSITIONS_LEFT);
    fold->detail_position = position > left ? position - left : 0;
    fold->hurry_at = length + part_of(larger(keep, length), HURRY_AFTER);
    fold->at = sizeof fold->file->header;
    fold->gathered_size = 0;
    fold->phase = READING;
    /* The first chunk says who the process is, and stays as it is. */
    int error = succession_begin(&fold->successor, fold->file)
                    ?: read_chunk(fold)
                    ?: trace_file_append(&fold->successor, &fold->reader.chunk);
    fold->header_offset = fold->successor.header.length;
    return error ?: write_fold_header(fold);
}

static void define(struct ledger *ledger, const struct record *record)
{
    struct bytes body = record->body;

    if (record->type == RECORD_THREAD && record->id) {
        ledger_define_thread(ledger, (uint32_t)record->id);
    } else if (record->type == RECORD_KIND) {
        enum {
            NAMES_OF_A_KIND = 4
        };
        for (unsigned name = 0; name < NAMES_OF_A_KIND; name++)
            next_string(&body);
        unsigned parent = (unsigned)next_number(&body);
        ledger_define_kind(ledger, (unsigned)record->id, parent, next_number(&body));
    } else if (record->type == RECORD_HEAP) {
        struct bytes name = next_string(&body);
        ledger_define_pool(ledger, (unsigned)record->id, XXH3_64bits(name.at, (size_t)(name.end - name.at)),
                           (unsigned)next_number(&body));
    }
}

/* Every record is kept, but those of the threads that the ledger has forgotten. */
static int gather_records(struct fold *fold, bool are_new)
{
    struct bytes records = reread_payload(&fold->reader);

    /* The ledger is given a chunk only once, so it must have all of it before a write can fail. */
    for (struct bytes rest = records; are_new && rest.at < rest.end && !rest.failed;) {
        struct record record = next_record(&rest);
        define(fold->ledger, &record);
    }
    while (records.at < records.end && !records.failed) {
        const uint8_t *start = records.at;
        struct record record = next_record(&records);
        fold->effort--;
        if (record.type == RECORD_THREAD && record.id &&
            !ledger_has_thread(fold->ledger, (uint32_t)record.id))
            continue;
        memcpy(fold->gathered + fold->gathered_size, start, (size_t)(records.at - start));
        fold->gathered_size += (size_t)(records.at - start);
        int error = fold->gathered_size >= GATHERED_BYTES ? flush(fold, CHUNK_RECORDS) : 0;
        if (error)
            return error;
    }
    return records.failed ? -EBADMSG : 0;
}

static int read_on(struct fold *fold)
{
    if (fold->next_event < fold->event_count) {
        int64_t effort = EFFORT_A_STEP;
        fold->next_event += ledger_take(fold->ledger, fold->events + fold->next_event,
                                        fold->event_count - fold->next_event, &effort);
        fold->effort -= EFFORT_A_STEP - effort;
        return 0;
    }
    if (fold->at >= fold->file->header.length ||
        (fold->at >= fold->detail_from && fold->header.position >= fold->detail_position)) {
        fold->phase = LISTING;
        ledger_begin_listing(fold->ledger);
        return flush(fold, CHUNK_RECORDS);
    }
    bool is_new = fold->at >= fold->taken_until;
    int error = read_chunk(fold);
    if (error)
        return error;
    fold->taken_until = larger(fold->taken_until, fold->at);
    if (fold->reader.chunk.type == CHUNK_RECORDS)
        return gather_records(fold, is_new);
    if (!is_new)
        return 0;
    fold->next_event = 0;
    return reread_events(&fold->reader, fold->events, &fold->event_count, &fold->header.position) ? 0
                                                                                                  : -EBADMSG;
}

/* Returns the length at which a trace is folded again, whose folded part has this size. The more there is to
 * write each time, the longer the wait, so that the work stays in proportion to the events. */
static uint64_t next_due(uint64_t keep, uint64_t folded)
{
    return larger(part_of(keep, DUE_AT),
                  folded + part_of(keep, LEAST_DETAIL) + larger(part_of(keep, LEAST_GROWTH), folded / 4));
}

static int end_listing(struct fold *fold)
{
    int error = flush(fold, CHUNK_FOLDED_ROWS);

    fold->phase = COPYING;
    ledger_describe(fold->ledger, &fold->header);
    fold->header.detail_offset = fold->successor.header.length;
    fold->header.origin_offset = fold->at + fold->left_out;
    fold->header.flags =
        next_due(fold->header.keep, fold->header.detail_offset) > fold->header.keep ? FOLD_OUTGROWN : 0;
    return error ?: write_fold_header(fold);
}

static int list_on(struct fold *fold)
{
    struct event rows[LEDGER_MOST_ROWS];
    size_t count;

    for (int64_t until = fold->effort - EFFORT_A_STEP; fold->effort > until && fold->effort > 0;) {
        if (!ledger_list(fold->ledger, rows, &count, &fold->effort))
            return end_listing(fold);
        uint8_t *out = fold->gathered + fold->gathered_size;
        for (size_t i = 0; i < count; i++)
            out = row_put(&fold->coder, out, &rows[i]);
        fold->gathered_size = (size_t)(out - fold->gathered);
        fold->gathered_rows += count;
        if (fold->gathered_rows > CHUNK_MAX_EVENTS - LEDGER_MOST_ROWS ||
            fold->gathered_size >= GATHERED_BYTES)
            return flush(fold, CHUNK_FOLDED_ROWS);
        if (ledger_has_failed(fold->ledger))
            break;
    }
    return 0;
}

static int copy_on(struct fold *fold)
{
    if (fold->at < fold->file->header.length)
        return read_chunk(fold) ?: trace_file_append(&fold->successor, &fold->reader.chunk);
    int error = succession_complete(fold->file, &fold->successor, &fold->predecessor);
    if (error)
        return error;
    fold->taken_until = fold->earlier_detail = fold->header.detail_offset;
    fold->left_out = fold->header.origin_offset - fold->header.detail_offset;
    fold->give_up_at = 0;
    fold->phase = DISCARDING;
    fold->effort = 0;
    if ((fold->header.flags & FOLD_OUTGROWN) && !fold->has_told_of_outgrowing) {
        message("%s outgrows GPUTRACE_KEEP, because so many blocks, stacks or names must be kept; it keeps "
                "them all",
                fold->file->path);
        fold->has_told_of_outgrowing = true;
    }
    return 0;
}

static int take_step(struct fold *fold, uint64_t keep)
{
    switch (fold->phase) {
    case RESTING:
        return begin(fold, keep);
    case READING:
        return read_on(fold);
    case LISTING:
        return list_on(fold);
    case COPYING:
        return copy_on(fold);
    case DISCARDING:
        fold->effort = 0;
        fold->phase = succession_discard_some(&fold->predecessor) ? DISCARDING : RESTING;
    }
    return 0;
}

static struct fold *new_fold(struct trace_file *file, struct encoder *encoder)
{
    struct fold *fold = map_pages(sizeof *fold);

    if (!fold)
        return NULL;
    fold->file = file;
    fold->encoder = encoder;
    fold->successor.descriptor = fold->predecessor.descriptor = -1;
    fold->ledger = ledger_create();
    return fold;
}

/* The trace is unharmed, and a disk may have room again soon. So it grows on for a while. */
static int try_later(struct folding *folding, int error)
{
    struct fold *fold = folding->fold;
    uint64_t length = fold->file->header.length;

    folding_pause(folding);
    if (fold->give_up_at && length >= fold->give_up_at)
        return error;
    if (!fold->give_up_at) {
        message("cannot fold %s: %s; recording stops if it outgrows GPUTRACE_KEEP", fold->file->path,
                error == -ESTALE ? "something else moved it or its " FOLD_SUFFIX " file"
                                 : error_text(-error));
        fold->give_up_at = larger(length, part_of(folding->keep, DUE_AT)) / 2 * 3;
    }
    folding->due = folding->full_length = length + part_of(folding->keep, RETRY_AFTER);
    folding->full_position = UINT64_MAX;
    return 0;
}

/* New events can take far more room than those that are being folded, and the usual pace is then too slow. */
static int64_t effort_of_turn(const struct fold *fold, size_t events)
{
    if (fold->phase != RESTING && fold->file->header.length >= fold->hurry_at)
        return INT64_MAX;
    return (int64_t)larger(events * EFFORT_AN_EVENT, LEAST_EFFORT);
}

/* The more there is to write each time, the longer the wait, as in next_due(). */
static void plan_next_fold(struct folding *folding)
{
    const struct fold *fold = folding->fold;

    folding->full_length = next_due(folding->keep, fold->earlier_detail);
    folding->full_position = fold->header.position + positions_for(folding->keep, POSITIONS_DUE_AT) +
                             POSITIONS_A_FOLDED_BYTE * fold->earlier_detail;
}

/* Returns whether it is too early for a fold, and then sets when to look again. */
static bool can_wait(struct folding *folding, const struct trace_file *file)
{
    uint64_t length = file->header.length, next_look = length + folding->keep / LOOKS_AT_POSITION;

    if ((folding->fold && folding->fold->phase != RESTING) || length >= folding->full_length ||
        position_of(file) >= folding->full_position)
        return false;
    folding->due = next_look < folding->full_length ? next_look + 1 : folding->full_length;
    return true;
}

int folding_take_turn(struct folding *folding, struct trace_file *file, struct encoder *encoder,
                      size_t events)
{
    if (can_wait(folding, file))
        return 0;
    struct fold *fold = folding->fold = folding->fold ?: new_fold(file, encoder);
    uint64_t deadline = clock_read(CLOCK_MONOTONIC) + LONGEST_TURN_NS;

    if (!fold)
        return -ENOMEM;
    if (!fold->ledger)
        return try_later(folding, -ENOMEM);
    fold->effort = effort_of_turn(fold, events);
    do {
        int error = take_step(fold, folding->keep);
        if (error || ledger_has_failed(fold->ledger))
            return try_later(folding, error ?: -ENOMEM);
    } while (fold->effort > 0 && clock_read(CLOCK_MONOTONIC) < deadline);
    if (fold->phase == RESTING)
        plan_next_fold(folding);
    folding->due = 0;
    return 0;
}

void folding_pause(struct folding *folding)
{
    struct fold *fold = folding->fold;

    if (!fold || fold->phase == RESTING || fold->phase == DISCARDING)
        return;
    succession_abandon(&fold->successor);
    fold->phase = RESTING;
}

void folding_forget(struct folding *folding)
{
    if (!folding->fold)
        return;
    trace_file_close(&folding->fold->successor);
    trace_file_close(&folding->fold->predecessor);
}
