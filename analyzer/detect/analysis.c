#include "detect/analysis.h"

#include "detect/crowd.h"
#include "detect/range_table.h"
#include "known/tensors.h"

struct analysis *analysis_new(struct job *job, const struct analysis_options *options,
                              const struct detector *const *detectors)
{
    bool needs_holders = false;

    if (!selection_resolve(&options->selection, job))
        return NULL;
    struct model *model = model_new(job, &options->selection);
    struct analysis *analysis = g_new(struct analysis, 1);
    *analysis = (struct analysis){.job = job,
                                  .model = model,
                                  .symbols = symbols_new(job, options->sysroot, options->libraries),
                                  .options = *options,
                                  .detectors = g_array_new(false, false, sizeof(struct running_detector)),
                                  .rooms = g_array_new(false, false, sizeof(struct crowd)),
                                  .findings = g_ptr_array_new_with_free_func((GDestroyNotify)finding_free)};
    for (; detectors && *detectors; detectors++) {
        struct running_detector running = {.detector = *detectors};
        needs_holders |= running.detector->needs_holders;
        if (running.detector->start)
            running.state = running.detector->start(analysis);
        g_array_append_val(analysis->detectors, running);
    }
    analysis->failures = failures_start(model, needs_holders);
    return analysis;
}

bool analysis_runs(const struct analysis *analysis, const struct detector *detector)
{
    FOR_EACH_VALUE (const struct running_detector, running, analysis->detectors)
        if (running->detector == detector)
            return true;
    return false;
}

void analysis_free(struct analysis *analysis)
{
    FOR_EACH_VALUE (struct running_detector, running, analysis->detectors)
        if (running->state)
            running->detector->free(running->state);
    g_array_unref(analysis->detectors);
    failures_free(analysis->failures);
    history_free(analysis->history);
    range_table_free(analysis->range_table);
    g_ptr_array_unref(analysis->findings);
    g_array_unref(analysis->rooms);
    symbols_free(analysis->symbols);
    model_free(analysis->model);
    job_free(analysis->job);
    g_free(analysis);
}

const struct growths *analysis_growths(struct analysis *analysis)
{
    if (!analysis->growths)
        analysis->growths = growths_find(analysis->model, analysis->symbols, analysis->failures);
    return analysis->growths;
}

void analysis_drop_growths(struct analysis *analysis)
{
    g_clear_pointer(&analysis->growths, growths_free);
}

struct finding *analysis_add(struct analysis *analysis, enum finding_kind kind, uint32_t stack, unsigned call)
{
    struct finding *finding = finding_new(kind, symbols_canonical(analysis->symbols, stack),
                                          call ? job_call(analysis->job, call)->name : NULL);

    g_ptr_array_add(analysis->findings, finding);
    return finding;
}

struct finding *analysis_merge(struct analysis *analysis, GHashTable *merged, enum finding_kind kind,
                               uint32_t stack, unsigned call)
{
    gpointer key = pair_key((uint64_t)kind << 16 | call, symbols_canonical(analysis->symbols, stack));
    struct finding *finding = g_hash_table_lookup(merged, key);

    if (!finding) {
        finding = analysis_add(analysis, kind, stack, call);
        g_hash_table_insert(merged, key, finding);
    }
    return finding;
}

static enum finding_kind kind_to_rank_with(const struct finding *finding)
{
    if (finding->kind == FINDING_HELD && finding->may_be_leak)
        return FINDING_ACCUMULATING;
    return finding->kind == FINDING_RECLAIMED ? FINDING_UNFREED : finding->kind;
}

/* The failure that stopped the program comes before all but the leak that is to blame for it. Among findings
 * that fail, a big leak is worse than a small one of a worse kind. An effect comes after its cause. */
static unsigned rank(const struct finding *finding)
{
    enum {
        FAILURE_WITHOUT_LEAK,
        LEAK,
        PART_OF_A_LEAK,
        FAILURE_FROM_LEAK,
        OTHERS
    };

    if (finding->leads)
        return finding->cause_stack ? FAILURE_FROM_LEAK : FAILURE_WITHOUT_LEAK;
    if (finding_is_leak(finding))
        return finding->cause ? PART_OF_A_LEAK : LEAK;
    return OTHERS + 2 * kind_to_rank_with(finding) + (finding->cause != NULL);
}

static int worst_first(gconstpointer left, gconstpointer right)
{
    const struct finding *a = *(struct finding *const *)left, *b = *(struct finding *const *)right;

    if (rank(a) != rank(b))
        return -DESCENDING(rank(a), rank(b));
    if (a->bytes != b->bytes)
        return DESCENDING(a->bytes, b->bytes);
    return DESCENDING(a->count, b->count) ?: -DESCENDING(a->stack, b->stack);
}

static bool share_a_device(const struct finding *left, const struct finding *right)
{
    FOR_EACH (struct device, device, left->devices)
        if (g_ptr_array_find(right->devices, device, NULL))
            return true;
    return false;
}

static bool has_related(const struct finding *finding, const char *role, uint32_t stack)
{
    FOR_EACH_VALUE (const struct related, related, finding->related)
        if (related->stack == stack && strcmp(related->role, role) == 0)
            return true;
    return false;
}

static bool share_a_free(const struct finding *left, const struct finding *right)
{
    FOR_EACH_VALUE (const struct related, related, left->related)
        if (strcmp(related->role, "free") == 0 && has_related(right, "free", related->stack))
            return true;
    return false;
}

/* Whether the stack is the finding's own, or that of one of its other call paths. */
static bool tells_of(const struct finding *finding, uint32_t stack)
{
    FOR_EACH_VALUE (const struct part, part, finding->parts)
        if (part->stack == stack)
            return true;
    return stack == finding->stack;
}

/* Whether `effect` is only another face of `cause`. */
static bool follows_from(const struct finding *effect, const struct finding *cause)
{
    switch (cause->kind) {
    case FINDING_GROWING:
    case FINDING_OBJECTS:
        return effect->cause_stack && tells_of(cause, effect->cause_stack);
    case FINDING_FLUSH_RETRY:
        if (effect->kind == FINDING_SAWTOOTH)
            return share_a_free(effect, cause);
        return effect->kind == FINDING_RECOVERED &&
               (effect->stack == cause->stack || has_related(cause, "failure", effect->stack));
    case FINDING_OVER_CAPACITY:
        return (effect->kind == FINDING_FATAL || effect->kind == FINDING_SUDDEN_END) &&
               share_a_device(effect, cause);
    case FINDING_FATAL:
        /* Room was made for a block that kept growing, until that no longer helped. */
        if (effect->kind == FINDING_FLUSH_RETRY)
            return effect->cause_stack && effect->cause_stack == cause->cause_stack;
        return (effect->kind == FINDING_OVER_CAPACITY || effect->kind == FINDING_HELD ||
                effect->kind == FINDING_FRAGMENTED) &&
               share_a_device(effect, cause);
    case FINDING_SAWTOOTH:
        return effect->kind == FINDING_CHURN && effect->stack == cause->stack;
    case FINDING_SUDDEN_END:
        return effect->kind == FINDING_HELD && !effect->may_be_leak;
    default:
        return false;
    }
}

static bool can_be_cause(const struct finding *finding)
{
    return finding->kind == FINDING_GROWING || finding->kind == FINDING_OBJECTS ||
           finding->kind == FINDING_FLUSH_RETRY || finding->kind == FINDING_OVER_CAPACITY ||
           finding->kind == FINDING_FATAL || finding->kind == FINDING_SAWTOOTH ||
           finding->kind == FINDING_SUDDEN_END;
}

/* Retries are only an effect if a growth is to blame for their device's failures. */
static void blame_growths_for_retries(GPtrArray *findings)
{
    FOR_EACH (struct finding, retries, findings) {
        if (retries->kind != FINDING_FLUSH_RETRY)
            continue;
        FOR_EACH (const struct finding, failure, findings)
            if (failure->cause_stack && share_a_device(failure, retries) && !retries->cause_stack &&
                (failure->kind == FINDING_FATAL ||
                 (failure->kind == FINDING_RECOVERED && retries->to >= failure->from)))
                retries->cause_stack = failure->cause_stack;
    }
}

/* Each root cause is told once. Its effects stay findings of their own, for scripts and for --fail-on. */
static void link_causes(GPtrArray *findings)
{
    g_autoptr(GPtrArray) causes = g_ptr_array_new();

    blame_growths_for_retries(findings);
    FOR_EACH (struct finding, effect, findings) {
        if (effect->cause && effect->cause->cause)
            effect->cause = effect->cause->cause;
        for (guint i = 0; effect->kind != FINDING_GROWING && !effect->cause && i < causes->len; i++) {
            const struct finding *cause = causes->pdata[i];
            if (follows_from(effect, cause))
                effect->cause = cause->cause ?: cause;
        }
        if (can_be_cause(effect))
            g_ptr_array_add(causes, effect);
    }
}

/* Only a process that has run a backward pass has such threads, and a backward pass is a step. */
static void note_if_autograd_thread(struct analysis *analysis, GHashTable *seen, const struct thread *thread,
                                    uint32_t stack)
{
    if (model_process(analysis->model, thread->process)->steps.marked &&
        g_hash_table_add(seen, (gpointer)thread))
        job_thread(analysis->job, thread->id)->stands_in =
            is_on_autograd_thread(symbols_of(analysis->symbols, stack));
}

/* A thread whose very first request was refused has a failure, but no site. */
static void find_autograd_threads(struct analysis *analysis)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct site, site, analysis->model->sites)
        note_if_autograd_thread(analysis, seen, site->first_thread, site->stack);
    FOR_EACH (struct failure, failure, analysis->failures->all)
        note_if_autograd_thread(analysis, seen, failure->thread, failure->event.stack);
}

/* Objects that filled a device are as bad as memory that did. */
static void mark_culprits(GPtrArray *findings)
{
    FOR_EACH (struct finding, failure, findings)
        if (failure->kind == FINDING_FATAL && failure->cause_stack)
            FOR_EACH (struct finding, finding, findings) {
                struct finding *owner = (struct finding *)finding->cause ?: finding;
                owner->is_culprit |= owner->kind == FINDING_OBJECTS && follows_from(failure, finding);
            }
}

void analysis_report(struct analysis *analysis)
{
    g_ptr_array_set_size(analysis->findings, 0);
    g_array_set_size(analysis->rooms, 0);
    failures_judge(analysis->failures, analysis->symbols);
    find_autograd_threads(analysis);
    FOR_EACH_VALUE (struct running_detector, running, analysis->detectors)
        running->detector->report(analysis, running->state);
    analysis_drop_growths(analysis);
    FOR_EACH (struct finding, finding, analysis->findings) {
        finding_sort_threads(finding);
        finding_sort_ranges(finding);
    }
    mark_culprits(analysis->findings);
    g_ptr_array_sort(analysis->findings, worst_first);
    link_causes(analysis->findings);
}
