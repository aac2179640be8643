#include "merge/merge.h"

#include "detect/outliers.h"
#include "gate/pieces.h"
#include "merge/internal.h"
#include "read/folded.h"

static const char *keep_text(struct merge *merge, const char *text)
{
    return job_string(merge->analysis->job, text, strlen(text));
}

void merge_obstruct(struct merge *merge, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    remarks_add(merge->options->gate->allow_incomplete ? merge->warnings : merge->obstacles, NULL,
                keep_text(merge, text));
}

static bool lists(const cJSON *texts, const char *wanted)
{
    FOR_EACH_ITEM (text, texts)
        if (g_strcmp0(cJSON_GetStringValue(text), wanted) == 0)
            return true;
    return false;
}

static void add_obstacle(struct merge *merge, const struct host_report *host, const char *text)
{
    const struct gate_options *gate = merge->options->gate;
    bool is_allowed = g_str_has_prefix(text, NO_ALLOCATION) ? gate->allow_empty : gate->allow_incomplete;

    remarks_add(is_allowed ? merge->warnings : merge->obstacles, host->path, keep_text(merge, text));
}

/* In a long job each trace has a coarse part of another length, and those would crowd out all else. */
static void add_warning(struct merge *merge, const struct host_report *host, const char *text)
{
    if (strstr(text, COARSE_FOR_ITS_FIRST))
        text = "a trace was folded, so its older part is coarse";
    remarks_add(merge->warnings, host->path, keep_text(merge, text));
}

/* The first release did not say which of its warnings made a report inconclusive, so all of them count. Nor
 * did it say whether a report with failing findings was whole. */
static void add_remarks(struct merge *merge, const struct host_report *host)
{
    const cJSON *warnings = list_field(host->document, "warnings");
    const cJSON *obstacles = list_field(host->document, "obstacles");
    bool is_inconclusive = strcmp(text_field(host->document, "verdict"), "inconclusive") == 0;
    bool has_reason = false;

    if (!obstacles && is_inconclusive)
        obstacles = warnings;
    FOR_EACH_ITEM (text, obstacles) {
        if (cJSON_IsString(text))
            add_obstacle(merge, host, text->valuestring);
        has_reason |= cJSON_IsString(text);
    }
    if (is_inconclusive && !has_reason)
        add_obstacle(merge, host, "its verdict is inconclusive");
    FOR_EACH_ITEM (text, warnings)
        if (cJSON_IsString(text) && !lists(obstacles, text->valuestring))
            add_warning(merge, host, text->valuestring);
    if (!list_field(host->document, "processes"))
        remarks_add(merge->warnings, host->path,
                    "an older gputrace wrote this without ranks, so a missing rank would go unnoticed");
}

/* The gate calls a rule unused only if its detector ran. */
static void note_detectors(struct analysis *analysis, const char *command)
{
    for (const struct detector *const *detector = all_detectors; *detector; detector++)
        if ((strcmp(command, "check") == 0 || strcmp(command, (*detector)->command) == 0) &&
            !analysis_runs(analysis, *detector))
            g_array_append_vals(analysis->detectors, &(struct running_detector){.detector = *detector}, 1);
}

void merge_add(struct merge *merge, const char *path, const cJSON *document)
{
    g_autofree char *fault = document_fault(document);

    if (fault) {
        merge_obstruct(merge, "%s %s", path, fault);
        return;
    }
    g_autoptr(GPtrArray) processes = g_ptr_array_new();
    g_autoptr(GHashTable) by_pid = g_hash_table_new(hash_pair, NULL);
    struct host_report host = {keep_text(merge, path), document, ++merge->report->merged_reports, processes,
                               by_pid};
    unsigned known = processes_add(merge, &host);

    if (known)
        remarks_add(
            merge->warnings, host.path,
            known == processes->len
                ? "an earlier report has the same processes, so what both say counts once"
                : "an earlier report has some of the same processes, so their figures may count twice");
    note_detectors(merge->analysis, text_field(document, "command"));
    if (strcmp(text_field(document, "command"), "check") != 0)
        remarks_add(merge->warnings, host.path,
                    "`check` did not write this, so only one detector has judged its traces");
    add_remarks(merge, &host);
    findings_add(merge, &host);
}

static void add_outliers(struct merge *merge)
{
    GPtrArray *findings = merge->analysis->findings;
    guint first = findings->len;

    find_outliers(merge->analysis, merge->holdings);
    for (guint i = first; i < findings->len; i++) {
        struct finding *finding = findings->pdata[i];
        struct piece whole = {.stack = finding->stack,
                              .allocation = finding->stack,
                              .bytes = finding->bytes,
                              .count = finding->count,
                              .former_functions = ""};
        finding->fails = merge->options->gate->failing_kinds.has[FINDING_OUTLIER];
        g_hash_table_insert(merge->report->pieces, finding,
                            g_array_append_val(g_array_new(false, false, sizeof whole), whole));
    }
}

/* As in a host's own report, a failure that no leak explains comes first, and then the leaks. */
static unsigned precedence(const struct finding *finding)
{
    if (finding->leads && !finding->cause)
        return 0;
    return finding_is_leak(finding) ? 1 : 2 + finding->kind;
}

static int worst_first(gconstpointer left_pointer, gconstpointer right_pointer)
{
    const struct finding *left = *(struct finding *const *)left_pointer,
                         *right = *(struct finding *const *)right_pointer;

    return -DESCENDING(precedence(left), precedence(right)) ?: DESCENDING(left->bytes, right->bytes) ?: DESCENDING(left->count, right->count);
}

static void tell_remarks(struct merge *merge)
{
    struct report *report = merge->report;
    g_autoptr(GPtrArray) warnings = remarks_sum_up(merge->warnings, "more warning");

    report->obstacles = remarks_sum_up(merge->obstacles, "more such reason");
    /* --allow-incomplete cannot make a verdict of nothing. */
    if (!report->merged_reports && !report->obstacles->len)
        g_ptr_array_add(report->obstacles, g_strdup("no report could be read"));
    FOR_EACH (const char, obstacle, report->obstacles)
        job_warn(merge->analysis->job, "%s", obstacle);
    FOR_EACH (const char, warning, warnings)
        job_warn(merge->analysis->job, "%s", warning);
}

static void judge(struct merge *merge)
{
    coverage_judge(merge);
    processes_sort(merge->analysis->job);
    findings_finish(merge);
    add_outliers(merge);
    g_ptr_array_sort(merge->analysis->findings, worst_first);
    tell_remarks(merge);
    gate_excuse(merge->report, merge->options->gate);
    report_update_status(merge->report);
}

char *merge_reports(struct report *report, char *const *paths, const struct merge_options *options)
{
    struct merge merge = {.options = options,
                          .report = report,
                          .analysis = analysis_new(job_new(), options->analysis, NULL),
                          .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .stacks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .holdings = holding_array_new(),
                          .coverage = coverage_new(),
                          .findings = joined_findings_new(),
                          .obstacles = remarks_new(),
                          .warnings = remarks_new()};

    *report =
        (struct report){.command = "merge",
                        .analysis = merge.analysis,
                        .pieces = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    for (char *const *path = paths; *path; path++)
        merge_read(&merge, *path);
    judge(&merge);
    g_hash_table_unref(merge.files);
    g_hash_table_unref(merge.processes);
    g_hash_table_unref(merge.stacks);
    g_array_unref(merge.holdings);
    coverage_free(merge.coverage);
    joined_findings_free(merge.findings);
    remarks_free(merge.obstacles);
    remarks_free(merge.warnings);
    return merge.error;
}
