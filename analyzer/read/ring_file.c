/* The newest events of a process that still runs, or died. */
#include <unistd.h>

#include "gputrace/in_use.h"
#include "read/files.h"
#include "read/source.h"

static bool read_range(int descriptor, struct ring_slot *slots, uint64_t first, uint64_t count)
{
    return pread(descriptor, slots + first, count * sizeof *slots,
                 (off_t)(sizeof(struct ring_header) + first * sizeof *slots)) ==
           (ssize_t)(count * sizeof *slots);
}

/* Only those in use, each into its own place. */
static bool read_slots(int descriptor, struct ring_slot *slots, const struct ring_header *header)
{
    uint64_t used = MIN(header->head - MIN(header->head, header->tail), header->slot_count),
             first = header->tail % header->slot_count, before_end = MIN(used, header->slot_count - first);

    return read_range(descriptor, slots, first, before_end) &&
           read_range(descriptor, slots, 0, used - before_end);
}

/* A copy is not atomic, so the slots are read twice: one finished in the first copy is whole in the second,
 * unless it has since been packed and reused, and then the trace has its event. Positions reserved after the
 * header was read are left out, so no event is seen without the events that caused it. */
static GArray *finished_slots(int descriptor, const struct ring_header *header)
{
    uint64_t count = header->slot_count;
    g_autofree struct ring_slot *first = g_new(struct ring_slot, count),
                                *second = g_new(struct ring_slot, count);

    if (!read_slots(descriptor, first, header) || !read_slots(descriptor, second, header))
        return NULL;
    GArray *slots = g_array_new(false, false, sizeof(struct ring_slot));
    for (uint64_t position = header->tail; position < header->head && position - header->tail < count;
         position++) {
        if (first[position % count].sequence != position + 1)
            continue;
        struct ring_slot slot = {position + 1, second[position % count].event};
        g_array_append_val(slots, slot);
    }
    return slots;
}

GArray *ring_file_read(const char *trace_path, uint64_t token, uint64_t from, bool *locked,
                       uint64_t *lost_events)
{
    g_autofree char *path = g_strconcat(trace_path, RING_SUFFIX, NULL);
    int descriptor = open_regular_file(path);
    struct ring_header header;
    GArray *slots = NULL;

    if (descriptor < 0)
        return NULL;
    if (pread(descriptor, &header, sizeof header, 0) == sizeof header &&
        memcmp(header.magic, RING_MAGIC, MAGIC_SIZE) == 0 && header.token == token && header.slot_count &&
        header.slot_count <= RING_MAX_SLOTS) {
        *locked = file_is_locked(descriptor);
        *lost_events = header.lost_events;
        header.tail = MAX(header.tail, from);
        slots = finished_slots(descriptor, &header);
    }
    close(descriptor);
    return slots;
}
