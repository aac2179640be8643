#include "render/prose.h"

#include <time.h>

#include "read/ranks.h"
#include "text/printable.h"
#include "text/units.h"

enum {
    MOST_PROCESS_LINES = 8,
    MOST_ARGUMENT_CHARACTERS = 100,
    MOST_FRAMES = 12,
    MOST_RELATED_FRAMES = 5,
    MOST_RELATED_STACKS = 2,
    MOST_RELATED_LEAKS = 3,
    MOST_ROWS = 8,
};

void say(GString *text, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *raw = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    append_printable(text, raw);
}

void say_shortened(GString *text, const char *words, glong most)
{
    if (g_utf8_strlen(words, -1) <= most)
        say(text, "%s", words);
    else
        say(text, "%.*s...", (int)(g_utf8_offset_to_pointer(words, most - 3) - words), words);
}

const char *verdict_name(enum status status)
{
    if (status == STATUS_CLEAN)
        return "clean";
    return status == STATUS_FINDINGS ? "findings" : "inconclusive";
}

const char *end_name(enum process_end end)
{
    static const char *const names[] = {
        [END_OPEN] = "unknown",      [END_EXITED] = "exited",   [END_EXEC] = "exec",
        [END_DIED] = "died",         [END_RUNNING] = "running", [END_UNKNOWN] = "unknown",
        [END_DETACHED] = "detached", [END_CUT] = "cut"};
    return names[end];
}

static void say_process(GString *text, const struct process *process)
{
    g_autoptr(GString) command = g_string_new("");
    time_t seconds = (time_t)(process->began_wall / 1000000000);
    bool has_host = rank_of(process).is_known && *process->host;
    char date[32] = "";
    struct tm local;

    FOR_EACH (const char, argument, process->argv)
        g_string_append_printf(command, "%s%s", argument_at ? " " : "", argument);
    if (!process->pid) {
        say(text, "%s  (%s)", process->trace_path, process->source_noun ?: "unreadable");
        return;
    }
    if (localtime_r(&seconds, &local))
        strftime(date, sizeof date, "%F %T", &local);
    say_shortened(text, command->str, MOST_ARGUMENT_CHARACTERS);
    say(text, "  (%s%s%s, recorded %s, %s, %s", BRACKETED_PROCESS_TEXT(process), has_host ? " on " : "",
        has_host ? process->host : "", date,
        DURATION_TEXT(process->end_time - MIN(process->start_time, process->end_time)),
        end_name(process->end));
    say(text, process->end == END_EXITED && process->exit_status ? " with status %d)" : ")",
        process->exit_status);
}

void say_processes(GString *text, const struct analysis *analysis)
{
    unsigned count = 0;

    FOR_EACH (struct process, process, analysis->job->processes) {
        if (!process_is_selected(analysis->job, process) || ++count > MOST_PROCESS_LINES)
            continue;
        say_process(text, process);
        end_line(text);
    }
    if (count > MOST_PROCESS_LINES) {
        say(text, "and %s", COUNT_TEXT(count - MOST_PROCESS_LINES, "more process"));
        end_line(text);
    }
}

void say_thread(GString *text, const struct job *job, const struct thread *thread)
{
    if (*thread->name)
        say(text, "thread \"%s\"", thread->name);
    else
        say(text, "thread %u", thread->tid);
    if (job->processes->len > 1)
        say(text, " of %s", PROCESS_TEXT(thread->process));
}

void say_headline(GString *text, const struct finding *finding)
{
    say(text, "%s: %s", finding_kinds[finding->kind].name, finding->message->str);
    if (finding->suppressed)
        say(text, " [suppressed]");
    else if (finding->in_baseline)
        say(text, " [known]");
    else if (finding->is_unchanged_note)
        say(text, " [unchanged]");
    else if (finding->known_before && finding->bytes)
        say(text, " [grown from %s]", SIZE_TEXT(finding->baseline_bytes));
    else if (finding->known_before)
        say(text, " [grown from %s]", COUNT_TEXT(finding->baseline_count, ""));
}

/* Whether the finding's stack is that of the largest holder, and not that of a call that went wrong. */
static bool stack_is_of_holder(const struct finding *finding)
{
    return finding->has_holders_stack || (finding_detector(finding) == &oversub_detector &&
                                          finding->shows_shares && finding->kind != FINDING_THREAD_BUDGET);
}

static void say_call(GString *text, struct analysis *analysis, const struct finding *finding)
{
    const GArray *threads = finding->threads;

    if ((!finding->call && !finding->stack) || (finding->hides_stack && !finding->fails))
        return;
    say(text, "  %s%s", stack_is_of_holder(finding) ? "largest holder: " : "", finding->call ?: "this site");
    if (!finding->shows_shares && threads->len) {
        say(text, " on ");
        say_thread(text, analysis->job, g_array_index(threads, struct thread_bytes, 0).thread);
        if (threads->len > 1)
            say(text, " and %s", COUNT_TEXT(threads->len - 1, "other"));
    }
    end_line(text);
    say_stack(text, analysis, finding->stack, MOST_FRAMES);
}

void say_process_name(GString *text, const struct process *process)
{
    g_autofree char *name =
        g_path_get_basename(process->argv->len ? process->argv->pdata[0] : process->trace_path);

    say(text, "%s (%s)", name, BRACKETED_PROCESS_TEXT(process));
}

void say_pool_of_site(GString *text, const char *pool, const char *idle_in)
{
    if (idle_in)
        say(text, "idle in pool \"%s\", first slab from ", idle_in);
    else if (pool)
        say(text, "in pool \"%s\", from ", pool);
}

void say_process_shares(GString *text, const GArray *threads)
{
    g_autoptr(GArray) sums = sum_by_process(threads);
    uint64_t rest = 0;

    if (sums->len < 2)
        return;
    g_string_append(text, "  by process:\n");
    for (guint row = 0; row < sums->len; row++) {
        const struct process_bytes *sum = &g_array_index(sums, struct process_bytes, row);
        if (row >= MOST_ROWS) {
            rest += sum->bytes;
            continue;
        }
        say(text, "    %9s  ", SIZE_TEXT(sum->bytes));
        say_process_name(text, sum->process);
        end_line(text);
    }
    if (rest) {
        say(text, "    %9s  %s", SIZE_TEXT(rest), COUNT_TEXT(sums->len - MOST_ROWS, "more process"));
        end_line(text);
    }
}

static void say_shares(GString *text, const struct job *job, const GArray *threads)
{
    uint64_t rest = 0;
    guint row = 0;

    say_process_shares(text, threads);
    FOR_EACH_VALUE (const struct thread_bytes, share, threads) {
        if (!share->bytes)
            continue;
        if (row++ >= MOST_ROWS) {
            rest += share->bytes;
            continue;
        }
        g_string_append(text, row == 1 ? "  by thread:\n" : "");
        say(text, "    %9s  ", SIZE_TEXT(share->bytes));
        say_thread(text, job, share->thread);
        if (*share->thread->name && share->thread->tid != share->thread->process->pid)
            say(text, ", tid %u", share->thread->tid);
        say(text, "%s", share->ended ? " (ended)" : "");
        end_line(text);
    }
    if (rest) {
        say(text, "    %9s  %s", SIZE_TEXT(rest), COUNT_TEXT(row - MOST_ROWS, "more thread"));
        end_line(text);
    }
}

struct holder_row {
    char *text;
    uint64_t bytes;
};

static int largest_row_first(gconstpointer left, gconstpointer right)
{
    return DESCENDING(((const struct holder_row *)left)->bytes, ((const struct holder_row *)right)->bytes);
}

/* A row shows two frames, so stacks that differ elsewhere share one. */
static void add_holder_row(GArray *rows, struct analysis *analysis, const struct related *holder)
{
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, holder->stack);
    const struct set_up *set_up = set_up_in(symbols_of(analysis->symbols, holder->stack));
    g_autoptr(GString) text = g_string_new("");

    if (set_up && !holder->pool && !holder->idle_in)
        say(text, "for a %s, from ", set_up->noun);
    say_pool_of_site(text, holder->pool, holder->idle_in);
    say(text, "%s", place);
    FOR_EACH_VALUE (struct holder_row, row, rows) {
        if (strcmp(row->text, text->str) == 0) {
            row->bytes += holder->bytes;
            return;
        }
    }
    struct holder_row row = {g_strdup(text->str), holder->bytes};
    g_array_append_val(rows, row);
}

static void say_holders(GString *text, struct analysis *analysis, const struct finding *finding)
{
    g_autoptr(GArray) rows = g_array_new(false, false, sizeof(struct holder_row));
    guint count = 0;

    FOR_EACH_VALUE (const struct related, related, finding->related)
        if (strcmp(related->role, "holder") == 0)
            add_holder_row(rows, analysis, related);
    g_array_sort(rows, largest_row_first);
    g_string_append(text, rows->len ? "  by site:\n" : "");
    FOR_EACH_VALUE (struct holder_row, row, rows) {
        if (count++ < MOST_ROWS) {
            say(text, "    %9s  ", SIZE_TEXT(row->bytes));
            g_string_append(text, row->text);
            end_line(text);
        }
        g_free(row->text);
    }
}

static void say_related(GString *text, struct analysis *analysis, const struct finding *finding)
{
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH_VALUE (const struct related, related, finding->related) {
        if (!related->caption || g_hash_table_size(shown) == MOST_RELATED_STACKS)
            continue;
        gsize start = text->len;
        say(text, "  %s", related->caption);
        end_line(text);
        say_stack(text, analysis, related->stack, MOST_RELATED_FRAMES);
        /* Stacks that differ only in frames that are left out would read the same. */
        if (!g_hash_table_add(shown, g_strdup(text->str + start)))
            g_string_truncate(text, start);
    }
    say_holders(text, analysis, finding);
}

bool comes_before_notes(const struct finding *finding)
{
    return finding->fails || (finding->leads && !finding->suppressed && !finding->in_baseline);
}

bool is_told_with_cause(const struct finding *finding)
{
    return finding->cause && !finding->cause->suppressed && !finding->cause->in_baseline &&
           (finding->cause->fails || !finding->fails);
}

static void say_sentence(GString *text, const char *sentence)
{
    say(text, "  %s", sentence);
    end_line(text);
}

static void say_range_line(GString *text, const struct finding *finding)
{
    /* What a framework keeps was made in whichever range came first. */
    if (!finding->ranges->len || (finding->hides_stack && !finding->fails))
        return;
    say(text, "  ");
    say_ranges_of(text, finding);
    end_line(text);
}

static void say_effects(GString *text, struct analysis *analysis, const struct finding *cause)
{
    guint count = 0, leak_count = 0;
    bool has_holders = false;

    if (cause->kind != FINDING_GROWING && cause->kind != FINDING_OBJECTS &&
        finding_detector(cause) == &leaks_detector)
        return;
    FOR_EACH (struct finding, effect, analysis->findings) {
        /* What was held is listed among the holders already. */
        if (effect->cause != cause || !is_told_with_cause(effect) || effect->kind == FINDING_HELD ||
            (effect->kind == FINDING_GROWING ? leak_count++ >= MOST_RELATED_LEAKS : count++ >= MOST_ROWS))
            continue;
        g_autofree char *place = symbols_describe_with_caller(analysis->symbols, effect->stack);
        /* A death without a failed call may have come from outside. */
        say(text, effect->kind == FINDING_SUDDEN_END ? "  Perhaps hence " : "  Hence ");
        say_headline(text, effect);
        say(text, effect->kind == FINDING_OVER_CAPACITY ? "." : ", at %s.", place);
        end_line(text);
        if (finding_is_leak(cause) && effect->kind == FINDING_FATAL && !has_holders) {
            say_range_line(text, effect);
            say_related(text, analysis, effect);
            for (guint i = 1; effect->adds_to_cause && i < effect->advice->len; i++)
                say_sentence(text, effect->advice->pdata[i]);
            has_holders = true;
        }
    }
    if (leak_count > MOST_RELATED_LEAKS) {
        say(text, "  ... and %s, which the JSON lists.",
            COUNT_TEXT(leak_count - MOST_RELATED_LEAKS, "smaller effect"));
        end_line(text);
    }
}

void say_body(GString *text, struct analysis *analysis, const struct finding *finding)
{
    if (finding->explains_first)
        say_sentence(text, finding->advice->pdata[0]);
    say_call(text, analysis, finding);
    say_range_line(text, finding);
    say_related(text, analysis, finding);
    if (finding->shows_shares)
        say_shares(text, analysis->job, finding->threads);
    for (guint i = finding->explains_first; i < finding->advice->len; i++)
        say_sentence(text, finding->advice->pdata[i]);
    say_effects(text, analysis, finding);
    if (finding->doubt && finding_kinds[finding->kind].fails_by_default) {
        say(text, "  This does not fail the gate: %s.", finding->doubt);
        end_line(text);
    }
}

/* Tells of the failing findings of one kind, which are at `sites` places and whose counts add up to `count`.
 */
static void say_failing_kind(GString *text, enum finding_kind kind, uint64_t sites, uint64_t count)
{
    const struct detector *detector = finding_kinds[kind].detector;

    if (kind == FINDING_OBJECTS) {
        say(text, "%s leaked at %s", COUNT_TEXT(count, "object"), COUNT_TEXT(sites, "site"));
        return;
    }
    say(text, "%s", finding_kinds[kind].name);
    if (kind == FINDING_FATAL)
        say(text, " out-of-memory failure");
    else if (detector == &thrash_detector)
        say(text, " (%s)", COUNT_TEXT(count, kind == FINDING_SAWTOOTH ? "ramp" : "cycle"));
    else if (detector == &misuse_detector)
        say(text, " (%s)", COUNT_TEXT(count, kind == FINDING_REFUSED ? "request" : "free"));
    if (sites > 1)
        say(text, " at %s", COUNT_TEXT(sites, "site"));
}

/* These fail only by --fail-on, and it would be wrong to call them leaked. */
static bool is_only_noted_leak(const struct finding *finding)
{
    return !finding_kinds[finding->kind].fails_by_default;
}

/* The figures leave out the call paths that are excused, as they do the findings that are. */
static void say_failures(GString *text, const GPtrArray *findings)
{
    uint64_t leaked = 0, sites = 0, others[FINDING_KIND_COUNT] = {0}, counts[FINDING_KIND_COUNT] = {0};
    const char *separator = " ";
    bool failure_leads = false;

    FOR_EACH (struct finding, finding, findings) {
        failure_leads |=
            finding->kind == FINDING_FATAL && finding->fails && finding->leads && !finding->cause;
        bool is_memory =
            finding_detector(finding) == &leaks_detector && finding->bytes && !is_only_noted_leak(finding);
        leaked += finding->fails && is_memory ? finding->unexcused_bytes : 0;
        sites += finding->fails && is_memory;
        others[finding->kind] += finding->fails && !is_memory;
        counts[finding->kind] += finding->fails && !is_memory ? finding->unsuppressed_count : 0;
    }
    say(text, "FAIL:");
    /* A leak that came first would be taken for the cause of the failure. */
    if (sites && failure_leads) {
        say(text, " ");
        say_failing_kind(text, FINDING_FATAL, others[FINDING_FATAL], counts[FINDING_FATAL]);
        others[FINDING_FATAL] = 0;
        separator = ", ";
    }
    if (sites) {
        say(text, "%s%s leaked at %s", separator, SIZE_TEXT(leaked), COUNT_TEXT(sites, "site"));
        separator = ", ";
    }
    for (unsigned kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (!others[kind])
            continue;
        say(text, "%s", separator);
        say_failing_kind(text, kind, others[kind], counts[kind]);
        separator = ", ";
    }
}

static void say_pass(GString *text, const struct model *model)
{
    uint64_t in_pools = 0;

    FOR_EACH (struct pool, pool, model->pools)
        in_pools += pool->figures.allocations;
    say(text, "PASS: nothing fails in %s", COUNT_TEXT(model->totals.allocations, "allocation"));
    if (in_pools)
        say(text, ", and %s inside %s", COUNT_TEXT(in_pools, "block"),
            model->pools->len > 1 ? "pools" : "a pool");
}

/* The rules of leaks and oom need nothing that a fold leaves out. */
static bool analysis_lacks_detail(const struct analysis *analysis)
{
    bool is_folded = false, needs_detail = false;

    FOR_EACH (const struct process, process, analysis->job->processes)
        is_folded |=
            process_is_selected(analysis->job, process) && process_is_coarse_at(process, process->from);
    FOR_EACH_VALUE (const struct running_detector, running, analysis->detectors)
        needs_detail |= running->detector != &leaks_detector && running->detector != &oom_detector;
    return is_folded && needs_detail;
}

void say_verdict(GString *text, const struct report *report)
{
    const struct analysis *analysis = report->analysis;
    uint64_t suppressed = 0, known = 0, notes = 0, accumulating = 0, accumulated = 0;

    FOR_EACH (struct finding, finding, analysis->findings) {
        suppressed += finding->suppressed;
        known += finding->in_baseline;
        if (finding->kind == FINDING_ACCUMULATING && !finding->fails && !finding->suppressed) {
            accumulating++;
            accumulated += finding->bytes;
        }
        notes +=
            !finding->fails && !finding->suppressed && !finding->in_baseline && !is_told_with_cause(finding);
    }
    if (report->status == STATUS_FINDINGS)
        say_failures(text, analysis->findings);
    else if (report->status == STATUS_INCONCLUSIVE)
        say(text, "INCONCLUSIVE: %s", (const char *)report->obstacles->pdata[0]);
    else if (report->merged_reports)
        say(text, "PASS: nothing fails in %s", COUNT_TEXT(report->merged_reports, "report"));
    else
        say_pass(text, analysis->model);
    if (notes && report->status == STATUS_CLEAN)
        say(text, "; %s above", COUNT_TEXT(notes, "note"));
    if (accumulating)
        say(text, "; %s accumulating at %s", accumulated ? SIZE_TEXT(accumulated) : "objects",
            COUNT_TEXT(accumulating, "site"));
    if (suppressed)
        say(text, "; %s suppressed", COUNT_TEXT(suppressed, "finding"));
    if (known)
        say(text, "; %s known before", COUNT_TEXT(known, "finding"));
    if (report->status == STATUS_CLEAN && analysis_lacks_detail(analysis))
        say(text, "; some rules could not judge the folded part");
}

const char *change_name(const struct finding *finding)
{
    uint64_t now = finding->bytes ?: finding->count,
             before = finding->bytes ? finding->baseline_bytes : finding->baseline_count;

    if (finding->is_unchanged_note)
        return "same";
    if (!finding->known_before)
        return finding->in_baseline ? "same" : "new";
    if (now == before)
        return "same";
    return now > before ? "grown" : "shrunk";
}
