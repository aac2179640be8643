/* Joins what many hosts found at one site into one finding, with the sum of their figures. */
#include <inttypes.h>

#include "detect/holdings.h"
#include "gate/fingerprint.h"
#include "gate/pieces.h"
#include "merge/internal.h"
#include "read/ranks.h"

struct joined {
    struct finding *finding;
    GArray *pieces;
    GArray *ranks;
    unsigned reports, reports_without_ranks;
    /* Of the report in whose words it is told. */
    char *teller;
    uint64_t teller_amount;
    uint32_t teller_rank;
};

struct joined_findings {
    GPtrArray *all;      /* struct joined */
    GHashTable *by_site; /* by site_key() and a number */
    GHashTable *counted; /* for each joined finding and process, the most that any report has added */
    GHashTable *pieces;  /* their positions, counted from 1 */
    GHashTable *devices; /* by label */
};

static void free_joined(gpointer data)
{
    struct joined *joined = data;

    g_array_unref(joined->ranks);
    g_free(joined->teller);
    g_free(joined);
}

static GHashTable *new_text_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

struct joined_findings *joined_findings_new(void)
{
    struct joined_findings joined = {g_ptr_array_new_with_free_func(free_joined), new_text_table(),
                                     new_text_table(), new_text_table(), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&joined, sizeof joined);
}

void joined_findings_free(struct joined_findings *joined)
{
    g_ptr_array_unref(joined->all);
    g_hash_table_unref(joined->by_site);
    g_hash_table_unref(joined->counted);
    g_hash_table_unref(joined->pieces);
    g_hash_table_unref(joined->devices);
    g_free(joined);
}

static uint64_t add_up(uint64_t left, uint64_t right)
{
    return left + right < left ? UINT64_MAX : left + right;
}

/* What a host accepted stays accepted, unless the merge has a baseline of its own. */
static bool stays_known(const struct merge *merge, const cJSON *object)
{
    return flag_field(object, "in_baseline") && !merge->options->gate->baseline;
}

/* Returns whether the finding fails unless the merge's own rules excuse it. */
static bool would_fail(const struct merge *merge, enum finding_kind kind, const cJSON *object)
{
    if (stays_known(merge, object))
        return false;
    if (merge->options->chosen_kinds.has[kind])
        return merge->options->gate->failing_kinds.has[kind];
    return flag_field(object, "fails") || flag_field(object, "in_baseline");
}

/* Findings that their hosts judged differently stay apart. One that gathers several paths goes by its own
 * line and its fingerprint, since the commonest path may differ from host to host. */
static char *site_key(struct merge *merge, enum finding_kind kind, const cJSON *object)
{
    bool gathers = cJSON_GetArraySize(list_field(object, "call_paths")) > 1;
    const char *line =
        line_key(merge->analysis->symbols, stack_field(merge, object), gathers ? 1 : G_MAXUINT);

    return g_strdup_printf(
        "%d %d %d %d %p %p %p %s", kind, would_fail(merge, kind, object), stays_known(merge, object),
        !amount_field(object, "bytes"), (const void *)line, (const void *)kept_field(merge, object, "call"),
        (const void *)kept_field(merge, object, "doubt"), text_field(object, "fingerprint") ?: "");
}

/* One report may have several findings at a site, as for two devices. `occurrences` counts them, so that the
 * second is joined to the second of other reports. */
static struct joined *joined_for(struct merge *merge, GHashTable *occurrences, enum finding_kind kind,
                                 const cJSON *object)
{
    char *site = site_key(merge, kind, object);
    guint occurrence = GPOINTER_TO_UINT(g_hash_table_lookup(occurrences, site));
    g_autofree char *key = g_strdup_printf("%u %s", occurrence, site);
    struct joined *joined = g_hash_table_lookup(merge->findings->by_site, key);

    g_hash_table_insert(occurrences, site, GUINT_TO_POINTER(occurrence + 1));
    if (joined)
        return joined;
    joined = g_new(struct joined, 1);
    *joined = (struct joined){.finding = finding_new(kind, 0, kept_field(merge, object, "call")),
                              .pieces = g_array_new(false, false, sizeof(struct piece)),
                              .ranks = g_array_new(false, false, sizeof(uint32_t))};
    joined->finding->fails = would_fail(merge, kind, object);
    joined->finding->in_baseline = stays_known(merge, object);
    joined->finding->doubt = kept_field(merge, object, "doubt");
    g_ptr_array_add(merge->analysis->findings, joined->finding);
    g_hash_table_insert(merge->report->pieces, joined->finding, joined->pieces);
    g_ptr_array_add(merge->findings->all, joined);
    g_hash_table_insert(merge->findings->by_site, g_steal_pointer(&key), joined);
    return joined;
}

/* Returns the report's own processes that the finding names, or all of them if it names none. */
static GPtrArray *processes_of(struct merge *merge, struct host_report *host, const cJSON *object)
{
    GPtrArray *processes = g_ptr_array_new();

    FOR_EACH_ITEM (thread, list_field(object, "threads")) {
        struct process *process = process_of_thread(merge, host, thread);
        if (process_is_selected(merge->analysis->job, process))
            g_ptr_array_add(processes, process);
    }
    if (!processes->len)
        g_ptr_array_extend(processes, host->processes, NULL, NULL);
    return processes;
}

/* Returns whether earlier reports have told as much of the site for each of these processes. */
static bool is_counted(struct merge *merge, const struct joined *joined, const GPtrArray *processes,
                       uint64_t amount)
{
    bool is_copy = true;

    FOR_EACH (const struct process, process, processes) {
        g_autofree char *key = g_strdup_printf("%p %u", (const void *)joined, process->id);
        gpointer earlier;
        if (g_hash_table_lookup_extended(merge->findings->counted, key, NULL, &earlier) &&
            GPOINTER_TO_SIZE(earlier) >= amount)
            continue;
        g_hash_table_insert(merge->findings->counted, g_steal_pointer(&key), GSIZE_TO_POINTER(amount));
        is_copy = false;
    }
    return is_copy;
}

static void add_piece(struct merge *merge, struct joined *joined, struct piece piece)
{
    g_autofree char *key = g_strdup_printf("%p %u %u %d %p", (void *)joined, piece.stack, piece.allocation,
                                           piece.suppressed, (const void *)piece.former_functions);
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(merge->findings->pieces, key));

    if (!position) {
        g_array_append_val(joined->pieces, piece);
        g_hash_table_insert(merge->findings->pieces, g_steal_pointer(&key),
                            GUINT_TO_POINTER(joined->pieces->len));
        return;
    }
    struct piece *sum = &g_array_index(joined->pieces, struct piece, position - 1);
    sum->bytes = add_up(sum->bytes, piece.bytes);
    sum->count = add_up(sum->count, piece.count);
    sum->former_bytes = add_up(sum->former_bytes, piece.former_bytes);
    sum->former_count = add_up(sum->former_count, piece.former_count);
    sum->was_too_few &= piece.was_too_few;
}

/* `path` is one of the finding's paths, or the finding itself if it lists none. */
static void add_path(struct merge *merge, struct joined *joined, const cJSON *object, const cJSON *path)
{
    const cJSON *former = field(path, "first_release") ?: path;
    struct piece piece = {.stack = stack_field(merge, field(path, "stack") ? path : object),
                          .bytes = amount_field(path, "bytes"),
                          .count = amount_field(path, "count"),
                          .former_bytes = amount_field(former, "bytes"),
                          .former_count = amount_field(former, "count"),
                          .former_functions = kept_field(merge, former, "functions"),
                          .was_too_few = flag_field(former, "too_few"),
                          .suppressed = flag_field(path, "suppressed")};

    piece.allocation =
        field(path, "allocation") ? stack_field(merge, field(path, "allocation")) : piece.stack;
    if (!piece.former_functions) {
        g_autofree char *functions =
            fingerprint_functions(symbols_of(merge->analysis->symbols, piece.stack), FINGERPRINT_FRAMES);
        piece.former_functions = job_string(merge->analysis->job, functions, strlen(functions));
    }
    add_piece(merge, joined, piece);
}

/* Each host numbers its own devices, so a label stands for that device of every host. */
static void add_devices(struct merge *merge, struct finding *finding, const cJSON *object)
{
    struct job *job = merge->analysis->job;

    FOR_EACH_ITEM (entry, list_field(object, "devices")) {
        if (!cJSON_IsString(entry))
            continue;
        const char *label = job_string(job, entry->valuestring, strlen(entry->valuestring));
        struct device *device = g_hash_table_lookup(merge->findings->devices, label);
        if (!device) {
            device = g_new(struct device, 1);
            *device = (struct device){.id = job->devices->len, .api = "", .label = label, .host = ""};
            g_ptr_array_add(job->devices, device);
            g_hash_table_insert(merge->findings->devices, (gpointer)label, device);
        }
        finding_add_device(finding, device);
    }
}

static void add_figures(struct merge *merge, struct host_report *host, struct joined *joined,
                        const cJSON *object)
{
    struct finding *finding = joined->finding;
    const cJSON *paths = list_field(object, "call_paths");

    finding->bytes = add_up(finding->bytes, amount_field(object, "bytes"));
    finding->count = add_up(finding->count, amount_field(object, "count"));
    if (!merge->options->gate->baseline && amount_field(object, "baseline_bytes")) {
        finding->known_before = true;
        finding->baseline_bytes = add_up(finding->baseline_bytes, amount_field(object, "baseline_bytes"));
    }
    FOR_EACH_ITEM (entry, paths)
        add_path(merge, joined, object, entry);
    if (!paths || !paths->child)
        add_path(merge, joined, object, object);
    FOR_EACH_ITEM (entry, list_field(object, "threads")) {
        struct thread *thread = job_add_thread(merge->analysis->job, process_of_thread(merge, host, entry),
                                               (uint32_t)amount_field(entry, "tid"));
        thread->name = kept_field(merge, entry, "name") ?: "";
        finding_add_thread(finding, thread, amount_field(entry, "bytes"), flag_field(entry, "ended"));
    }
    add_devices(merge, finding, object);
}

/* Returns the sorted ranks of those processes that have one. */
static GArray *ranks_among(const GPtrArray *processes)
{
    GArray *ranks = g_array_new(false, false, sizeof(uint32_t));

    FOR_EACH (const struct process, process, processes) {
        struct rank rank = rank_of(process);
        if (rank.is_known)
            g_array_append_val(ranks, rank.number);
    }
    ranks_sort(ranks);
    return ranks;
}

static char *name_teller(const struct host_report *host, const GArray *ranks)
{
    if (!ranks->len)
        return g_strconcat("in ", host->path, NULL);
    GString *name = g_string_new("on ");
    append_ranks(name, ranks);
    return g_string_free(name, false);
}

/* Returns whether the finding is now told in this report's words. */
static bool add_finding(struct merge *merge, struct host_report *host, struct joined *joined,
                        const cJSON *object)
{
    g_autoptr(GPtrArray) processes = processes_of(merge, host, object);
    g_autoptr(GArray) ranks = ranks_among(processes);
    uint64_t amount = amount_field(object, "bytes") ?: amount_field(object, "count");
    uint32_t lowest = ranks->len ? g_array_index(ranks, uint32_t, 0) : UINT32_MAX;

    if (is_counted(merge, joined, processes, amount))
        return false;
    add_figures(merge, host, joined, object);
    g_array_append_vals(joined->ranks, ranks->data, ranks->len);
    joined->reports_without_ranks += !ranks->len;
    if (joined->reports++ && (amount < joined->teller_amount ||
                              (amount == joined->teller_amount && lowest >= joined->teller_rank)))
        return false;
    take_account(merge, joined->finding, object);
    g_free(joined->teller);
    joined->teller = name_teller(host, ranks);
    joined->teller_amount = amount;
    joined->teller_rank = lowest;
    return true;
}

static bool read_kind(const cJSON *object, enum finding_kind *kind)
{
    for (*kind = 0; *kind < FINDING_KIND_COUNT; (*kind)++)
        if (strcmp(text_field(object, "kind"), finding_kinds[*kind].name) == 0)
            return true;
    return false;
}

void findings_add(struct merge *merge, struct host_report *host)
{
    g_autoptr(GHashTable) occurrences = new_text_table();
    /* By fingerprint. A report has each cause before its effects. */
    g_autoptr(GHashTable) causes = g_hash_table_new(g_str_hash, g_str_equal);
    enum finding_kind kind;

    FOR_EACH_ITEM (object, list_field(host->document, "findings")) {
        if (!read_kind(object, &kind)) {
            merge_obstruct(merge,
                           "%s has a finding of the kind \"%.32s\", which this gputrace-report does not "
                           "know; upgrade it",
                           host->path, text_field(object, "kind"));
            continue;
        }
        /* A host compares only its own ranks. The merge compares them all. */
        if (kind == FINDING_OUTLIER)
            continue;
        const char *fingerprint_text = text_field(object, "fingerprint") ?: "",
                   *cause = text_field(object, "caused_by");
        struct joined *joined = joined_for(merge, occurrences, kind, object);
        if (add_finding(merge, host, joined, object))
            joined->finding->cause = cause ? g_hash_table_lookup(causes, cause) : NULL;
        if (!cause && !g_hash_table_contains(causes, fingerprint_text))
            g_hash_table_insert(causes, (gpointer)fingerprint_text, joined->finding);
    }
}

/* Puts before the teller's message where the finding is, and for memory how much there is in all. */
static void name_places(struct joined *joined)
{
    struct finding *finding = joined->finding;
    g_autoptr(GString) lead = g_string_new("");

    if (joined->reports > 1) {
        if (finding_detector(finding) == &leaks_detector)
            g_string_printf(lead, "%s in all ",
                            finding->bytes ? SIZE_TEXT(finding->bytes) : COUNT_TEXT(finding->count, ""));
        ranks_sort(joined->ranks);
        if (joined->reports_without_ranks)
            g_string_append_printf(lead, "in %s", COUNT_TEXT(joined->reports, "report"));
        else
            append_ranks(g_string_append(lead, "on "), joined->ranks);
        g_string_append(lead, "; ");
    }
    /* A message that begins with its rank needs no second mention of it. */
    g_autofree char *own_mention = g_strdup_printf("rank %u (pid ", joined->teller_rank);
    if (!g_str_has_prefix(finding->message->str, own_mention))
        g_string_append_printf(lead, "%s, ", joined->teller);
    g_string_prepend(finding->message, lead->str);
}

static int by_bytes_then_process(gconstpointer left, gconstpointer right)
{
    return most_bytes_first(left, right)
               ?: -DESCENDING(((const struct thread_bytes *)left)->thread->process->id,
                              ((const struct thread_bytes *)right)->thread->process->id);
}

void findings_finish(struct merge *merge)
{
    FOR_EACH (struct joined, joined, merge->findings->all) {
        struct finding *finding = joined->finding;
        if (merge->report->merged_reports > 1)
            name_places(joined);
        g_array_sort(finding->threads, by_bytes_then_process);
        FOR_EACH_VALUE (const struct piece, piece, joined->pieces)
            g_array_append_vals(finding->parts, &(struct part){piece->stack, piece->bytes, piece->count}, 1);
        /* Hosts may disagree on what caused what. Nothing may hide under a finding that is hidden itself. */
        if (finding->cause && finding->cause->cause)
            finding->cause = NULL;
    }
}
