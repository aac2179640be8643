#include "gate/verdict.h"

#include <signal.h>

#include "gate/claims.h"
#include "gate/suppressions.h"
#include "known/python_code.h"
#include "read/ranks.h"
#include "text/units.h"

static void obstruct(struct job *job, GPtrArray *obstacles, char *text)
{
    job_warn(job, "%s", text);
    if (obstacles)
        g_ptr_array_add(obstacles, g_utf8_make_valid(text, -1));
    g_free(text);
}

static bool needs_outcome(const struct analysis *analysis)
{
    FOR_EACH_VALUE (const struct running_detector, running, analysis->detectors)
        if (running->detector->needs_outcome)
            return true;
    return false;
}

static bool is_worker_of_python_pool(const struct analysis *analysis, const struct process *process)
{
    const GPtrArray *sites = model_process(analysis->model, process)->sites;
    const struct site *latest = sites->len ? sites->pdata[sites->len - 1] : NULL;

    return latest && is_run_by_python_pool(symbols_of(analysis->symbols, latest->stack));
}

static char *why_incomplete(const struct analysis *analysis, const struct process *process)
{
    /* A log shows loops and totals well enough, but neither failed calls nor the program's end. */
    if (process->omissions & OMITS_OUTCOME)
        return needs_outcome(analysis)
                   ? g_strdup_printf("%s: a log cannot show that a run was clean", process->trace_path)
                   : NULL;
    if (process->gap)
        return g_strdup_printf("%s is incomplete: %s", process->trace_path, process->gap);
    if (process->has_unknown_kinds)
        return g_strdup_printf(
            "%s holds a kind of resource that this gputrace-report does not know; upgrade it",
            process->trace_path);
    if (process->blind)
        return g_strdup_printf("%s made GPU calls that could not be followed", PROCESS_TEXT(process));
    switch (process->end) {
    case END_DIED:
        if ((!process->exit_status || process->exit_status == -SIGTERM) &&
            is_worker_of_python_pool(analysis, process))
            return g_strdup_printf(
                "%s was killed or crashed, so what it would have freed is not known. A "
                "multiprocessing Pool kills its workers unless close() and join() come first",
                PROCESS_TEXT(process));
        if (process->exit_status < 0)
            return g_strdup_printf("%s was killed by signal %d, so what it would have freed is not known",
                                   PROCESS_TEXT(process), -process->exit_status);
        return g_strdup_printf(
            "%s was killed, crashed, or left by a raw system call as Go programs do, so what it "
            "would have freed is not known",
            PROCESS_TEXT(process));
    case END_RUNNING:
        return g_strdup_printf("%s is still running", PROCESS_TEXT(process));
    case END_UNKNOWN:
        return g_strdup_printf("%s has no end: it is cut short, or its process died and its " RING_SUFFIX
                               " file is missing",
                               process->trace_path);
    default:
        return NULL;
    }
}

void warn_of_incomplete(struct analysis *analysis, GPtrArray *obstacles)
{
    FOR_EACH (struct process, process, analysis->job->processes) {
        if (!process_is_selected(analysis->job, process))
            continue;
        char *reason = why_incomplete(analysis, process);
        uint64_t unknown = model_process(analysis->model, process)->unknown_frees;
        if (reason)
            obstruct(analysis->job, obstacles, reason);
        if (process->flags & PROCESS_ATTACHED)
            job_warn(analysis->job, "%s was attached to while it ran: its totals start at the attach",
                     PROCESS_TEXT(process));
        else if (unknown && !(process->flags & PROCESS_FORKED))
            job_warn(analysis->job,
                     "%s freed %s whose allocation was not seen; a library may reach the driver past the "
                     "shim (RTLD_DEEPBIND, dlmopen)",
                     PROCESS_TEXT(process), COUNT_TEXT(unknown, "block"));
    }
}

bool lacks_symbols(struct analysis *analysis, const struct finding *finding)
{
    FOR_EACH_VALUE (const struct symbol, symbol, symbols_of(analysis->symbols, finding->stack))
        if (symbol->unavailable && symbol->module && strchr(symbol->module, '/'))
            return true;
    return false;
}

static bool may_be_excused(const struct gate_options *options, const struct finding *finding)
{
    bool has_rule = false;

    if (options->rules)
        FOR_EACH_VALUE (struct rule, rule, options->rules)
            has_rule |= rule_concerns(rule, finding);
    return has_rule || (options->baseline && options->baseline->len && !finding->known_before);
}

static void apply_rules(struct analysis *analysis, GArray *rules, struct finding *finding, GArray *pieces)
{
    if (rules)
        suppressions_apply(rules, analysis->symbols, finding, pieces);
    finding->suppressed = true;
    FOR_EACH_VALUE (const struct piece, piece, pieces) {
        if (piece->suppressed)
            continue;
        finding->suppressed = false;
        finding->unsuppressed_bytes += piece->bytes;
        finding->unsuppressed_count += piece->count;
    }
}

static bool is_unexcused(const struct piece *piece)
{
    return !piece->suppressed && !piece->in_baseline;
}

static bool is_new(const struct piece *piece)
{
    return piece->is_new;
}

/* Gives the finding the stack of the commonest piece that is wanted. Returns false if there is none. */
static bool point_at_commonest(struct finding *finding, const GArray *pieces,
                               bool (*is_wanted)(const struct piece *piece))
{
    const struct piece *commonest = NULL;

    FOR_EACH_VALUE (const struct piece, piece, pieces)
        if (is_wanted(piece) && (!commonest || piece->count > commonest->count))
            commonest = piece;
    if (commonest)
        finding->stack = commonest->stack;
    return commonest != NULL;
}

/* Objects may have no bytes, and then their number counts. */
static bool has_grown_mostly_by_new_paths(const struct finding *finding, const GArray *pieces)
{
    uint64_t now = finding->bytes ?: finding->count, added = 0;
    uint64_t before = finding->bytes ? finding->baseline_bytes : finding->baseline_count;

    FOR_EACH_VALUE (const struct piece, piece, pieces)
        if (piece->is_new)
            added += finding->bytes ? piece->bytes : piece->count;
    return added >= (now - MIN(now, before)) / 2;
}

/* If only some of a failing finding's paths are excused or known, it is to show one of the others. */
static void point_at_unexcused(struct finding *finding, const GArray *pieces)
{
    uint64_t excused_count = 0;

    FOR_EACH_VALUE (const struct piece, piece, pieces) {
        if (is_unexcused(piece))
            finding->unexcused_bytes += piece->bytes;
        else
            excused_count += piece->count;
    }
    if (excused_count && point_at_commonest(finding, pieces, is_unexcused))
        finding_advise(finding,
                       PARTLY_EXCUSED " %s of these by their call path, so the stack shown "
                                      "is that of the commonest path that fails.",
                       COUNT_TEXT(excused_count, ""));
    else if (has_grown_mostly_by_new_paths(finding, pieces) && point_at_commonest(finding, pieces, is_new))
        finding_advise(finding,
                       PARTLY_KNOWN " some of these, so the stack shown is that of the commonest new path.");
}

static void apply_baseline(struct analysis *analysis, const struct gate_options *options, GHashTable *pieces)
{
    unsigned gone = 0;

    claims_judge(analysis, pieces, options->baseline, options->tolerance_percent);
    FOR_EACH (struct finding, finding, analysis->findings)
        finding->fails &= !finding->in_baseline;
    FOR_EACH_VALUE (struct accepted, entry, options->baseline)
        gone += !entry->seen && analysis_runs(analysis, entry->detector);
    if (gone && !options->is_diff)
        job_warn(analysis->job, "%s of the baseline matched nothing; --write-baseline would tighten it",
                 COUNT_TEXT(gone, "line"));
}

static bool is_leaked_memory(const struct finding *finding)
{
    return finding->fails && finding_detector(finding) == &leaks_detector && finding->bytes;
}

static void tolerate_small_leaks(struct analysis *analysis, uint64_t max_bytes)
{
    uint64_t leaked = 0;

    FOR_EACH (struct finding, finding, analysis->findings)
        leaked += is_leaked_memory(finding) ? finding->unexcused_bytes : 0;
    FOR_EACH (struct finding, finding, analysis->findings)
        if (is_leaked_memory(finding) && leaked <= max_bytes)
            finding->fails = false;
}

static void doubt_nameless(struct report *report, const struct gate_options *options)
{
    unsigned doubted = 0;

    FOR_EACH (struct finding, finding, report->analysis->findings) {
        if (finding->fails && may_be_excused(options, finding) && lacks_symbols(report->analysis, finding)) {
            finding->fails = false;
            finding->doubt =
                "its symbols are missing, and with them a suppression or the baseline might match";
            doubted++;
        }
    }
    if (doubted)
        obstruct(report->analysis->job, options->allow_incomplete ? NULL : report->obstacles,
                 g_strdup_printf("missing symbols could change the verdict on %s",
                                 COUNT_TEXT(doubted, "finding")));
}

void doubt_new_findings(struct report *report, bool allow_incomplete)
{
    FOR_EACH (struct finding, finding, report->analysis->findings) {
        if (!finding->fails || finding->known_before)
            continue;
        finding->fails = false;
        finding->doubt = "the old run's symbols are missing, and with them it might be known";
        obstruct(report->analysis->job, allow_incomplete ? NULL : report->obstacles,
                 g_strdup("missing symbols could change the verdict; `pack` the old run before rebuilding"));
    }
}

void report_update_status(struct report *report)
{
    report->status = report->obstacles->len ? STATUS_INCONCLUSIVE : STATUS_CLEAN;
    FOR_EACH (struct finding, finding, report->analysis->findings)
        report->status = finding->fails ? STATUS_FINDINGS : report->status;
}

/* Whether the shim recorded a call that made something, or one that failed. */
static bool saw_gpu_calls(struct analysis *analysis)
{
    FOR_EACH (struct process, process, analysis->job->processes)
        if (model_process(analysis->model, process)->sites->len)
            return true;
    return analysis->model->totals.failures || analysis->findings->len;
}

/* A run without an allocation is not called clean. One that fails has shown enough without it. */
static void doubt_empty_run(struct report *report, bool allow_empty)
{
    const char *reason = "the program made none, or the shim did not load or was bypassed";

    FOR_EACH (struct finding, finding, report->analysis->findings)
        if (finding->fails)
            return;
    if (saw_gpu_calls(report->analysis))
        reason = "the shim recorded only other GPU calls; --allow-empty accepts such a run";
    FOR_EACH (const struct process, process, report->analysis->job->processes)
        if (process->gap && process_is_selected(report->analysis->job, process))
            reason = "any that the program made are in the missing part of its trace";
    obstruct(report->analysis->job, allow_empty ? NULL : report->obstacles,
             g_strdup_printf(NO_ALLOCATION ": %s", reason));
}

static void doubt_short_history(struct report *report, bool allow_incomplete)
{
    FOR_EACH (const struct finding, finding, report->analysis->findings) {
        if (!finding->lacks_history || finding->suppressed)
            continue;
        obstruct(
            report->analysis->job, allow_incomplete ? NULL : report->obstacles,
            g_strdup(
                "the history is too short to tell whether a line leaks; record with a larger max_entries"));
        return;
    }
}

/* A stretch that allocates nothing is clean, but the reader may have meant another stretch. */
static void warn_of_empty_window(struct analysis *analysis)
{
    uint64_t allocations = analysis->model->totals.allocations;
    bool has_window = false;

    FOR_EACH (struct process, process, analysis->job->processes)
        has_window |= process->from || process->to != UINT64_MAX;
    FOR_EACH (struct pool, pool, analysis->model->pools)
        allocations += pool->figures.allocations;
    if (has_window && !allocations)
        job_warn(analysis->job, "--from or --to leaves out every allocation of the run");
}

void gate_excuse(struct report *report, const struct gate_options *options)
{
    struct analysis *analysis = report->analysis;

    FOR_EACH (struct finding, finding, analysis->findings) {
        fingerprint(analysis->symbols, finding);
        apply_rules(analysis, options->rules, finding, g_hash_table_lookup(report->pieces, finding));
        finding->fails &= !finding->suppressed && !finding->doubt;
    }
    if (options->rules)
        FOR_EACH_VALUE (struct rule, rule, options->rules)
            if (!rule->used && analysis_runs(analysis, rule->detector))
                job_warn(analysis->job, "unused suppression %s:%s (%s:%u)", rule_subject(rule), rule->pattern,
                         rule->path, rule->line);
    if (options->baseline)
        apply_baseline(analysis, options, report->pieces);
    FOR_EACH (struct finding, finding, analysis->findings)
        if (finding->fails)
            point_at_unexcused(finding, g_hash_table_lookup(report->pieces, finding));
    doubt_nameless(report, options);
    tolerate_small_leaks(analysis, options->max_bytes);
}

/* A JSON report may later be merged against a baseline of any format. The figures for that cost a walk over
 * the blocks, so where those are many only a rank's report has them. */
static bool needs_former_figures(const struct report *report, const struct gate_options *options)
{
    enum {
        MANY_BLOCKS = 1 << 18
    };
    bool is_worth_it = report->analysis->model->blocks.count < MANY_BLOCKS;

    FOR_EACH (const struct process, process, report->analysis->job->processes)
        is_worth_it |= rank_of(process).is_known;
    return (report->keeps_pieces && is_worth_it) ||
           (options->baseline && baseline_has_format_1(options->baseline));
}

void gate_judge(struct report *report, const struct gate_options *options)
{
    struct analysis *analysis = report->analysis;

    report->pieces = pieces_of_findings(analysis, needs_former_figures(report, options));
    report->obstacles = g_ptr_array_new_with_free_func(g_free);
    warn_of_incomplete(analysis, options->allow_incomplete ? NULL : report->obstacles);
    FOR_EACH (struct finding, finding, analysis->findings)
        finding->fails = options->failing_kinds.has[finding->kind];
    gate_excuse(report, options);
    doubt_short_history(report, options->allow_incomplete);
    if (!report->keeps_pieces)
        g_clear_pointer(&report->pieces, g_hash_table_unref);
    if (!analysis->model->totals.seen)
        doubt_empty_run(report, options->allow_empty);
    else
        warn_of_empty_window(analysis);
    report_update_status(report);
}

void report_clear(struct report *report)
{
    g_clear_pointer(&report->obstacles, g_ptr_array_unref);
    g_clear_pointer(&report->pieces, g_hash_table_unref);
    g_clear_pointer(&report->fixed, g_ptr_array_unref);
    g_clear_pointer(&report->analysis, analysis_free);
}
