/* ArrayFire's AF_TRACE=mem log, as people post it: among other output, and often only a piece of it. */
#include <stdlib.h>

#include "gputrace/size.h"
#include "read/source.h"

enum {
    LONGEST_LINE = 4096,
};

struct importer {
    struct job *job;
    const char *path;
    struct source *source;
    struct device *device;
    unsigned heap, device_kind, pinned_kind, allocating_call, freeing_call;
    GRegex *prefix, *allocation, *release, *clearing, *running, *limit;
    uint64_t first_second, time;
    unsigned cut_lines;
    /* Threads interleave, so each has its own collection. */
    GHashTable *collections;
    size_t address_digits;
    bool is_last_line;
};

struct collection {
    uint64_t buffers_left, size_of_one;
};

struct line {
    struct thread *thread;
    const char *file;
    unsigned number;
};

static uint64_t group_number(const GMatchInfo *match, int group, unsigned base)
{
    g_autofree char *text = g_match_info_fetch(match, group);

    return text ? g_ascii_strtoull(text, NULL, base) : 0;
}

/* Three digits in units of 1024, such as 3.82 MB or 1e+03 KB. */
static uint64_t group_size(const GMatchInfo *match, int group)
{
    g_autofree char *number = g_match_info_fetch(match, group), *unit = g_match_info_fetch(match, group + 1);
    g_autofree char *one = g_strconcat("1", unit, NULL);
    uint64_t scale = 1;

    parse_size(one, &scale);
    double bytes = g_ascii_strtod(g_strdelimit(number, ",", '.'), NULL) * (double)scale + 0.5;
    return bytes < 0x1p50 ? (uint64_t)bytes : 0;
}

static uint32_t stack_of(struct importer *importer, const struct line *line, const char *function,
                         bool collecting)
{
    struct job *job = importer->job;
    const char *module = job_string(job, "", 0);
    struct frame frames[2] = {
        {job_add_place(job, &(struct place){.function = function, .path = line->file, .build_id = ""}),
         line->number},
        {job_add_place(
             job, &(struct place){.function = "ArrayFire garbageCollect", .path = module, .build_id = ""}),
         0},
    };

    return job_add_stack(job, frames, collecting ? 2 : 1, false)->id;
}

static void add_event(struct importer *importer, const struct line *line, const GMatchInfo *match,
                      struct event event)
{
    g_autofree char *pinned = g_match_info_fetch(match, 1);

    event.kind = (uint8_t)(*pinned ? importer->pinned_kind : importer->device_kind);
    event.flags |= *pinned ? EVENT_HOST : 0;
    event.time = importer->time;
    event.thread = line->thread->id;
    event.heap = (uint16_t)importer->heap;
    g_array_append_val(importer->source->log_events, event);
}

/* A last line with no line end may have lost the end of its address. */
static bool address_is_whole(struct importer *importer, const GMatchInfo *match, int group)
{
    g_autofree char *digits = g_match_info_fetch(match, group);
    bool whole = !importer->is_last_line || strlen(digits) >= importer->address_digits;

    importer->address_digits = strlen(digits);
    return whole;
}

static bool read_release(struct importer *importer, const struct line *line, const GMatchInfo *match)
{
    struct collection *collection = g_hash_table_lookup(importer->collections, line->thread);
    bool collecting = collection && collection->buffers_left;

    if (!address_is_whole(importer, match, 2))
        return false;
    if (collecting)
        collection->buffers_left--;
    add_event(importer, line, match,
              (struct event){.operation = OPERATION_RELEASE,
                             .call = importer->freeing_call,
                             .flags = EVENT_COMPLETE,
                             .handle = group_number(match, 2, 16),
                             .size = collecting ? collection->size_of_one : 0,
                             .stack = stack_of(importer, line, "ArrayFire nativeFree", collecting)});
    return true;
}

static bool read_allocation(struct importer *importer, const struct line *line, const GMatchInfo *match)
{
    if (!address_is_whole(importer, match, 4))
        return false;
    add_event(importer, line, match,
              (struct event){.operation = OPERATION_CREATE,
                             .call = importer->allocating_call,
                             .size = group_size(match, 2),
                             .handle = group_number(match, 4, 16),
                             .stack = stack_of(importer, line, "ArrayFire nativeAlloc", false)});
    return true;
}

static bool read_clearing(struct importer *importer, const struct line *line, const GMatchInfo *match)
{
    struct collection collection = {.buffers_left = group_number(match, 1, 10)};

    collection.size_of_one = collection.buffers_left == 1 ? group_size(match, 2) : 0;
    g_hash_table_insert(importer->collections, line->thread, g_memdup2(&collection, sizeof collection));
    return true;
}

/* ArrayFire sets its limit to the larger of three quarters of the card and the card less 1 GiB. */
static void set_limit(struct importer *importer, uint64_t limit)
{
    limit = MIN(limit, 1ULL << 50);
    importer->source->process->reported.limit_bytes = limit;
    importer->device->capacity = MAX(importer->device->capacity, MIN(limit / 3 * 4, limit + (1ULL << 30)));
}

static bool read_running(struct importer *importer, const struct line *line, const GMatchInfo *match)
{
    struct reported_totals *reported = &importer->source->process->reported;

    (void)line;
    reported->locked_bytes = MAX(reported->locked_bytes, MIN(group_number(match, 1, 10), 1ULL << 50));
    reported->buffers = MAX(reported->buffers, group_number(match, 3, 10));
    reported->limit_buffers = group_number(match, 4, 10);
    set_limit(importer, group_number(match, 2, 10));
    g_array_append_vals(importer->source->log_totals, &(struct dated_totals){importer->time, *reported}, 1);
    return true;
}

static bool read_limit(struct importer *importer, const struct line *line, const GMatchInfo *match)
{
    (void)line;
    if (!importer->source->process->reported.limit_bytes)
        set_limit(importer, group_size(match, 1));
    return true;
}

static unsigned add_kind(struct job *job, const char *name, const char *free_function)
{
    return job_add_kind(job, (struct kind){name, "ArrayFire", "block", free_function, 0, 0});
}

static void begin(struct importer *importer, const char *text)
{
    g_autofree char *lowered = g_ascii_strdown(text, -1);
    const char *api = g_regex_match_simple("backend[/\\\\]+opencl", lowered, 0, 0) ? "opencl" : "cuda";
    struct source *source = importer->source = source_new(importer->job, importer->path);

    source->log_events = g_array_new(false, false, sizeof(struct event));
    source->process->omissions = OMITS_OLDER_BLOCKS | OMITS_CALLERS | OMITS_TIMES | OMITS_OUTCOME;
    source->process->source_noun = "an ArrayFire log";
    source->log_totals = g_array_new(false, false, sizeof(struct dated_totals));
    source->process->reported.allocator = "ArrayFire";
    source->process->reported.limit_setting = "AF_MAX_BUFFERS";
    g_ptr_array_add(source->process->argv,
                    (gpointer)job_string(importer->job, importer->path, strlen(importer->path)));
    importer->device =
        job_add_device(importer->job, &(struct device){.api = api, .host = "", .name = "ArrayFire's device"},
                       importer->path);
    importer->heap = job_add_heap(importer->job, NULL, (uint16_t)importer->device->id);
    importer->device_kind = add_kind(importer->job, "device", "af::free");
    importer->pinned_kind = add_kind(importer->job, "pinned", "af::freePinned");
    importer->allocating_call = job_add_call(importer->job, "nativeAlloc", "");
    importer->freeing_call = job_add_call(importer->job, "nativeFree", "");
}

static struct line read_prefix(struct importer *importer, const GMatchInfo *match)
{
    g_autofree char *file = g_match_info_fetch(match, 3);
    uint64_t second = group_number(match, 1, 10);
    uint32_t tid = (uint32_t)group_number(match, 2, 10);
    struct thread *thread = g_hash_table_lookup(importer->source->thread_by_tid, GUINT_TO_POINTER(tid));

    if (!thread) {
        thread = job_add_thread(importer->job, importer->source->process, tid);
        g_hash_table_insert(importer->source->thread_by_tid, GUINT_TO_POINTER(tid), thread);
    }
    importer->first_second = importer->first_second ?: second;
    /* Times are whole seconds or absent; a nanosecond a line keeps the order. */
    uint64_t seconds = second > importer->first_second ? MIN(second - importer->first_second, UINT32_MAX) : 0;
    importer->time = MAX(importer->time + 1, seconds * 1000000000);
    return (struct line){thread, job_string(importer->job, file, strlen(file)),
                         (unsigned)group_number(match, 4, 10)};
}

static void read_line(struct importer *importer, const char *whole_text, const char *text)
{
    const struct {
        GRegex *pattern;
        bool (*read)(struct importer *, const struct line *, const GMatchInfo *);
    } forms[] = {{importer->allocation, read_allocation},
                 {importer->release, read_release},
                 {importer->clearing, read_clearing},
                 {importer->running, read_running},
                 {importer->limit, read_limit}};
    g_autoptr(GMatchInfo) prefix = NULL;
    bool prefixed = g_regex_match(importer->prefix, text, 0, &prefix);

    for (size_t i = 0; i < G_N_ELEMENTS(forms); i++) {
        g_autoptr(GMatchInfo) match = NULL;
        if (!g_regex_match(forms[i].pattern, text, 0, &match))
            continue;
        if (!prefixed) {
            importer->cut_lines++;
            return;
        }
        if (!importer->source)
            begin(importer, whole_text);
        struct line line = read_prefix(importer, prefix);
        importer->cut_lines += !forms[i].read(importer, &line, match);
        return;
    }
    importer->cut_lines +=
        strcasestr(text, "[mem]") && (importer->is_last_line || strcasestr(text, "native"));
}

static GRegex *compile(const char *pattern)
{
    return g_regex_new(pattern, G_REGEX_CASELESS, 0, NULL);
}

#define SIZE "([0-9]+(?:[.,][0-9]+)?(?:e\\+?[0-9]+)?)\\s*([KMGTP]?i?B)"
#define ADDRESS "(?:0x)?([0-9a-f]{1,16})\\b"

bool arrayfire_import(struct job *job, const char *path, const char *text)
{
    g_autoptr(GRegex) prefix =
        compile("\\[mem\\]\\s*(?:\\[([0-9]+)\\]\\s*)?\\[([0-9]+)\\]\\s*\\[\\s*(.*?)[:(]([0-9]+)\\)?\\s*\\]");
    g_autoptr(GRegex) allocation = compile("(Pinned::|)nativeAlloc:\\s*" SIZE "\\s*" ADDRESS);
    g_autoptr(GRegex) release = compile("(Pinned::|)nativeFree:\\s*" ADDRESS);
    g_autoptr(GRegex) clearing = compile("GC:\\s*Clearing\\s+([0-9]+)\\s+buffers\\s+" SIZE);
    g_autoptr(GRegex) running = compile("Running\\s+GC:.*?lock_bytes\\(([0-9]+)\\).*?max_bytes\\(([0-9]+)\\)"
                                        ".*?total_buffers\\(([0-9]+)\\).*?max_buffers\\(([0-9]+)\\)");
    g_autoptr(GRegex) limit = compile("memory\\[[0-9]+\\]\\.max_bytes:\\s*" SIZE);
    g_autoptr(GHashTable) collections = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct importer importer = {.job = job,
                                .path = path,
                                .prefix = prefix,
                                .allocation = allocation,
                                .release = release,
                                .clearing = clearing,
                                .running = running,
                                .limit = limit,
                                .collections = collections};

    for (const char *start = text, *end; *start; start = end + (*end != '\0')) {
        end = strchrnul(start, '\n');
        /* The program's own output can stand before the log's on one line. */
        const char *kept =
            end - start > LONGEST_LINE ? g_utf8_find_next_char(end - LONGEST_LINE, NULL) : start;
        g_autofree char *line = g_strndup(kept, (size_t)(end - kept));
        importer.is_last_line = !*end;
        if (strchr(line, ':') || strchr(line, '['))
            read_line(&importer, text, line);
    }
    if (!importer.source)
        return false;
    job_warn(
        job,
        "%s is a log: it has no stacks, failed calls or call times, rounds sizes to three digits, mixes all "
        "devices, and does not show how the program began or ended",
        path);
    if (importer.cut_lines)
        job_warn(job, "%s: skipped %u cut-off line%s", path, importer.cut_lines,
                 importer.cut_lines == 1 ? "" : "s");
    return true;
}
