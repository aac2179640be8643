/* Frees that should not have been made, and requests that were refused. */
#include "detect/misuse.h"

#include "detect/refusals.h"

struct offences {
    GHashTable *index;
    GPtrArray *all;
    struct refusals *refusals;
};

#define POOL_DOUBT "a pool may announce only some of the blocks that it hands out"

/* Only what a program announces itself is judged. A framework's pool is watched from some time after its
 * start, and its frees are not the user's to get wrong. */
static bool can_judge_pool(const struct job *job, const struct process *process, const struct event *release)
{
    return mentions(job_call(job, release->call)->name, "^gputrace_") && !process->lost_events;
}

/* Whether the trace holds all that is needed to call the free wrong. */
static bool is_certain(const struct process *process, const struct misuse *misuse)
{
    bool has_unseen_blocks = (process->omissions & OMITS_OLDER_BLOCKS) || process->blind;
    bool may_have_returned = process_outlives_events(process) || process->gap;

    if (misuse->release->suspicion == SUSPECT_UNKNOWN_FREE && has_unseen_blocks)
        return false;
    return misuse->returned || !may_have_returned;
}

static bool is_selected(struct model *model, const struct process *process,
                        const struct open_release *release)
{
    return process_window_holds(process, release->event.time) &&
           (!release->block_device || model_device(model, release->block_device)->selected);
}

static gpointer offence_key(const struct misuse *misuse)
{
    enum {
        SUSPICIONS = SUSPECT_WRONG_FREE + 1
    };
    const struct open_release *release = misuse->release;
    uint64_t thread_and_suspicion = (uint64_t)release->event.thread * SUSPICIONS + release->suspicion;

    return pair_key(thread_and_suspicion * 2 + misuse->accepted, release->event.stack);
}

static void misused(void *state, struct model *model, const struct misuse *misuse)
{
    struct offences *offences = state;
    const struct open_release *release = misuse->release;
    const struct process *process = model_thread(model, release->event.thread)->process->process;

    if (!is_certain(process, misuse) || !is_selected(model, process, release))
        return;
    if (job_heap(model->job, release->event.heap)->pool &&
        !can_judge_pool(model->job, process, &release->event))
        return;
    gpointer key = offence_key(misuse);
    struct offence *offence = g_hash_table_lookup(offences->index, key);
    if (!offence) {
        offence = g_memdup2(&(struct offence){.release = *release,
                                              .accepted = misuse->accepted,
                                              .returned = misuse->returned},
                            sizeof *offence);
        g_hash_table_insert(offences->index, key, offence);
        g_ptr_array_add(offences->all, offence);
    }
    offence->is_in_several_pools |= release->event.heap != offence->release.event.heap;
    offence->count++;
    offence->bytes += release->block_size;
}

static void *start(struct analysis *analysis)
{
    struct offences *offences = g_new(struct offences, 1);

    *offences = (struct offences){g_hash_table_new(hash_pair, NULL), g_ptr_array_new_with_free_func(g_free),
                                  refusals_start(analysis->model)};
    model_observe(analysis->model, (struct observer){.state = offences, .misused = misused});
    return offences;
}

static void relate_stacks(struct analysis *analysis, struct finding *finding, const struct offence *offence)
{
    const struct open_release *release = &offence->release;

    if (release->suspicion != SUSPECT_UNKNOWN_FREE)
        finding_relate(finding, "allocation", "allocated at",
                       symbols_canonical(analysis->symbols, release->site_stack), release->block_size);
    if (release->suspicion == SUSPECT_DOUBLE_FREE)
        finding_relate(finding, "free", "first freed at",
                       symbols_canonical(analysis->symbols, release->earlier_free_stack),
                       release->block_size);
}

static void report(struct analysis *analysis, void *state)
{
    static const enum finding_kind kinds[] = {[SUSPECT_DOUBLE_FREE] = FINDING_DOUBLE_FREE,
                                              [SUSPECT_UNKNOWN_FREE] = FINDING_UNKNOWN_FREE,
                                              [SUSPECT_WRONG_FREE] = FINDING_WRONG_FREE};
    const struct offences *offences = state;
    g_autoptr(GHashTable) merged = g_hash_table_new(hash_pair, NULL);

    FOR_EACH (struct offence, offence, offences->all) {
        const struct open_release *release = &offence->release;
        const struct thread_state *thread = model_thread(analysis->model, release->event.thread);

        /* If handles are made where we cannot see, one of those may have taken the dead block's place. */
        if (offence->accepted &&
            (thread->process->unknown_frees || !kind_has(analysis->job, release->event.kind, TRAIT_TRUSTED)))
            continue;
        struct finding *finding = analysis_merge(analysis, merged, kinds[release->suspicion],
                                                 release->event.stack, release->event.call);
        if (!finding->count)
            finding->from = finding->to = release->event.time;
        if (job_heap(analysis->job, release->event.heap)->pool)
            finding->doubt = POOL_DOUBT;
        finding->count += offence->count;
        finding->bytes += offence->bytes;
        finding_add_device(finding, job_device(analysis->job, release->block_device));
        finding_add_thread(finding, thread->thread, offence->bytes, false);
        relate_stacks(analysis, finding, offence);
        offence_tell(analysis, finding, offence);
    }
    refusals_report(analysis, offences->refusals);
}

static void free_offences(void *state)
{
    struct offences *offences = state;

    g_hash_table_unref(offences->index);
    g_ptr_array_unref(offences->all);
    refusals_free(offences->refusals);
    g_free(offences);
}

const struct detector misuse_detector = {
    .command = "misuse",
    .rule_name = "misuse",
    .purpose = "Double, unknown and wrong frees, and refused requests",
    .examples = "trace.bin",
    .start = start,
    .report = report,
    .free = free_offences,
    .needs_outcome = true,
};
