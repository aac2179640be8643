#include "read/follow.h"

#include <sys/stat.h>
#include <unistd.h>

#include "gputrace/amending.h"
#include "gputrace/in_use.h"
#include "read/files.h"

static uint64_t positions_of(const struct event *event)
{
    return event->flags & EVENT_PAIRED ? 2 : 1;
}

/* Returns whether the release at `position` was awaited. */
static bool stop_awaiting(struct source *source, uint64_t position)
{
    for (guint i = 0; source->awaited && i < source->awaited->len; i++) {
        if (g_array_index(source->awaited, uint64_t, i) == position) {
            g_array_remove_index(source->awaited, i);
            return true;
        }
    }
    return false;
}

void follow_drop_seen(struct source *source)
{
    uint64_t position = source->next_position;
    size_t kept = 0;

    for (size_t i = 0; i < source->count; i++)
        position -= positions_of(&source->events[i]);
    for (size_t i = source->next; i < source->count; i++) {
        struct event event = source->events[i];
        bool was_seen = position < source->followed_position;
        bool was_amended = was_seen && stop_awaiting(source, position) &&
                           (event.flags & (EVENT_COMPLETE | EVENT_PAIRED)) == EVENT_COMPLETE;

        position += positions_of(&event);
        /* A release that was seen alone may since have been packed with its result. */
        if (was_seen && !was_amended && position <= source->followed_position)
            continue;
        event.operation = was_seen ? OPERATION_RESULT : event.operation;
        source->events[kept++] = event;
    }
    source->count = kept;
    source->next = 0;
}

uint64_t follow_first_needed(const struct source *source)
{
    return source->awaited && source->awaited->len ? g_array_index(source->awaited, uint64_t, 0)
                                                   : source->followed_position;
}

void follow_take_slot(struct source *source, const struct ring_slot *slot)
{
    uint64_t position = slot->sequence - 1;

    source->followed_position = slot->sequence;
    if (!event_awaits_amendment(&slot->event))
        return;
    source->awaited = source->awaited ?: g_array_new(false, false, sizeof position);
    g_array_append_val(source->awaited, position);
}

bool follow_finds_amended(struct source *source, const struct ring_slot *slot)
{
    return !event_awaits_amendment(&slot->event) && stop_awaiting(source, slot->sequence - 1) &&
           (slot->event.other & TICKET);
}

/* A trace that its process has only just made is left for the next look. */
static void open_if_trace(struct job *job, const char *path)
{
    int descriptor = open_regular_file(path);
    char start[sizeof(struct trace_header) + sizeof(struct chunk_header)];
    uint64_t began = job->began_wall;

    if (descriptor < 0)
        return;
    if (pread(descriptor, start, sizeof start, 0) == sizeof start &&
        memcmp(start, TRACE_MAGIC, MAGIC_SIZE) == 0 && !trace_open(job, path, descriptor)) {
        job_warn(job, "%s", job->error);
        g_clear_pointer(&job->error, g_free);
    }
    /* The events that were read already have their times. */
    job->began_wall = began ?: job->began_wall;
    close(descriptor);
}

static char *file_key(dev_t device, ino_t inode)
{
    return g_strdup_printf("%ju %ju", (uintmax_t)device, (uintmax_t)inode);
}

static void open_new(struct job *job, GHashTable *known, const char *named)
{
    bool is_folder = g_file_test(named, G_FILE_TEST_IS_DIR);
    g_autofree char *folder = is_folder ? g_strdup(named) : g_path_get_dirname(named),
                    *base = g_path_get_basename(named);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    struct stat status;

    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        if (!is_folder && !is_sibling_name(name, base))
            continue;
        g_autofree char *path =
            strcmp(folder, ".") == 0 ? g_strdup(name) : g_build_filename(folder, name, NULL);
        if (!g_hash_table_contains(known, path) && stat(path, &status) == 0 &&
            g_hash_table_add(known, file_key(status.st_dev, status.st_ino)))
            open_if_trace(job, path);
    }
}

void follow_refresh(struct job *job, char *const *paths)
{
    g_autoptr(GHashTable) known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (struct source, source, job->sources) {
        g_hash_table_add(known, file_key(source->file_device, source->file_inode));
        g_hash_table_add(known, g_strdup(source->process->trace_path));
    }
    for (char *const *path = paths; *path; path++)
        open_new(job, known, *path);
    FOR_EACH (struct source, source, job->sources) {
        /* A trace that was opened the moment it was made did not yet say when its process began. */
        job->began_wall = job->began_wall ?: source->header.run;
        if (!source->is_followed)
            source_rewind(source);
        source->is_followed = true;
        if (source->process->end == END_RUNNING && source->stage != READ_WHOLE)
            trace_resume(source);
    }
}

bool follow_is_overtaken(const struct job *job)
{
    FOR_EACH (const struct source, source, job->sources)
        if (source->is_overtaken)
            return true;
    return false;
}

bool follow_is_replaced(const struct job *job)
{
    if (follow_is_overtaken(job))
        return true;
    const struct source *source = job->sources->pdata[0];
    int descriptor =
        source->header.token && !source->base ? open_regular_file(source->process->trace_path) : -1;
    struct trace_header header;

    if (descriptor < 0)
        return false;
    bool is_replaced = pread(descriptor, &header, sizeof header, 0) == sizeof header &&
                       memcmp(header.magic, TRACE_MAGIC, MAGIC_SIZE) == 0 &&
                       header.token != source->header.token;
    close(descriptor);
    return is_replaced;
}

uint64_t follow_newest_position(const struct source *source)
{
    const GArray *slots = source->ring_slots;

    return slots && slots->len ? g_array_index(slots, struct ring_slot, slots->len - 1).sequence : 0;
}

bool follow_has_reached(const struct source *source, uint64_t position)
{
    return MAX(source->next_position, source->followed_position) >= position || source->process->gap ||
           source->process->end != END_RUNNING;
}
