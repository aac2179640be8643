/* Frees that should not have been made. */
#include "detect/analysis.h"
#include "text/units.h"

/* One for each thread, place and kind, however often it is repeated. */
struct offence {
    struct open_release release;
    uint64_t count, bytes;
    bool accepted, returned;
};

struct offences {
    GHashTable *index;
    GPtrArray *all;
};

static void misused(void *state, struct model *model, const struct misuse *misuse)
{
    struct offences *offences = state;
    const struct open_release *release = misuse->release;
    const struct event *event = &release->event;
    const struct process_state *process = model_thread(model, event->thread)->process;
    bool may_be_older = process->process->omissions & OMITS_OLDER_BLOCKS;

    if ((release->suspicion == SUSPECT_UNKNOWN_FREE && (may_be_older || process->process->blind)) ||
        (!misuse->returned && (process_outlives_events(process->process) || process->process->gap)) ||
        !process_window_holds(process->process, event->time) ||
        (release->block_device && !model_device(model, release->block_device)->selected))
        return;
    gpointer key = pair_key(
        (uint64_t)event->thread << 3 | (unsigned)release->suspicion << 1 | misuse->accepted, event->stack);
    struct offence *offence = g_hash_table_lookup(offences->index, key);
    if (!offence) {
        offence = g_memdup2(&(struct offence){.release = *release,
                                              .accepted = misuse->accepted,
                                              .returned = misuse->returned},
                            sizeof *offence);
        g_hash_table_insert(offences->index, key, offence);
        g_ptr_array_add(offences->all, offence);
    }
    offence->count++;
    offence->bytes += release->block_size;
}

static void *start(struct analysis *analysis)
{
    struct offences *offences = g_new(struct offences, 1);

    *offences = (struct offences){g_hash_table_new(hash_pair, NULL), g_ptr_array_new_with_free_func(g_free)};
    model_observe(analysis->model, (struct observer){.state = offences, .misused = misused});
    return offences;
}

static void advise(struct analysis *analysis, struct finding *finding, const struct offence *offence)
{
    const struct open_release *release = &offence->release;

    if (release->suspicion != SUSPECT_UNKNOWN_FREE)
        finding_relate(finding, "allocation", "allocated at",
                       symbols_canonical(analysis->symbols, release->site_stack), release->block_size);
    if (release->suspicion == SUSPECT_DOUBLE_FREE)
        finding_relate(finding, "free", "first freed at",
                       symbols_canonical(analysis->symbols, release->earlier_free_stack),
                       release->block_size);
    if (finding->advice->len)
        return;
    finding->from = finding->to = release->event.time;
    if (!offence->returned)
        finding_advise(finding, "The process died inside this call.");
    else if (release->event.result)
        finding_advise(finding, "The driver refused with error %d.", release->event.result);
    if (release->suspicion == SUSPECT_DOUBLE_FREE)
        finding_advise(finding, "Give the block one owner, and clear the handle when it is freed: by now it "
                                "could name another block.");
    else if (release->suspicion == SUSPECT_WRONG_FREE)
        finding_advise(finding, "This block is freed with %s.",
                       analysis->job->kinds[release->block_kind].free_function);
    else
        finding_advise(finding,
                       "0x%" G_GINT64_MODIFIER
                       "x is no live block: a pointer into one, host memory, or a block freed long before.",
                       release->event.handle);
}

static void report(struct analysis *analysis, void *state)
{
    static const enum finding_kind kinds[] = {[SUSPECT_DOUBLE_FREE] = FINDING_DOUBLE_FREE,
                                              [SUSPECT_UNKNOWN_FREE] = FINDING_UNKNOWN_FREE,
                                              [SUSPECT_WRONG_FREE] = FINDING_WRONG_FREE};
    static const char *const objects[] = {[SUSPECT_DOUBLE_FREE] = "a block that was already freed",
                                          [SUSPECT_UNKNOWN_FREE] = "a handle that was never allocated",
                                          [SUSPECT_WRONG_FREE] = "a block of another kind"};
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
        finding->count += offence->count;
        finding->bytes += offence->bytes;
        finding_add_device(finding, job_device(analysis->job, release->block_device));
        finding_add_thread(finding, thread->thread, offence->bytes, false);
        advise(analysis, finding, offence);
        g_string_printf(finding->message, "%s of %s", COUNT_TEXT(finding->count, "free"),
                        objects[release->suspicion]);
        if (finding->bytes)
            g_string_append_printf(finding->message, " (%s)", SIZE_TEXT(finding->bytes));
        finding_name_devices(finding);
    }
}

static void free_offences(void *state)
{
    struct offences *offences = state;

    g_hash_table_unref(offences->index);
    g_ptr_array_unref(offences->all);
    g_free(offences);
}

const struct detector misuse_detector = {
    .command = "misuse",
    .rule_name = "misuse",
    .purpose = "Double frees, frees of unknown handles, the wrong free function",
    .examples = "trace.bin",
    .start = start,
    .report = report,
    .free = free_offences,
    .needs_outcome = true,
};
