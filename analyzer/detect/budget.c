/* Threads that hold more than --thread-budget. */
#include "detect/oversub.h"
#include "text/units.h"

struct overrun {
    uint32_t stack; /* that first took the thread over its budget */
    uint16_t call, device;
    uint64_t peak_bytes, time;
};

struct budget {
    struct analysis *analysis;
    GHashTable *overruns; /* by struct thread_state */
};

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct budget *budget = state;
    struct thread_state *thread = block->share->thread;
    uint64_t held = 0;

    (void)model;
    for (const struct share *share = thread->shares; share; share = share->next)
        held += share->demand;
    if (held <= budget->analysis->options.thread_budget)
        return;
    struct overrun *overrun = g_hash_table_lookup(budget->overruns, thread);
    if (!overrun) {
        overrun = g_memdup2(&(struct overrun){event->stack, event->call, block->site->device, 0, event->time},
                            sizeof *overrun);
        g_hash_table_insert(budget->overruns, thread, overrun);
    }
    overrun->peak_bytes = MAX(overrun->peak_bytes, held);
}

struct budget *budget_start(struct analysis *analysis)
{
    struct budget *budget = g_new(struct budget, 1);

    *budget = (struct budget){analysis, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
    if (analysis->options.thread_budget)
        model_observe(analysis->model, (struct observer){.state = budget, .allocated = allocated});
    return budget;
}

void budget_report(struct analysis *analysis, const struct budget *budget)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct thread_state, thread, analysis->model->threads) {
        const struct overrun *overrun = g_hash_table_lookup(budget->overruns, thread);
        if (!overrun)
            continue;
        struct finding *finding =
            analysis_merge(analysis, merged, FINDING_THREAD_BUDGET, overrun->stack, overrun->call);
        if (!finding->count++) {
            finding->from = finding->to = overrun->time;
            finding_advise(
                finding,
                "This call took the thread over its budget. Free earlier, or work in smaller batches.");
            finding_detail(finding,
                           (struct detail){.key = "budget", .number = analysis->options.thread_budget});
        }
        finding->bytes = MAX(finding->bytes, overrun->peak_bytes);
        finding->shows_shares = true;
        finding_add_device(finding, job_device(analysis->job, overrun->device));
        finding_add_thread(finding, thread->thread, overrun->peak_bytes, false);
        g_string_printf(finding->message, "%s held up to %s, against a budget of %s",
                        COUNT_TEXT(finding->count, "thread"), SIZE_TEXT(finding->bytes),
                        SIZE_TEXT(analysis->options.thread_budget));
        finding_name_devices(finding);
    }
}

void budget_free(struct budget *budget)
{
    g_hash_table_unref(budget->overruns);
    g_free(budget);
}
