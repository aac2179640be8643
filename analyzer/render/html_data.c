/* What the page shows, as JSON. Every list is bounded, so that no run makes a page too large to send. */
#include <inttypes.h>

#include "known/tensors.h"
#include "model/usage.h"
#include "read/folded.h"
#include "render/html.h"
#include "render/prose.h"
#include "render/timeline.h"

enum {
    MOST_FINDINGS = 100,
    MOST_ROWS = 8,
    MOST_EXCERPTS = 500, /* after these, a stack has source only for its innermost frame of the user's own */
    MOST_THREADS = 1000,
    MOST_MARKS_SHOWN = 1000,
    MOST_FLAME_SITES = 10000,
    MOST_NUMBERS = 220000,
    MOST_STRETCHES = 2000,
    /* How large the tree of stacks may be after each part has added its own. */
    TREE_AFTER_FINDINGS = 500 << 10,
    TREE_AFTER_TIMELINE = 800 << 10,
    TREE_AFTER_FLAME = 1200 << 10,
    TREE_AFTER_POOLS = 1400 << 10,
    LONGEST_NAME = 100,
    LONGEST_SENTENCE = 600,
};

struct page {
    struct analysis *analysis;
    struct stack_tree *tree;
    bool with_source;
    cJSON *sources;
    GHashTable *quoted; /* the ids of the frames whose source has been looked for */
};

static void add_text(cJSON *object, const char *key, const char *text, glong most_characters)
{
    cJSON_AddItemToObject(object, key, text ? page_text(text, most_characters) : cJSON_CreateNull());
}

static void add_sentences(cJSON *object, const char *key, char **sentences, guint count)
{
    cJSON *list = cJSON_AddArrayToObject(object, key);

    for (guint i = 0; i < count; i++)
        if (*sentences[i])
            cJSON_AddItemToArray(list, page_text(sentences[i], LONGEST_SENTENCE));
}

static void name_thread(cJSON *object, const struct thread *thread)
{
    add_text(object, "name", thread->name, LONGEST_NAME);
    json_integer(object, "pid", thread->process->pid);
    json_integer(object, "tid", thread->tid);
}

static void name_process(cJSON *object, const struct process *process)
{
    g_autofree char *name =
        g_path_get_basename(process->argv->len ? process->argv->pdata[0] : process->trace_path);

    add_text(object, "name", name, LONGEST_NAME);
    json_integer(object, "pid", process->pid);
    json_rank(object, process);
}

static void name_pools(cJSON *object, const char *pool, const char *idle_in)
{
    if (pool)
        add_text(object, "pool", pool, LONGEST_NAME);
    if (idle_in)
        add_text(object, "idleIn", idle_in, LONGEST_NAME);
}

static void add_process_shares(cJSON *object, const GArray *threads)
{
    g_autoptr(GArray) sums = sum_by_process(threads);
    cJSON *list = cJSON_AddArrayToObject(object, "processes");

    json_integer(object, "processCount", sums->len);
    g_array_set_size(sums, MIN(sums->len, MOST_ROWS));
    FOR_EACH_VALUE (const struct process_bytes, sum, sums) {
        cJSON *entry = json_append(list);
        name_process(entry, sum->process);
        json_integer(entry, "bytes", sum->bytes);
    }
}

/* Stacks share frames, so the page has each frame's source once, under the frame's id. */
static void add_sources(struct page *page, uint32_t stack)
{
    const GArray *frames = symbols_of(page->analysis->symbols, stack);
    guint first = first_user_frame(frames);

    for (guint i = first; i < frames->len; i++) {
        if (i > first && (!frame_at(frames, i)->is_user || g_hash_table_size(page->quoted) >= MOST_EXCERPTS))
            continue;
        g_autofree char *id = g_strdup_printf("%u", stack_tree_frame(page->tree, frame_at(frames, i)));
        if (g_hash_table_add(page->quoted, g_strdup(id)))
            cJSON_AddItemToObject(page->sources, id, source_excerpt(page->analysis, frame_at(frames, i)));
    }
}

static void add_stack(struct page *page, cJSON *object, uint32_t stack, bool with_source)
{
    json_integer(object, "stack", stack_tree_add(page->tree, stack, TREE_AFTER_FINDINGS));
    cJSON_AddBoolToObject(object, "cut", job_stack(page->analysis->job, stack)->cut);
    g_autofree char *operation = tensor_operation(symbols_of(page->analysis->symbols, stack));
    if (operation)
        add_text(object, "operation", operation, LONGEST_NAME);
    if (with_source)
        add_sources(page, stack);
}

static void add_related(struct page *page, cJSON *object, const struct finding *finding)
{
    cJSON *stacks = cJSON_AddArrayToObject(object, "related"),
          *holders = cJSON_AddArrayToObject(object, "holders");

    FOR_EACH_VALUE (const struct related, related, finding->related) {
        if (!related->caption && strcmp(related->role, "holder") != 0)
            continue;
        cJSON *list = related->caption ? stacks : holders;
        if (cJSON_GetArraySize(list) >= (list == stacks ? 2 : MOST_ROWS))
            continue;
        cJSON *entry = json_append(list);
        json_text(entry, "caption", related->caption);
        json_integer(entry, "bytes", related->bytes);
        name_pools(entry, related->pool, related->idle_in);
        add_stack(page, entry, related->stack, page->with_source && list == stacks);
    }
}

static void add_finding(struct page *page, cJSON *list, const struct finding *finding)
{
    cJSON *object = json_append(list), *devices = cJSON_AddArrayToObject(object, "devices"),
          *threads = cJSON_AddArrayToObject(object, "threads");
    g_autoptr(GString) ranges = g_string_new("");

    json_text(object, "kind", finding_kinds[finding->kind].name);
    json_text(object, "meaning", finding_kinds[finding->kind].meaning);
    json_text(object, "detector", finding_detector(finding)->rule_name);
    json_text(object, "standing",
              finding->fails         ? "fails"
              : finding->suppressed  ? "suppressed"
              : finding->in_baseline ? "known"
                                     : "note");
    add_text(object, "message", finding->message->str, LONGEST_SENTENCE);
    add_sentences(object, "advice", (char **)finding->advice->pdata, finding->advice->len);
    json_text(object, "doubt", finding_kinds[finding->kind].fails_by_default ? finding->doubt : NULL);
    json_text(object, "call", finding->call);
    say_ranges_of(ranges, finding);
    add_text(object, "ranges", ranges->str, LONGEST_SENTENCE);
    json_integer(object, "from", finding->from);
    json_integer(object, "to", finding->to);
    if (is_told_with_cause(finding))
        add_text(object, "cause", finding_kinds[finding->cause->kind].name, LONGEST_NAME);
    FOR_EACH (struct device, device, finding->devices)
        cJSON_AddItemToArray(devices, page_text(device->label, LONGEST_NAME));
    cJSON_AddBoolToObject(object, "shares", finding->shows_shares);
    json_integer(object, "threadCount", finding->threads->len);
    for (guint i = 0; i < MIN(finding->threads->len, MOST_ROWS); i++) {
        const struct thread_bytes *share = &g_array_index(finding->threads, struct thread_bytes, i);
        cJSON *entry = json_append(threads);
        name_thread(entry, share->thread);
        json_integer(entry, "bytes", share->bytes);
    }
    add_process_shares(object, finding->threads);
    add_stack(page, object, finding->stack, page->with_source);
    add_related(page, object, finding);
}

static void add_findings(struct page *page, cJSON *document)
{
    cJSON *list = cJSON_AddArrayToObject(document, "findings");
    guint count = 0;

    for (int failing = 1; failing >= 0; failing--)
        FOR_EACH (struct finding, finding, page->analysis->findings)
            if (finding->fails == failing && count++ < MOST_FINDINGS)
                add_finding(page, list, finding);
    json_integer(document, "findingCount", count);
}

/* As differences from the sample before, which are mostly 0. */
static void add_column(cJSON *object, const char *key, const struct lane *lane, size_t column)
{
    g_autoptr(GString) text = g_string_new("[");
    uint64_t before = 0;

    for (size_t at = column; at < lane->samples->len; at += lane_row_length(lane)) {
        uint64_t value = g_array_index(lane->samples, uint64_t, at);
        g_string_append_printf(text, "%s%" PRId64, at == column ? "" : ",", (int64_t)(value - before));
        before = value;
    }
    cJSON_AddRawToObject(object, key, g_string_append_c(text, ']')->str);
}

static void add_series(struct page *page, cJSON *object, const struct lane *lane)
{
    cJSON *lists[DIMENSION_COUNT] = {
        cJSON_AddArrayToObject(object, "site"), cJSON_AddArrayToObject(object, "thread"),
        cJSON_AddArrayToObject(object, "process"), cJSON_AddArrayToObject(object, "pool")};
    size_t column = SAMPLE_SERIES;

    FOR_EACH_VALUE (const struct series, series, lane->series) {
        cJSON *entry = json_append(lists[series->dimension]);
        if (series->dimension == BY_SITE) {
            json_integer(entry, "stack", stack_tree_add(page->tree, series->stack, TREE_AFTER_TIMELINE));
            json_text(entry, "call", job_call(page->analysis->job, series->call)->name);
        } else if (series->dimension == BY_THREAD) {
            name_thread(entry, series->thread);
        } else if (series->dimension == BY_PROCESS) {
            name_process(entry, series->process);
        }
        name_pools(entry, series->pool, series->idle_in);
        add_column(entry, "bytes", lane, column++);
    }
}

static void add_card(cJSON *object, const struct lane *lane)
{
    static const char *const keys[CARD_COLUMN_COUNT] = {[CARD_BLOCKS] = "blocks",
                                                        [CARD_IDLE] = "idle",
                                                        [CARD_DRIVER] = "driver",
                                                        [CARD_OTHER] = "other",
                                                        [CARD_IS_ESTIMATE] = "isEstimate"};
    cJSON *parts = cJSON_AddObjectToObject(object, "cardParts");

    json_text(object, "cardOther", lane->card_other);
    for (enum card_column part = 0; part < CARD_COLUMN_COUNT; part++)
        add_column(parts, keys[part], lane, lane_card_column(lane, part));
}

static void add_lanes(struct page *page, cJSON *document)
{
    g_autoptr(GPtrArray) lanes =
        timeline_record(page->analysis, (struct timeline_limits){MOST_NUMBERS, MOST_STRETCHES, true});
    cJSON *list = cJSON_AddArrayToObject(document, "lanes");

    FOR_EACH (struct lane, lane, lanes) {
        cJSON *object = json_append(list), *failures = cJSON_AddArrayToObject(object, "failures");
        add_text(object, "label", lane_label(lane), LONGEST_NAME);
        add_text(object, "name", lane->device ? lane->device->name ?: "" : "pinned and managed memory",
                 LONGEST_NAME);
        json_integer(object, "capacity", lane->device ? analysis_capacity(page->analysis, lane->device) : 0);
        cJSON_AddBoolToObject(object, "thinned", lane->thinned);
        add_column(object, "times", lane, SAMPLE_TIME);
        add_column(object, "totals", lane, SAMPLE_TOTAL);
        add_series(page, object, lane);
        if (lane->card_other)
            add_card(object, lane);
        FOR_EACH_VALUE (const struct lane_failure, failure, lane->failures) {
            cJSON *entry = json_append(failures);
            json_integer(entry, "time", failure->time);
            json_integer(entry, "bytes", failure->size);
            json_integer(entry, "count", failure->count);
            json_text(entry, "call", job_call(page->analysis->job, failure->call)->name);
        }
    }
}

static void add_marks(cJSON *document, const GArray *marks)
{
    cJSON *list = cJSON_AddArrayToObject(document, "marks");

    for (guint i = 0; i < marks->len; i += (marks->len - 1) / MOST_MARKS_SHOWN + 1) {
        cJSON *entry = json_append(list);
        json_integer(entry, "time", g_array_index(marks, struct mark, i).time);
        add_text(entry, "name", g_array_index(marks, struct mark, i).name, LONGEST_NAME);
    }
}

/* A site's largest share of any measure: a small leak must not give way to sites that only allocate much. */
static double prominence(const struct usage *usage, const struct usage *total)
{
    double most = 0;

    for (unsigned measure = 0; measure < MEASURE_COUNT; measure++)
        most = MAX(most, (double)usage->bytes[measure] / (double)MAX(total->bytes[measure], 1));
    return most;
}

static int most_prominent_first(gconstpointer left, gconstpointer right, gpointer total)
{
    return DESCENDING(prominence(left, total), prominence(right, total));
}

/* [stack, innermost box, peak, leaked, allocated, pooled]. With a null box, all that found no room. */
static void add_flame_row(cJSON *list, uint32_t node, const char *box, const uint64_t *bytes)
{
    cJSON *row = cJSON_CreateArray();
    uint64_t values[] = {bytes[MEASURE_PEAK], bytes[MEASURE_LIVE] + bytes[MEASURE_RECLAIMED],
                         bytes[MEASURE_ALLOCATED], bytes[MEASURE_POOLED]};

    cJSON_AddItemToArray(row, cJSON_CreateNumber(node));
    cJSON_AddItemToArray(row, box ? page_text(box, LONGEST_NAME) : cJSON_CreateNull());
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        cJSON_AddItemToArray(row, cJSON_CreateNumber((double)values[i]));
    cJSON_AddItemToArray(list, row);
}

/* What a slab's site holds is idle, but what it allocated is not, so it has a row for each. */
static void add_flame_site(struct page *page, cJSON *list, uint32_t node, const struct usage *usage)
{
    g_autofree char *box = usage_box_name(page->analysis->job, usage->site, MEASURE_ALLOCATED);
    struct usage own = *usage;

    if (usage->site->tenant) {
        g_autofree char *idle_box = usage_box_name(page->analysis->job, usage->site, MEASURE_LIVE);
        uint64_t idle[MEASURE_COUNT] = {
            [MEASURE_PEAK] = own.bytes[MEASURE_PEAK], [MEASURE_LIVE] = own.bytes[MEASURE_LIVE]};
        add_flame_row(list, node, idle_box, idle);
        own.bytes[MEASURE_PEAK] = own.bytes[MEASURE_LIVE] = 0;
    }
    add_flame_row(list, node, box, own.bytes);
}

static void add_flame(struct page *page, cJSON *document)
{
    g_autoptr(GArray) usages = usage_collect(page->analysis->model);
    cJSON *list = cJSON_AddArrayToObject(document, "flame");
    struct usage total = {0}, rest = {0};
    guint count = 0;

    FOR_EACH_VALUE (struct usage, usage, usages)
        usage_add(&total, usage);
    g_array_sort_with_data(usages, most_prominent_first, &total);
    FOR_EACH_VALUE (struct usage, usage, usages) {
        bool has_room = count++ < MOST_FLAME_SITES;
        uint32_t node = has_room ? stack_tree_add(page->tree, usage->site->stack, TREE_AFTER_FLAME) : 0;
        if (node || (has_room && !usage->site->stack))
            add_flame_site(page, list, node, usage);
        else
            usage_add(&rest, usage);
    }
    add_flame_row(list, 0, NULL, rest.bytes);
}

static int highest_peak_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING((*(struct thread_state *const *)left)->peak_bytes,
                      (*(struct thread_state *const *)right)->peak_bytes);
}

static void add_thread(struct model *model, cJSON *list, const struct thread_state *thread)
{
    cJSON *object = json_append(list);
    uint64_t streams = 0, at_peak = 0;
    const struct device *first = NULL;
    unsigned devices = 0;

    for (const struct share *share = thread->shares; share; share = share->next) {
        streams += share->streams_made;
        at_peak += level_at_peak(&share->level, model_device(model, share->device));
        if (share->device && share->allocations + share->peak_streams + share->peak_contexts && !devices++)
            first = job_device(model->job, share->device);
    }
    g_autofree char *several = g_strdup_printf("%u devices", devices);
    name_thread(object, thread->thread);
    const char *only_one = first ? first->label : "";
    add_text(object, "devices", devices > 1 ? several : only_one, LONGEST_NAME);
    json_integer(object, "streams", streams);
    json_integer(object, "allocations", thread->allocations);
    json_integer(object, "peak", thread->peak_bytes);
    json_integer(object, "atPeak", at_peak);
    json_integer(object, "live", thread->bytes);
}

static void add_threads(struct model *model, cJSON *document)
{
    g_autoptr(GPtrArray) threads = g_ptr_array_new();
    cJSON *list = cJSON_AddArrayToObject(document, "threads");

    FOR_EACH (struct thread_state, thread, model->threads)
        if (thread && thread->shares)
            g_ptr_array_add(threads, thread);
    g_ptr_array_sort(threads, highest_peak_first);
    for (guint i = 0; i < MIN(threads->len, MOST_THREADS); i++)
        add_thread(model, list, threads->pdata[i]);
    json_integer(document, "threadCount", threads->len);
}

static void add_overview(cJSON *document, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    const struct totals *totals = &analysis->model->totals;
    g_autoptr(GString) verdict = g_string_new(""), processes = g_string_new("");

    say_verdict(verdict, report);
    /* On the page the verdict comes first. */
    if (report->status == STATUS_CLEAN)
        g_string_replace(verdict, " above", " below", 1);
    say_processes(processes, analysis);
    g_auto(GStrv) lines = g_strsplit(processes->str, "\n", -1);
    json_text(document, "version", GPUTRACE_VERSION);
    json_text(document, "status", verdict_name(report->status));
    add_text(document, "verdict", verdict->str, LONGEST_SENTENCE);
    add_sentences(document, "processes", lines, g_strv_length(lines));
    add_sentences(document, "warnings", (char **)analysis->job->warnings->pdata,
                  analysis->job->warnings->len);
    json_integer(document, "allocations", totals->allocations);
    json_integer(document, "allocated", totals->allocated_bytes);
    json_integer(document, "peak", totals->peak_bytes);
    json_integer(document, "live", totals->live_bytes);
    json_integer(document, "failures", totals->failures);
    json_integer(document, "coarseUntil", job_coarse_until(analysis->job));
}

cJSON *page_data(const struct report *report, bool with_source)
{
    cJSON *document = cJSON_CreateObject();
    g_autoptr(GHashTable) quoted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct page page = {report->analysis, stack_tree_new(document, report->analysis->symbols), with_source,
                        cJSON_AddObjectToObject(document, "sources"), quoted};

    add_findings(&page, document);
    add_lanes(&page, document);
    add_flame(&page, document);
    add_marks(document, page.analysis->model->marks);
    add_threads(page.analysis->model, document);
    page_add_pools(document, page.analysis, page.tree, TREE_AFTER_POOLS);
    page_add_roles(document, page.analysis);
    page_add_ranges(document, page.analysis);
    /* Looking names up can add warnings, so this comes last. */
    add_overview(document, report);
    stack_tree_free(page.tree);
    return document;
}
