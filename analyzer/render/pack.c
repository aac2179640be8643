#include "render/pack.h"

#include <errno.h>
#include <unistd.h>
#include <zstd.h>

#include "gputrace/amending.h"
#include "read/source.h"

enum {
    COMPRESSION_LEVEL = 9,
    GATHERED_BYTES = 1 << 20,
};

struct packer {
    FILE *out;
    struct analysis *analysis;
    struct source *source;
    struct trace_header header;
    GByteArray *records; /* small chunks of them, gathered to be compressed together */
    GByteArray *chunk;
};

static void write_chunk(struct packer *packer, struct chunk_header header, const void *payload)
{
    GByteArray *chunk =
        g_byte_array_set_size(packer->chunk, (guint)(sizeof header + ZSTD_compressBound(header.stored_size)));
    size_t size = header.flags & CHUNK_COMPRESSED
                      ? header.stored_size
                      : ZSTD_compress(chunk->data + sizeof header, chunk->len - sizeof header, payload,
                                      header.stored_size, COMPRESSION_LEVEL);

    if (size < header.stored_size) {
        header.flags |= CHUNK_COMPRESSED;
        header.plain_size = header.stored_size;
        header.stored_size = (uint32_t)size;
    } else {
        memcpy(chunk->data + sizeof header, payload, header.stored_size);
    }
    size = sizeof header + header.stored_size;
    memcpy(chunk->data, &header, sizeof header);
    header.checksum = chunk_checksum(chunk->data, size, packer->header.token, packer->header.length);
    memcpy(chunk->data, &header, sizeof header);
    fwrite(chunk->data, 1, size, packer->out);
    packer->header.length += size;
}

static void write_plain(struct packer *packer, enum chunk_type type, const void *payload, size_t size)
{
    if (size)
        write_chunk(
            packer,
            (struct chunk_header){.type = type, .stored_size = (uint32_t)size, .plain_size = (uint32_t)size},
            payload);
}

static void flush_records(struct packer *packer)
{
    write_plain(packer, CHUNK_RECORDS, packer->records->data, packer->records->len);
    g_byte_array_set_size(packer->records, 0);
}

/* The replay has checked every chunk that is copied. */
static bool copy_chunks(struct packer *packer, int descriptor)
{
    const struct source *source = packer->source;
    static uint8_t payload[CHUNK_MAX_BYTES];
    struct chunk_header header;

    for (uint64_t at = source->base + sizeof source->header; at < source->base + source->offset;
         at += sizeof header + header.stored_size) {
        if (pread(descriptor, &header, sizeof header, (off_t)at) != sizeof header ||
            header.stored_size > CHUNK_MAX_BYTES ||
            pread(descriptor, payload, header.stored_size, (off_t)(at + sizeof header)) != header.stored_size)
            return false;
        if (source->cut_offset && at - source->base >= source->cut_offset && header.type != CHUNK_RECORDS)
            continue;
        /* The first chunk stays alone, since readers take the process from it. */
        bool gathers = header.type == CHUNK_RECORDS && !header.flags && header.stored_size < GATHERED_BYTES &&
                       packer->header.length > sizeof packer->header;
        if (gathers)
            g_byte_array_append(packer->records, payload, header.stored_size);
        if (!gathers || packer->records->len > GATHERED_BYTES)
            flush_records(packer);
        if (!gathers)
            write_chunk(packer, header, payload);
    }
    flush_records(packer);
    return true;
}

static void copy_ring(struct packer *packer)
{
    const struct source *source = packer->source;
    static struct event events[CHUNK_MAX_EVENTS];
    size_t count = 0;

    if (!source->ring_slots || source->process->gap || source->cut_offset || source->offset < source->limit)
        return;
    FOR_EACH_VALUE (struct ring_slot, slot, source->ring_slots) {
        if (slot->sequence > source->next_position)
            events[count++] = event_without_ticket(slot->event);
        if (count == CHUNK_MAX_EVENTS) {
            write_plain(packer, CHUNK_PLAIN_EVENTS, events, count * sizeof *events);
            count = 0;
        }
    }
    write_plain(packer, CHUNK_PLAIN_EVENTS, events, count * sizeof *events);
}

static void put_number(GByteArray *bytes, uint64_t value)
{
    uint8_t encoded[VARINT_MAX_BYTES];

    g_byte_array_append(bytes, encoded, (guint)(put_varint(encoded, value) - encoded));
}

static void put_string(GByteArray *bytes, const char *text)
{
    enum {
        LONGEST = 2048
    };
    size_t length = text ? strnlen(text, LONGEST) : 0;

    put_number(bytes, length);
    g_byte_array_append(bytes, (const guint8 *)(text ?: ""), (guint)length);
}

static void add_record(struct packer *packer, enum record_type type, const GByteArray *body)
{
    put_number(packer->records, type);
    put_number(packer->records, body->len);
    g_byte_array_append(packer->records, body->data, body->len);
    if (packer->records->len > GATHERED_BYTES)
        flush_records(packer);
}

static void add_symbol(struct packer *packer, guint place, uint64_t offset, const GArray *symbols)
{
    enum {
        DEEPEST_INLINING = 256
    };
    g_autoptr(GByteArray) body = g_byte_array_new();
    guint count = MIN(symbols->len, DEEPEST_INLINING);

    put_number(body, place);
    put_number(body, offset);
    put_number(body, count);
    for (guint i = 0; i < count; i++) {
        const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);
        put_string(body, symbol->function);
        put_string(body, symbol->file);
        put_string(body, symbol->path);
        put_number(body, symbol->line);
    }
    add_record(packer, RECORD_SYMBOL, body);
}

static void add_symbols(struct packer *packer)
{
    g_autoptr(GHashTable) written = g_hash_table_new(NULL, NULL);
    guint place;

    FOR_EACH_VALUE (uint32_t, id, packer->source->stacks) {
        const struct stack *stack = job_stack(packer->analysis->job, *id);
        for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
            if (!frame->place || frame->place->function)
                continue;
            const GArray *symbols = symbols_at(packer->analysis->symbols, frame);
            if (!g_array_index(symbols, struct symbol, 0).unavailable &&
                g_hash_table_add(written, (gpointer)symbols) &&
                g_ptr_array_find(packer->source->places, frame->place, &place))
                add_symbol(packer, place, frame->offset, symbols);
        }
    }
    flush_records(packer);
}

static void write_header(struct packer *packer, off_t at)
{
    packer->header.checksum = header_checksum(&packer->header);
    fseeko(packer->out, at, SEEK_SET);
    fwrite(&packer->header, sizeof packer->header, 1, packer->out);
}

static bool pack_source(struct packer *packer, uint32_t following)
{
    const struct process *process = packer->source->process;
    off_t start = ftello(packer->out);

    packer->header = packer->source->header;
    memcpy(packer->header.magic, TRACE_MAGIC, MAGIC_SIZE);
    /* The chunks are copied as they are, so each trace keeps its format. */
    packer->header.version = packer->header.version ?: TRACE_VERSION;
    packer->header.following = following;
    packer->header.length = sizeof packer->header;
    packer->header.end = process->end;
    if (process->end == END_CUT)
        packer->header.end_time = source_monotonic(packer->source, process->cut_time);
    packer->header.exit_status = process->exit_status;
    packer->header.lost_events = process->lost_events;
    if (!process->gap)
        packer->header.loss_error = 0;
    /* Packing must not make a damaged trace look whole. */
    if (process->gap && !packer->header.loss_error && !process->lost_events)
        packer->header.loss_error = EBADMSG;
    write_header(packer, start);
    source_open(packer->source);
    bool copied = copy_chunks(packer, packer->source->descriptor);
    source_close_if_crowded(packer->source);
    copy_ring(packer);
    add_symbols(packer);
    write_header(packer, start);
    fseeko(packer->out, start + (off_t)packer->header.length, SEEK_SET);
    return copied ||
           job_fail(packer->analysis->job, "%s changed while it was being packed", process->trace_path);
}

bool render_pack(FILE *out, struct analysis *analysis)
{
    g_autoptr(GByteArray) records = g_byte_array_new(), chunk = g_byte_array_new();
    g_autoptr(GPtrArray) sources = g_ptr_array_new();

    FOR_EACH (struct source, source, analysis->job->sources)
        if (process_is_selected(analysis->job, source->process))
            g_ptr_array_add(sources, source);
    if (ftello(out) < 0)
        return job_fail(analysis->job, "pack needs a file to write to, not a pipe");
    FOR_EACH (struct source, source, sources) {
        struct packer packer = {
            .out = out, .analysis = analysis, .source = source, .records = records, .chunk = chunk};
        if (source->log_events)
            return job_fail(analysis->job, "%s is %s, which needs no packing", source->process->trace_path,
                            source->process->source_noun);
        if (!pack_source(&packer, sources->len - source_at - 1))
            return false;
    }
    return true;
}
