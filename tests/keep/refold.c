/* Folds all the events of a recorded trace into another, as the shim would. Two runs of a real program never
 * have the same times and addresses, but these two traces do.
 *
 *     refold TRACE OUTPUT
 */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/encode.h"
#include "record/fold.h"
#include "record/reread.h"

enum {
    EVENTS_A_CHUNK = 4096,
};

static struct trace_file whole, bounded;
static struct rereader reader;
static struct folding folding;

static void require(bool condition, const char *failure)
{
    if (condition)
        return;
    fprintf(stderr, "refold: %s\n", failure);
    exit(2);
}

static void open_whole(const char *path)
{
    require(trace_file_adopt(&whole, open(path, O_RDONLY)) == 0 &&
                read(whole.descriptor, &whole.header, sizeof whole.header) == sizeof whole.header &&
                whole.header.version == TRACE_VERSION,
            "the trace cannot be read");
    bounded.header = whole.header;
    whole.header.length = (uint64_t)lseek(whole.descriptor, 0, SEEK_END);
}

static void begin_bounded(const char *path)
{
    snprintf(bounded.path, sizeof bounded.path, "%s", path);
    bounded.header.length = 0;
    require(trace_file_adopt(&bounded, open(path, O_RDWR | O_CREAT | O_TRUNC, 0600)) == 0 &&
                trace_file_write_header(&bounded) == 0,
            "the output cannot be written");
}

/* A trace that a test has written has plain events, which the shim never has to read. */
static struct chunk_header *packed(struct encoder *encoder, struct chunk_header *chunk)
{
    static struct ring_slot slots[CHUNK_MAX_EVENTS];
    static uint64_t position;
    struct ring ring = {.slots = slots, .slot_count = CHUNK_MAX_EVENTS};
    const struct event *events = (const struct event *)(chunk + 1);
    size_t count = chunk->plain_size / sizeof *events;
    uint64_t first = position;

    if (chunk->type != CHUNK_PLAIN_EVENTS)
        return chunk;
    for (size_t i = 0; i < count; i++, position++)
        *ring_slot(&ring, position) = (struct ring_slot){position + 1, events[i]};
    return encode_events(encoder, &ring, first, &count, NULL);
}

static void take_turn(struct encoder *encoder)
{
    require(folding_take_turn(&folding, &bounded, encoder, EVENTS_A_CHUNK) == 0, "the fold has failed");
    /* The shim would try again once the trace had grown, and this one never does. */
    require(folding.awaited_position != UINT64_MAX, "the fold was put off");
}

/* Takes turns until a successor has the trace's name, with no wait for more events. */
static void finish_fold(struct encoder *encoder)
{
    for (ino_t inode = bounded.inode; bounded.inode == inode; take_turn(encoder))
        folding.awaited_length = 0;
}

int main(int argc, char **argv)
{
    struct encoder *encoder = encoder_create();

    require(argc == 3, "usage: refold TRACE OUTPUT");
    open_whole(argv[1]);
    begin_bounded(argv[2]);
    folding_init(&folding, 1);
    for (uint64_t at = sizeof whole.header; at < whole.header.length; at += chunk_size(&reader.chunk)) {
        require(reread_chunk(&reader, &whole, at) == 0 &&
                    trace_file_append(&bounded, packed(encoder, &reader.chunk)) == 0,
                "a chunk cannot be copied");
        if (reader.chunk.type == CHUNK_EVENTS)
            take_turn(encoder);
    }
    /* The first may have begun before the last events came. */
    finish_fold(encoder);
    finish_fold(encoder);
    return trace_file_write_header(&bounded) != 0;
}
