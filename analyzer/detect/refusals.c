#include "detect/refusals.h"

#include "model/block_table.h"

enum {
    /* Finding an occupant that begins at another address takes a walk over all blocks. This many blocks may
     * be looked at in a run, and a few more for each of its events. */
    FREE_LOOKS = 1 << 22,
    LOOKS_AN_EVENT = 4,
};

/* A thread's refusals in a row from one place, since it last allocated. */
struct streak {
    struct refusal *refusal; /* NULL if its last request was not refused */
    uint64_t length;
};

struct refusals {
    GHashTable *index;
    GPtrArray *all;
    GArray *streaks; /* by thread */
    uint64_t looks;
};

static guint hash_refusal(gconstpointer key)
{
    const struct event *event = &((const struct refusal *)key)->event;

    return hash_pair(pair_key(event->thread, event->stack)) + (guint)event->result;
}

static gboolean is_same_refusal(gconstpointer left, gconstpointer right)
{
    const struct event *a = &((const struct refusal *)left)->event,
                       *b = &((const struct refusal *)right)->event;

    return a->thread == b->thread && a->stack == b->stack && a->result == b->result && a->call == b->call;
}

static struct streak *streak_of(const struct refusals *refusals, uint32_t thread)
{
    return thread < refusals->streaks->len ? &g_array_index(refusals->streaks, struct streak, thread) : NULL;
}

/* Pinned memory is in the way of a registration, whichever call pinned it. Other kinds lie inside one another
 * by design, as a mapping does in its reservation. */
static bool is_in_the_way(const struct block *block, uint32_t process, const struct event *request)
{
    if (block->state != BLOCK_LIVE || block_details(block)->process != process ||
        block_details(block)->heap || !site_has(block->site, TRAIT_ADDRESSED))
        return false;
    bool both_on_host =
        (request->flags & EVENT_HOST) && site_is_memory(block->site) && !block->site->on_device;
    bool overlaps = block->handle <= request->handle ? request->handle - block->handle < block->size
                                                     : block->handle - request->handle < request->size;
    return overlaps && (block_details(block)->kind == request->kind || both_on_host);
}

static const struct block *find_occupant(struct refusals *refusals, const struct model *model,
                                         const struct event *request)
{
    uint32_t process = job_thread(model->job, request->thread)->process->id;

    if (!request->handle || !kind_has(model->job, request->kind, TRAIT_ADDRESSED))
        return NULL;
    const struct block *same =
        block_find(&model->blocks, (struct block_key){request->handle, process, 0, request->kind});
    if (same && is_in_the_way(same, process, request))
        return same;
    if (refusals->looks > FREE_LOOKS + model->events * LOOKS_AN_EVENT)
        return NULL;
    refusals->looks += model->blocks.count;
    FOR_EACH_BLOCK (block, model)
        if (is_in_the_way(block, process, request))
            return block;
    return NULL;
}

/* A search asks again at the same line for another size, and a fallback asks elsewhere for the same size. */
static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    struct streak *streak = streak_of(state, event->thread);

    (void)model;
    if (!streak || !streak->refusal)
        return;
    const struct event *refused = &streak->refusal->event;
    if (event->stack == refused->stack || block->size == refused->size)
        streak->refusal->made_good += streak->length;
    streak->refusal = NULL;
}

static struct refusal *refusal_like(struct refusals *refusals, const struct event *event)
{
    struct refusal wanted = {.event = *event, .first_time = event->time};
    struct refusal *refusal = g_hash_table_lookup(refusals->index, &wanted);

    if (!refusal) {
        refusal = g_memdup2(&wanted, sizeof wanted);
        g_hash_table_add(refusals->index, refusal);
        g_ptr_array_add(refusals->all, refusal);
    }
    return refusal;
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    struct refusals *refusals = state;

    if (event->thread >= refusals->streaks->len)
        g_array_set_size(refusals->streaks, event->thread + 1);
    struct streak *streak = streak_of(refusals, event->thread);
    /* A failure whose reason is not known may have been for want of memory too. */
    if (event->flags & (EVENT_OUT_OF_MEMORY | EVENT_UNCHECKED | EVENT_SHUT_DOWN)) {
        streak->refusal = NULL;
        return;
    }
    /* In most runs nothing is refused, and then nothing needs to hear of their every allocation. */
    if (!refusals->all->len)
        model_observe(model, (struct observer){refusals, .allocated = allocated});
    struct refusal *refusal = refusal_like(refusals, event);
    const struct block *occupant = find_occupant(refusals, model, event);

    refusal->event = *event;
    refusal->count++;
    refusal->bytes += MIN(size, UINT64_MAX - refusal->bytes);
    refusal->ordinal = model_thread(model, event->thread)->process->ordinal;
    if (occupant)
        refusal->occupant = (struct occupant){occupant->site, block_index(&model->blocks, occupant),
                                              occupant->born.ordinal, occupant->handle, occupant->size};
    *streak = (struct streak){refusal, streak->refusal == refusal ? streak->length + 1 : 1};
}

struct refusals *refusals_start(struct model *model)
{
    struct refusals *refusals = g_new(struct refusals, 1);

    *refusals = (struct refusals){.index = g_hash_table_new(hash_refusal, is_same_refusal),
                                  .all = g_ptr_array_new_with_free_func(g_free),
                                  .streaks = g_array_new(false, true, sizeof(struct streak))};
    model_observe(model, (struct observer){refusals, .failed = failed});
    return refusals;
}

static bool ended_in_failure(const struct process *process)
{
    if (process->gap)
        return false;
    if (process->end == END_DIED)
        return process_may_have_crashed(process);
    return process->end == END_EXITED && process->exit_status;
}

/* Whether it was its thread's last request, in a process that then failed for no other reason that we know.
 */
static bool stopped_program(struct analysis *analysis, const struct refusals *refusals,
                            const struct refusal *refusal)
{
    const struct thread_state *thread = model_thread(analysis->model, refusal->event.thread);
    const struct process_state *process = thread->process;

    if (!ended_in_failure(process->process) || failures_fatal_in(analysis->failures, process->process) ||
        streak_of(refusals, refusal->event.thread)->refusal != refusal)
        return false;
    if (thread->ended)
        return process->ordinal == refusal->ordinal;
    return thread->steps.last_ordinal <= refusal->ordinal;
}

static bool occupant_stays(const struct model *model, const struct occupant *occupant)
{
    const struct block *block = model_block(model, occupant->index);

    return occupant->site && block->site == occupant->site && block->born.ordinal == occupant->ordinal &&
           (block->state == BLOCK_LIVE || block->state == BLOCK_RECLAIMED);
}

/* Libraries probe with calls that they expect to fail, so theirs are only told where the trace shows harm. */
static bool is_worth_telling(struct symbols *symbols, const struct refusal_story *story)
{
    const struct refusal *refusal = story->refusal;
    const struct process *process = job_thread(symbols_job(symbols), refusal->event.thread)->process;

    if (story->stopped_program)
        return true;
    if (story->occupant_stays && process_ended_ordinarily(process) && !process->gap)
        return true;
    if (story->error.is_an_answer || (refusal->made_good == refusal->count && !refusal->occupant.site))
        return false;
    const GArray *frames = symbols_of(symbols, refusal->event.stack);
    return limit_exceeded(&refusal->event) || (frames->len && frame_at(frames, 0)->is_user);
}

static void add_story(struct analysis *analysis, GHashTable *merged, const struct refusal_story *story)
{
    const struct refusal *refusal = story->refusal;
    const struct event *event = &refusal->event;
    struct finding *finding = analysis_merge(analysis, merged, FINDING_REFUSED, event->stack, event->call);

    if (!finding->count) {
        finding->from = refusal->first_time;
        finding_detail(
            finding,
            (struct detail){.key = "error", .text = story->error.name, .unknown = !story->error.name});
    }
    finding->from = MIN(finding->from, refusal->first_time);
    finding->to = MAX(finding->to, event->time);
    finding->count += refusal->count;
    finding->bytes += MIN(refusal->bytes, UINT64_MAX - finding->bytes);
    finding->leads |= story->stopped_program;
    finding_add_device(finding, job_device(analysis->job, event_device(analysis->job, event)));
    finding_add_thread(finding, job_thread(analysis->job, event->thread), refusal->bytes, false);
    if (refusal->occupant.site)
        finding_relate(finding, "allocation", "the range was taken at",
                       symbols_canonical(analysis->symbols, refusal->occupant.site->stack),
                       refusal->occupant.size);
    refusal_tell(analysis, finding, story);
}

void refusals_report(struct analysis *analysis, const struct refusals *refusals)
{
    /* One line can be refused with several errors, and each is a finding of its own. */
    g_autoptr(GHashTable) merged_by_error =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);

    FOR_EACH (const struct refusal, refusal, refusals->all) {
        const struct event *event = &refusal->event;
        struct refusal_story story = {.refusal = refusal,
                                      .error = known_error(analysis->job->kinds[event->kind].api,
                                                           job_call(analysis->job, event->call)->name,
                                                           event->result),
                                      .stopped_program = stopped_program(analysis, refusals, refusal),
                                      .occupant_stays = occupant_stays(analysis->model, &refusal->occupant)};
        gpointer error = GINT_TO_POINTER(event->result);

        if (!is_worth_telling(analysis->symbols, &story))
            continue;
        if (!g_hash_table_contains(merged_by_error, error))
            g_hash_table_insert(merged_by_error, error, g_hash_table_new(hash_pair, NULL));
        add_story(analysis, g_hash_table_lookup(merged_by_error, error), &story);
    }
}

void refusals_free(struct refusals *refusals)
{
    g_hash_table_unref(refusals->index);
    g_ptr_array_unref(refusals->all);
    g_array_unref(refusals->streaks);
    g_free(refusals);
}
