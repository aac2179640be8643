/* The messages and the advice of the misuse detector. */
#include "detect/misuse.h"
#include "known/apis.h"
#include "text/units.h"

static const char *how_to_free_once(const GArray *frames)
{
    switch (frames->len ? frame_at(frames, first_user_frame(frames))->language : LANGUAGE_NATIVE) {
    case LANGUAGE_PYTHON:
        return "Let one object own the block, and set its handle to None when it is freed, so that __del__ "
               "does not free it again";
    case LANGUAGE_JAVA:
        return "Let one object own the block, and make a second close() or its Cleaner do nothing";
    default:
        return "Give the block one owner, and clear the handle when it is freed";
    }
}

static void advise(struct analysis *analysis, struct finding *finding, const struct offence *offence)
{
    const struct open_release *release = &offence->release;
    const GArray *frames = symbols_of(analysis->symbols, finding->stack);

    if (!offence->returned)
        finding_advise(finding, "The process died inside this call.");
    else if (release->event.result)
        finding_advise(finding, "The driver refused with error %d.", release->event.result);
    if (release->suspicion == SUSPECT_DOUBLE_FREE) {
        finding_advise(finding, "%s: by now the handle could name another block.", how_to_free_once(frames));
    } else if (release->suspicion == SUSPECT_WRONG_FREE) {
        g_autofree char *free_function = paired_free_function(
            analysis->job->kinds[release->block_kind].free_function, finding->call, frames);
        finding_advise(finding, "Free this block with %s instead.", free_function);
    } else if (job_heap(analysis->job, release->event.heap)->pool) {
        finding_advise(
            finding,
            "0x%" G_GINT64_MODIFIER "x is no live block of this pool: a pointer into one, a block of "
            "another pool, one freed long before, or one that gputrace_pool_alloc was not told of.",
            release->event.handle);
    } else {
        finding_advise(finding,
                       "0x%" G_GINT64_MODIFIER
                       "x is no live block: a pointer into one, host memory, or a block freed long before.",
                       release->event.handle);
    }
}

void offence_tell(struct analysis *analysis, struct finding *finding, const struct offence *offence)
{
    static const char *const objects[] = {[SUSPECT_DOUBLE_FREE] = "a block that was already freed",
                                          [SUSPECT_UNKNOWN_FREE] = "a handle that was never allocated",
                                          [SUSPECT_WRONG_FREE] = "a block of another kind"};
    const char *pool = job_heap(analysis->job, offence->release.event.heap)->pool;

    g_string_printf(finding->message, "%s of %s", COUNT_TEXT(finding->count, "free"),
                    objects[offence->release.suspicion]);
    if (finding->bytes)
        g_string_append_printf(finding->message, " (%s)", SIZE_TEXT(finding->bytes));
    if (offence->release.block_name)
        g_string_append_printf(finding->message, " named \"%s\"", offence->release.block_name);
    if (pool && offence->is_in_several_pools)
        g_string_append(finding->message, " in several pools");
    else if (pool)
        g_string_append_printf(finding->message, " in pool \"%s\"", pool);
    finding_name_devices(finding);
    if (!finding->advice->len)
        advise(analysis, finding, offence);
}
