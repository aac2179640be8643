/* Threads that hold more than --thread-budget. */
#include "detect/oversub.h"
#include "text/units.h"

enum {
    MOST_RECORDS = 1024,
};

/* A moment at which a thread was over its budget, and held more than ever before. */
struct record {
    uint32_t stack;
    uint16_t call, device;
    uint64_t bytes, time, ordinal;
};

/* Each thread has all its records, not only the first and the last, because a block can turn out to be a
 * pool's slab much later and then no longer counts. */
struct budget {
    struct analysis *analysis;
    GHashTable *records; /* by struct thread_state, a GArray of struct record, oldest first */
};

static struct record *record_at(const GArray *records, guint index)
{
    return &g_array_index(records, struct record, index);
}

/* Returns the bytes that a record must exceed to follow the first `count`. */
static uint64_t bytes_to_beat(const struct budget *budget, const GArray *records, guint count)
{
    return count ? record_at(records, count - 1)->bytes : budget->analysis->options.thread_budget;
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct budget *budget = state;
    struct thread_state *thread = block_details(block)->share->thread;
    struct record record = {event->stack, event->call,        block->site->device, 0,
                            event->time,  block->born.ordinal};

    (void)model;
    for (const struct share *share = thread->shares; share; share = share->next)
        record.bytes += share->demand;
    if (record.bytes <= budget->analysis->options.thread_budget)
        return;
    GArray *records = g_hash_table_lookup(budget->records, thread);
    if (!records) {
        records = g_array_new(false, false, sizeof(struct record));
        g_hash_table_insert(budget->records, thread, records);
    }
    if (record.bytes <= bytes_to_beat(budget, records, records->len))
        return;
    g_array_set_size(records, MIN(records->len, MOST_RECORDS - 1));
    g_array_append_val(records, record);
}

static void became_slab(void *state, struct model *model, const struct block *slab)
{
    const struct budget *budget = state;
    GArray *records = g_hash_table_lookup(budget->records, block_details(slab)->share->thread);

    (void)model;
    if (!records || !slab->site->on_device)
        return;
    guint kept = records->len;
    while (kept && record_at(records, kept - 1)->ordinal >= slab->born.ordinal)
        kept--;
    for (guint i = kept; i < records->len; i++) {
        struct record record = *record_at(records, i);
        record.bytes -= MIN(record.bytes, slab->size);
        if (record.bytes > bytes_to_beat(budget, records, kept))
            *record_at(records, kept++) = record;
    }
    g_array_set_size(records, kept);
}

struct budget *budget_start(struct analysis *analysis)
{
    struct budget *budget = g_new(struct budget, 1);

    *budget =
        (struct budget){analysis, g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref)};
    if (analysis->options.thread_budget)
        model_observe(analysis->model,
                      (struct observer){.state = budget, .allocated = allocated, .became_slab = became_slab});
    return budget;
}

void budget_report(struct analysis *analysis, const struct budget *budget)
{
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct thread_state, thread, analysis->model->threads) {
        const GArray *records = g_hash_table_lookup(budget->records, thread);
        if (!records || !records->len)
            continue;
        const struct record *overrun = record_at(records, 0);
        uint64_t peak_bytes = record_at(records, records->len - 1)->bytes;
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
        finding->bytes = MAX(finding->bytes, peak_bytes);
        finding->shows_shares = true;
        finding_add_device(finding, job_device(analysis->job, overrun->device));
        finding_add_thread(finding, thread->thread, peak_bytes, false);
        g_string_printf(finding->message, "%s held up to %s, against a budget of %s",
                        COUNT_TEXT(finding->count, "thread"), SIZE_TEXT(finding->bytes),
                        SIZE_TEXT(analysis->options.thread_budget));
        finding_name_devices(finding);
    }
}

void budget_free(struct budget *budget)
{
    g_hash_table_unref(budget->records);
    g_free(budget);
}
