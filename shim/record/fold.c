#include "record/fold.h"

#include <errno.h>

#include "record/clock.h"
#include "record/encode.h"
#include "record/intake.h"
#include "record/message.h"
#include "record/side_stack.h"
#include "record/succession.h"

enum {
    /* Effort is counted in events taken in, each about a twentieth of a microsecond. A fold goes ten times as
     * fast as the program, so that the trace grows little meanwhile. */
    EFFORT_AN_EVENT = 10,
    LEAST_EFFORT = 1024,
    EFFORT_OF_A_CHUNK = 64,
    BYTES_AN_EFFORT = 32,
    /* The clock is read between steps, and an event that touches new pages costs fifty times the usual. */
    EFFORT_A_STEP = 256,
    /* These cut a turn short where the disk or the memory is slow. A turn that outlasts the scheduler's slice
     * also waits for every other process on its core, so only a fold that has fallen behind takes longer. */
    LONGEST_TURN_NS = 3 * 1000 * 1000,
    HURRIED_TURN_NS = 8 * 1000 * 1000,
    GATHERED_BYTES = 128 << 10,
    /* These are hundredths of the size to keep. A trace and its successor together stay below 125,
     * unless a busy host slows a fold of many live blocks. */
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
    CATCHING_UP, /* the ledger takes in all that is to be folded */
    GATHERING,   /* the records go to the successor */
    LISTING,     /* and then the ledger's rows */
    WAITING,     /* for the trace to gain the detail */
    COPYING,     /* the detail goes to the successor, which then takes over */
    DISCARDING,  /* the old file gives its room back */
};

struct fold {
    enum phase phase;
    struct trace_file *file;
    struct encoder *encoder;
    int64_t effort; /* that is left of this turn */
    struct trace_file successor, predecessor;
    struct fold_header header; /* the successor's */
    uint64_t header_offset;

    /* Offsets in the trace. */
    uint64_t at;
    uint64_t detail_from;    /* where the chunks begin that this fold keeps as they are */
    uint64_t earlier_detail; /* where those of the last fold begin */
    uint64_t left_out;   /* what must be added to an offset to give that in a trace never folded; it wraps */
    uint64_t hurry_at;   /* the length from which a turn takes all the time that it may */
    uint64_t give_up_at; /* 0 unless the last attempt failed */
    bool has_told_of_outgrowing;

    struct intake intake;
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

static uint64_t smaller(uint64_t left, uint64_t right)
{
    return left < right ? left : right;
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

/* Returns the length at which a trace is replaced, whose folded part has this size. The more there is to
 * write each time, the longer the wait, so that the work stays in proportion to the events. */
static uint64_t full_length(uint64_t keep, uint64_t folded)
{
    return larger(part_of(keep, DUE_AT),
                  folded + part_of(keep, LEAST_DETAIL) + larger(part_of(keep, LEAST_GROWTH), folded / 4));
}

/* Returns how many bytes of the newest events a successor keeps beside a folded part of this size. */
static uint64_t detail_size(uint64_t keep, uint64_t folded)
{
    uint64_t room = part_of(keep, SUCCESSOR_AT_FIRST);

    return larger(room > folded ? room - folded : 0, part_of(keep, LEAST_DETAIL));
}

/* Sets when a fold begins, after one that left `folded` bytes for the events before `position`. */
static void plan_fold(struct folding *folding, uint64_t folded, uint64_t position)
{
    folding->awaited_length = full_length(folding->keep, folded) - detail_size(folding->keep, folded);
    folding->awaited_position = position + positions_for(folding->keep, POSITIONS_DUE_AT - POSITIONS_LEFT) +
                                POSITIONS_A_FOLDED_BYTE * folded;
}

void folding_init(struct folding *folding, uint64_t keep)
{
    folding->keep = keep;
    plan_fold(folding, 0, 0);
    folding->due = keep ? keep / LOOKS_AT_POSITION : UINT64_MAX;
}

static int load_chunk(struct fold *fold, uint64_t offset)
{
    int error = reread_chunk(&fold->reader, fold->file, offset);

    if (!error)
        fold->effort -= EFFORT_OF_A_CHUNK + fold->reader.chunk.stored_size / BYTES_AN_EFFORT;
    return error;
}

/* Reads the trace's next chunk, and moves past it. */
static int read_chunk(struct fold *fold)
{
    int error = load_chunk(fold, fold->at);

    if (!error)
        fold->at += chunk_size(&fold->reader.chunk);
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

static int begin(struct folding *folding)
{
    struct fold *fold = folding->fold;
    uint64_t keep = folding->keep, length = fold->file->header.length;

    fold->header.keep = keep;
    fold->detail_from = length;
    folding->awaited_length = full_length(keep, fold->earlier_detail);
    folding->awaited_position = position_of(fold->file) + positions_for(keep, POSITIONS_LEFT);
    fold->hurry_at = larger(folding->awaited_length, length) + part_of(larger(keep, length), HURRY_AFTER);
    fold->at = sizeof fold->file->header;
    fold->gathered_size = 0;
    fold->phase = CATCHING_UP;
    /* The first chunk says who the process is, and stays as it is. */
    int error = succession_begin(&fold->successor, fold->file)
                    ?: read_chunk(fold)
                    ?: trace_file_append(&fold->successor, &fold->reader.chunk);
    fold->header_offset = fold->successor.header.length;
    return error ?: write_fold_header(fold);
}

static int take_in(struct fold *fold)
{
    struct intake *intake = &fold->intake;

    if (!intake->remaining)
        return load_chunk(fold, intake->offset) ?: intake_take_chunk(intake, &fold->reader);
    fold->effort -= intake_feed(intake, EFFORT_A_STEP);
    return 0;
}

static int catch_up(struct fold *fold)
{
    if (intake_is_behind(&fold->intake, fold->detail_from))
        return take_in(fold);
    fold->header.position = fold->intake.batch.end_position;
    fold->phase = GATHERING;
    return 0;
}

/* Every record is kept, but those of the threads that the ledger has forgotten. */
static int gather_records(struct fold *fold)
{
    struct bytes records = reread_payload(&fold->reader);

    while (records.at < records.end && !records.failed) {
        const uint8_t *start = records.at;
        struct record record = next_record(&records);
        fold->effort--;
        if (record.type == RECORD_THREAD && record.id &&
            !ledger_has_thread(fold->intake.ledger, (uint32_t)record.id))
            continue;
        memcpy(fold->gathered + fold->gathered_size, start, (size_t)(records.at - start));
        fold->gathered_size += (size_t)(records.at - start);
        int error = fold->gathered_size >= GATHERED_BYTES ? flush(fold, CHUNK_RECORDS) : 0;
        if (error)
            return error;
    }
    return records.failed ? -EBADMSG : 0;
}

static int gather_on(struct fold *fold)
{
    struct chunk_header chunk;

    if (fold->at >= fold->detail_from) {
        fold->phase = LISTING;
        ledger_begin_listing(fold->intake.ledger);
        return flush(fold, CHUNK_RECORDS);
    }
    int error = trace_file_read(fold->file, &chunk, sizeof chunk, fold->at);
    if (error)
        return error;
    if (chunk.type == CHUNK_RECORDS)
        return read_chunk(fold) ?: gather_records(fold);
    fold->at += chunk_size(&chunk);
    fold->effort -= EFFORT_OF_A_CHUNK;
    return 0;
}

static int end_listing(struct folding *folding)
{
    struct fold *fold = folding->fold;
    int error = flush(fold, CHUNK_FOLDED_ROWS);

    fold->phase = WAITING;
    ledger_describe(fold->intake.ledger, &fold->header);
    fold->header.detail_offset = fold->successor.header.length;
    fold->header.origin_offset = fold->at + fold->left_out;
    /* If the folded part has grown, the successor has the less room for detail. */
    folding->awaited_length = smaller(
        folding->awaited_length, fold->detail_from + detail_size(folding->keep, fold->header.detail_offset));
    fold->header.flags =
        full_length(fold->header.keep, fold->header.detail_offset) > fold->header.keep ? FOLD_OUTGROWN : 0;
    return error ?: write_fold_header(fold);
}

static int list_on(struct folding *folding)
{
    struct fold *fold = folding->fold;
    struct event rows[LEDGER_MOST_ROWS];
    size_t count;

    for (int64_t until = fold->effort - EFFORT_A_STEP; fold->effort > until && fold->effort > 0;) {
        /* A listing begins with a promotion, which must not run past the turn's deadline. */
        int64_t left = EFFORT_A_STEP;
        bool has_more = ledger_list(fold->intake.ledger, rows, &count, &left);

        fold->effort -= EFFORT_A_STEP - left;
        if (!has_more)
            return end_listing(folding);
        uint8_t *out = fold->gathered + fold->gathered_size;
        for (size_t i = 0; i < count; i++)
            out = row_put(&fold->coder, out, &rows[i]);
        fold->gathered_size = (size_t)(out - fold->gathered);
        fold->gathered_rows += count;
        if (fold->gathered_rows > CHUNK_MAX_EVENTS - LEDGER_MOST_ROWS ||
            fold->gathered_size >= GATHERED_BYTES)
            return flush(fold, CHUNK_FOLDED_ROWS);
        if (ledger_has_failed(fold->intake.ledger))
            break;
    }
    return 0;
}

static int copy_on(struct folding *folding)
{
    struct fold *fold = folding->fold;

    if (fold->at < fold->file->header.length)
        return read_chunk(fold) ?: trace_file_append(&fold->successor, &fold->reader.chunk);
    int error = succession_complete(fold->file, &fold->successor, &fold->predecessor);
    if (error)
        return error;
    fold->earlier_detail = fold->header.detail_offset;
    fold->intake.offset += fold->header.detail_offset - fold->detail_from;
    plan_fold(folding, fold->earlier_detail, fold->header.position);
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

static bool has_come_to_awaited(const struct folding *folding, const struct trace_file *file)
{
    return file->header.length >= folding->awaited_length || position_of(file) >= folding->awaited_position;
}

/* Between the busy phases, the ledger keeps up with the trace. */
static int follow(struct fold *fold)
{
    if (intake_is_behind(&fold->intake, fold->file->header.length))
        return take_in(fold);
    fold->effort = 0;
    return 0;
}

static int take_step(struct folding *folding)
{
    struct fold *fold = folding->fold;

    switch (fold->phase) {
    case RESTING:
        return has_come_to_awaited(folding, fold->file) ? begin(folding) : follow(fold);
    case CATCHING_UP:
        return catch_up(fold);
    case GATHERING:
        return gather_on(fold);
    case LISTING:
        return list_on(folding);
    case WAITING:
        if (!has_come_to_awaited(folding, fold->file))
            return follow(fold);
        fold->phase = COPYING;
        break;
    case COPYING:
        return copy_on(folding);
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
    fold->intake.ledger = ledger_create();
    fold->intake.offset = sizeof file->header;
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
    folding->due = folding->awaited_length = length + part_of(folding->keep, RETRY_AFTER);
    folding->awaited_position = UINT64_MAX;
    return 0;
}

/* New events can take far more room than those that are being folded, and the usual pace is then too slow. */
static bool must_hurry(const struct fold *fold)
{
    return fold->phase != RESTING && fold->file->header.length >= fold->hurry_at;
}

/* Returns whether it is too early for the first fold, and then sets when to look again. */
static bool can_wait(struct folding *folding, const struct trace_file *file)
{
    uint64_t next_look = file->header.length + folding->keep / LOOKS_AT_POSITION + 1;

    if (folding->fold || has_come_to_awaited(folding, file))
        return false;
    folding->due = smaller(next_look, folding->awaited_length);
    return true;
}

struct batch *folding_offer_batch(struct folding *folding)
{
    struct fold *fold = folding->fold;

    if (!fold || (fold->phase != RESTING && fold->phase != WAITING) ||
        intake_is_behind(&fold->intake, fold->file->header.length))
        return NULL;
    return &fold->intake.batch;
}

void folding_accept_batch(struct folding *folding)
{
    intake_accept_batch(&folding->fold->intake, folding->fold->file->header.length);
}

int folding_take_turn(struct folding *folding, struct trace_file *file, struct encoder *encoder,
                      size_t events)
{
    if (can_wait(folding, file))
        return 0;
    struct fold *fold = folding->fold = folding->fold ?: new_fold(file, encoder);

    if (!fold)
        return -ENOMEM;
    if (!fold->intake.ledger)
        return try_later(folding, -ENOMEM);
    bool is_hurried = must_hurry(fold);
    enum counter_state counter = clock_counter_state();
    uint64_t deadline =
        clock_read_with(CLOCK_MONOTONIC, counter) + (is_hurried ? HURRIED_TURN_NS : LONGEST_TURN_NS);

    fold->effort = is_hurried ? INT64_MAX : (int64_t)larger(events * EFFORT_AN_EVENT, LEAST_EFFORT);
    do {
        int error = take_step(folding);
        if (error || ledger_has_failed(fold->intake.ledger))
            return try_later(folding, error ?: -ENOMEM);
    } while (fold->effort > 0 && clock_read_with(CLOCK_MONOTONIC, counter) < deadline);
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
