/* The messages and the advice of the thrash detector. */
#include "detect/diagnosis.h"
#include "detect/retries.h"
#include "detect/thrash.h"
#include "known/apis.h"
#include "known/freeing.h"
#include "known/libraries.h"
#include "known/pools.h"
#include "text/units.h"

#define TAKE_TRIM_OUT "Take the call that empties it out of the loop. That call frees nothing that is in use."

/* Adds driver_ns and run_ns, and a sentence with the share of the run. */
static void tell_driver_time(struct analysis *analysis, struct finding *finding, uint64_t driver_time)
{
    uint64_t run_time = 0;
    bool known = false;

    FOR_EACH (struct process, process, analysis->job->processes) {
        bool takes_part = false;
        FOR_EACH_VALUE (struct thread_bytes, entry, finding->threads)
            takes_part |= entry->thread->process == process;
        if (!takes_part)
            continue;
        run_time += process->end_time - MIN(process->start_time, process->end_time);
        known |= !(process->omissions & (OMITS_TIMES | OMITS_DURATIONS));
    }
    finding_detail(finding, (struct detail){.key = "driver_ns", .number = driver_time, .unknown = !known});
    finding_detail(finding, (struct detail){.key = "run_ns", .number = run_time, .unknown = !known});
    finding_sort_threads(finding);
    /* A pool's blocks come and go without the driver. */
    if (!known || !run_time || !driver_time)
        return;
    double percent = 100.0 * (double)driver_time / (double)run_time;
    finding_advise(finding, "These calls took %s in the driver%s, %s%.1f%% of the run.",
                   DURATION_TEXT(driver_time), finding->threads->len > 1 ? " over all threads" : "",
                   percent < 0.1 ? "under " : "", MAX(percent, 0.1));
}

static const char *how_to_reuse(const GArray *frames)
{
    switch (language_of(frames)) {
    case LANGUAGE_PYTHON:
        return "Make the array or buffer once before the loop, and write into it each time";
    case LANGUAGE_JAVA:
        return "Make the buffer once before the loop, reuse it, and close it after the loop";
    default:
        return "Allocate once outside the loop";
    }
}

static const char *how_to_release_early(const GArray *frames)
{
    switch (language_of(frames)) {
    case LANGUAGE_PYTHON:
        return "break the reference cycle that keeps each object alive";
    case LANGUAGE_JAVA:
        return "close each object when you are done with it, as with try-with-resources";
    default:
        return "free each object when you are done with it";
    }
}

/* Whether the advice to use a pool would be news. A library's objects cannot be put into the user's pool. */
static bool could_use_a_pool(const struct site *site, const GArray *frames)
{
    return !process_has_pools(site->process) && !names_pool(frames) && user_can_free(frames);
}

static bool frees_when_refused(const struct analysis *analysis, const struct thrashing *thrashing)
{
    FOR_EACH (const struct failure, failure, analysis->failures->all)
        if (!failure->pool && failure->relief_stack &&
            symbols_canonical(analysis->symbols, failure->relief_stack) ==
                symbols_canonical(analysis->symbols, thrashing->free_stack))
            return true;
    return false;
}

static const char *cure_for_slabs(const struct analysis *analysis, const struct thrashing *thrashing)
{
    if (frees_when_refused(analysis, thrashing))
        return "A pool does that by itself when the device is full, as it was here.";
    if (is_call_to_trim(symbols_of(analysis->symbols, thrashing->free_stack)))
        return TAKE_TRIM_OUT;
    return "Let it keep its idle slabs, and trim it less often.";
}

static void advise_on_churn(struct analysis *analysis, const struct thrashing *thrashing,
                            const GArray *frames)
{
    struct finding *finding = thrashing->finding;
    const struct site *site = thrashing->site;
    const struct process *process = site->process->process;
    const struct library *library = library_in(frames);
    const struct set_up *set_up = set_up_in(frames);
    const struct silent_pool *silent_pool = silent_pool_in(frames);

    if (library && library_is_switched_off(library, process))
        finding_advise(finding,
                       "This is the doing of %s, with which %s keeps no cache. It goes when you unset that "
                       "variable.",
                       library->variable, library->name);
    else if (set_up)
        finding_advise(finding, "Make one %s before the loop, and reuse it.", set_up->noun);
    else if (site->tenant)
        finding_advise(finding, "\"%s\" gives these slabs back and then buys them again. %s",
                       site->tenant->pool->name, cure_for_slabs(analysis, thrashing));
    else if (library && library->keeping == KEEPS_A_CACHE)
        finding_advise(finding,
                       "These go back to the driver from %s, which then buys them again. Do not empty its "
                       "cache inside the loop, and see that it has room for all that one round needs.",
                       library->name);
    else if (thrashing->may_be_cache)
        finding_advise(
            finding, "Each call frees the block of a recent call, and buys another. Two "
                     "stories fit. If this is a cache, it empties itself every time, so raise its limit. If "
                     "it replaces one buffer, keep the buffer while it is large enough.");
    else if (silent_pool && silent_pool->switch_on)
        finding_advise(finding, "%s. For the temporaries of expressions, %s.", how_to_reuse(frames),
                       silent_pool->switch_on);
    else if (call_is_stream_ordered(job_call(analysis->job, site->call)->name))
        finding_advise(finding,
                       "%s if that time matters. Stream-ordered allocations already reuse freed memory, "
                       "until a synchronization gives it back.",
                       how_to_reuse(frames));
    else
        finding_advise(finding, "%s%s.", how_to_reuse(frames),
                       !library && could_use_a_pool(site, frames) ? ", or use a pool" : "");
}

/* Says which allocator it is, and what is known of its limits. */
static void tell_of_allocator(const struct thrashing *thrashing, const GArray *frames)
{
    struct finding *finding = thrashing->finding;
    const struct process *process = thrashing->site->process->process;
    const struct reported_totals *reported = &process->reported;
    const struct library *library = library_in(frames);
    const struct cache_limit *limit = cache_limit_of(library);

    if (reported->limit_buffers) {
        finding_advise(finding, "%s had %s in use against a limit of %s, and %s against %s (%s).",
                       reported->allocator, SIZE_TEXT(reported->locked_bytes),
                       SIZE_TEXT(reported->limit_bytes), COUNT_TEXT(reported->buffers, "buffer"),
                       COUNT_TEXT(reported->limit_buffers, ""), reported->limit_setting);
    } else if (limit && finding->kind == FINDING_GC_LOOP) {
        finding_advise(
            finding, "The allocator is %s. Its limits are most of the device's memory, and %s buffers (%s).",
            library->name, process_setting(process, limit->variable) ?: limit->default_value,
            limit->variable);
    } else if (library && library->keeping == KEEPS_A_CACHE) {
        finding_advise(finding, "The allocator is %s.", library->name);
    } else if (thrashing->site->tenant) {
        finding_advise(finding, "The allocator is \"%s\".", thrashing->site->tenant->pool->name);
    }
}

static void tell_of_retries(struct analysis *analysis, const struct thrashing *thrashing,
                            const GArray *frames)
{
    struct finding *finding = thrashing->finding;
    const struct library *library = library_in(frames);
    bool is_switched_off = library && library_is_switched_off(library, thrashing->site->process->process);

    if (runs_garbage_collector(analysis->symbols, thrashing->free_stack)) {
        finding->explains_first = true;
        finding_advise(finding,
                       "Memory is only collected when the device is full, since the garbage collector does "
                       "not feel GPU pressure. Collect earlier, such as after each step, or %s.",
                       how_to_release_early(frames));
        tell_driver_time(analysis, finding, thrashing->driver_time);
        return;
    }
    tell_driver_time(analysis, finding, thrashing->driver_time);
    if (is_switched_off) {
        finding_advise(finding, "The device is so full that memory must be freed to make room. Hold less.");
        return;
    }
    const struct site *site = thrashing->site;
    if (site->tenant && line_keeps_enlarging(analysis, finding->stack))
        finding_advise(finding, OUTGROWN_SLABS " Bound its size, or keep it on the CPU.");
    else
        finding_advise(
            finding, "The device is so full that cached blocks must be freed to make room. Hold less, or %s.",
            site->tenant || (library && !site->heap)
                ? "ask for fewer different sizes"
                : "free them before the device is full, as by giving the cache a limit");
    const char *setting = site->tenant
                              ? setting_against_gaps(site->tenant->pool->name, site->process->process,
                                                     job_device(analysis->job, site->device))
                              : NULL;
    if (setting)
        finding_advise(finding, "%s", setting);
    /* The cache that frees a pool's blocks is the program's own. */
    if (site->tenant || !site->heap)
        tell_of_allocator(thrashing, frames);
}

void thrashing_tell(struct analysis *analysis, const struct thrashing *thrashing)
{
    struct finding *finding = thrashing->finding;
    const GArray *frames = symbols_of(analysis->symbols, finding->stack);
    bool is_retry = finding->kind == FINDING_FLUSH_RETRY;

    g_string_printf(finding->message, "%s of %s, buying %s again", COUNT_TEXT(finding->count, "cycle"),
                    is_retry ? "out of memory, free and retry" : "free and allocate",
                    SIZE_TEXT(finding->bytes));
    finding_name_devices(finding);
    if (is_retry) {
        tell_of_retries(analysis, thrashing, frames);
        return;
    }
    if (thrashing->resized_cycles)
        finding_advise(finding, "Another %s bought a block of a different size.",
                       COUNT_TEXT(thrashing->resized_cycles, "cycle"));
    tell_driver_time(analysis, finding, thrashing->driver_time);
    if (finding->kind == FINDING_CHURN) {
        advise_on_churn(analysis, thrashing, frames);
        return;
    }
    if (is_call_to_trim(symbols_of(analysis->symbols, thrashing->free_stack))) {
        finding_advise(
            finding, "Your code empties the pool's cache on the way to each allocation, so the pool buys the "
                     "same memory again. " TAKE_TRIM_OUT);
        return;
    }
    finding_advise(finding, "The allocator empties its cache on the way to each allocation, as one does that "
                            "is over its limit. Hold less at once, or raise the limit.");
    tell_of_allocator(thrashing, frames);
}

void late_frees_tell(struct analysis *analysis, const struct late_frees *late_frees)
{
    static const char *const advice[] = {
        [FREER_JAVA] = "A finalizer or Cleaner frees these, and the JVM's collector does not feel GPU "
                       "pressure. Release each buffer yourself, as with try-with-resources.",
        [FREER_PYTHON] =
            "Python's cycle collector seems to free these, and it does not feel GPU pressure. Break "
            "the reference cycle, or release each buffer yourself.",
        [FREER_OTHER_THREAD] =
            "A thread that never allocates frees these, so they wait for it in a queue. If they take too "
            "much, release each where it is last used, or keep the queue shorter.",
    };
    struct finding *finding = late_frees->finding;

    g_string_printf(finding->message, "%s of up to %s, each freed late and in a burst",
                    COUNT_TEXT(finding->count, "ramp"), SIZE_TEXT(late_frees->highest_ramp));
    finding_name_devices(finding);
    finding_advise(finding, "%s", advice[late_frees->freer]);
    tell_driver_time(analysis, finding, late_frees->driver_time);
}
