#include "detect/answers.h"

#include "detect/cycles.h"
#include "known/apis.h"

enum {
    /* CuPy asks three times before it frees anything, and a program may add a try of its own. A thread that
     * fails more often has turned requests away. */
    MOST_TRIES = 4,
    /* Allocators round sizes up, so a retry's block may be larger than the refused request by this part. */
    ROUNDING_PART = 4,
    /* A request's loop may make blocks at so many sites by turns. */
    MOST_SITES_OF_A_LOOP = 4,
};

struct request {
    uint32_t stack;
    uint16_t device;
    bool is_on_device;
    uint64_t size;         /* 0 if any block would do */
    uint64_t moment;       /* as a struct failure has it */
    uint64_t last_ordinal; /* of the block that the thread had made last */
};

/* What a thread has done since its latest failure at one depth. */
struct answer {
    enum {
        SETTLED,
        FREEING,  /* the thread has not allocated since */
        RESUMING, /* it has, as an operation does that is run again from its start */
        WORKING,  /* it has also freed again */
    } stage;
    struct request request;
    struct relief relief;
    struct relief last_relief; /* of the failure just before, which did not suffice */
    struct retry late_retry;   /* counts unless the refused call still succeeds; its `site` may be NULL */
    uint64_t tries; /* failures in a row, with no frees that were followed by the same call at once */
    uint64_t driver_time;
    uint64_t last_served;     /* the ordinal of the last block that had a refused size */
    bool has_freed_old_block; /* the relief's, which can be no part of the failed request */
    bool has_other_size;      /* the refused call has since asked for another size */
    bool has_collected;       /* the thread has freed a pool's block since a driver refused it */
};

struct answers {
    const struct analysis *analysis;
    const struct routine *routine;
    struct outcome_listener listener;
    GPtrArray *all; /* by depth_index() */
};

static struct answer *answer_of(const struct answers *answers, uint32_t thread, unsigned depth)
{
    return known_entry(answers->all, depth_index(thread, depth));
}

static struct answer *answer_for(struct answers *answers, uint32_t thread, unsigned depth)
{
    gpointer *entry = table_entry(answers->all, depth_index(thread, depth));

    return *entry = *entry ?: g_new0(struct answer, 1);
}

static void close_answer(struct answer *answer)
{
    answer->stage = SETTLED;
    answer->late_retry.site = NULL;
    answer->has_other_size = false;
}

/* Ends the wait for the refused call to succeed. */
static void stop_waiting(const struct answers *answers, struct answer *answer)
{
    if (answer->late_retry.site)
        answers->listener.retried(answers->listener.state, &answer->late_retry);
    else if (answer->has_other_size)
        answers->listener.given_up(answers->listener.state, &answer->relief);
    close_answer(answer);
}

/* A pool that fails has stopped trying the driver, so its later slabs are no retry. */
static void give_up_slab(const struct answers *answers, struct answer *answer)
{
    if (answer->stage == FREEING && answer->last_relief.source)
        answers->listener.given_up(answers->listener.state, &answer->last_relief);
    stop_waiting(answers, answer);
}

static struct request request_of(struct model *model, const struct event *failure)
{
    /* A block that fails at its first use is tried again by another use, and not by an allocation. */
    return (struct request){.stack = failure->stack,
                            .device = event_device(model->job, failure),
                            .is_on_device = !(failure->flags & EVENT_HOST),
                            .size = failure->flags & EVENT_LATE ? 0 : failure->size,
                            .moment = model->events,
                            .last_ordinal = model_thread(model, failure->thread)->steps.last_ordinal};
}

void answers_ran_out(struct answers *answers, const struct event *event)
{
    unsigned depth = failure_depth(answers->analysis->job, event);
    struct answer *to_driver = answer_for(answers, event->thread, 0),
                  *answer = answer_for(answers, event->thread, depth);
    bool was_freeing = answer->stage == FREEING;
    /* A cache that evicts one block at a time fails again after each. */
    bool is_next_try = answer->stage == RESUMING || (was_freeing && !answer->relief.source);

    if (depth)
        give_up_slab(answers, to_driver);
    to_driver->has_collected &= to_driver->stage == FREEING;
    stop_waiting(answers, answer);
    answer->stage = FREEING;
    answer->request = request_of(answers->analysis->model, event);
    answer->last_relief = was_freeing ? answer->relief : (struct relief){0};
    answer->relief = (struct relief){0};
    answer->tries = is_next_try ? answer->tries + 1 : 1;
    answer->driver_time = (was_freeing ? answer->driver_time : 0) + event_duration(event);
}

/* The failed request's own blocks are the youngest, so the oldest is the likeliest to have made room. */
static void offer_relief(struct relief *best, const struct block *block, uint32_t stack)
{
    struct relief relief = {BY_OWN_THREAD, stack, block ? block->site : NULL, block ? block->born.ordinal : 0,
                            1};

    if (best->source && best->site == relief.site)
        relief.blocks = ++best->blocks;
    if (!best->source || relief.ordinal < best->ordinal)
        *best = relief;
}

bool answers_freed(struct answers *answers, const struct block *block, const struct event *event)
{
    struct answer *to_driver = answer_of(answers, event->thread, 0),
                  *answer = answer_of(answers, event->thread, block_depth(block));

    if (to_driver && block_depth(block))
        to_driver->has_collected = to_driver->stage == FREEING;
    if (!answer || answer->stage == SETTLED)
        return false;
    if (answer->stage != FREEING) {
        answer->stage = WORKING;
        if (answer->has_other_size && !answer->has_freed_old_block)
            stop_waiting(answers, answer);
        return false;
    }
    offer_relief(&answer->relief, block, event->stack);
    answer->driver_time += event_duration(event);
    return answer->tries <= MOST_TRIES;
}

/* Takes the thread's first block after the failure. */
static void end_freeing(const struct answers *answers, struct answer *answer, const struct block *block)
{
    const struct process *process = block->site->process->process;
    struct relief *relief = &answer->relief;
    uint32_t reaping = failures_reaping_since(answers->analysis->failures, process, answer->request.moment);

    if (reaping && !relief->source)
        *relief = (struct relief){.source = BY_OTHER_THREAD, .stack = reaping};
    answer->stage = relief->source ? RESUMING : SETTLED;
    /* If it replaces the one block that was freed there, that may have been the request's input. */
    bool begins_again = block->site == relief->site && relief->blocks == 1;
    if (begins_again && block->size < answer->request.size)
        *relief = (struct relief){0};
    answer->has_freed_old_block =
        relief->site && !begins_again && routine_is_outlived(answers->routine, relief->site, relief->ordinal);
}

static bool has_refused_size(const struct job *job, const struct request *request, const struct block *block)
{
    uint16_t call = block->site->call;

    if (block->size < request->size)
        return false;
    return !request->size || block->size - request->size <= request->size / ROUNDING_PART ||
           (call && call_pads_rows(job_call(job, call)->name));
}

/* A method that has given its newest block back is often followed by a slower one, which may ask for just as
 * much. A cache with room for one block gives back what its last retry got. */
static bool is_fallback(const struct answer *answer, const struct site *site)
{
    const struct relief *relief = &answer->relief;

    return relief->site && relief->site != site && relief->ordinal == answer->request.last_ordinal &&
           relief->ordinal != answer->last_served;
}

/* A request that makes its blocks in a loop gives back the newest few of their site, where a flush takes the
 * oldest or all. */
static bool undid_newest_blocks(const struct answer *answer)
{
    const struct relief *relief = &answer->relief;

    return relief->site && relief->site->live_count > relief->blocks &&
           relief->ordinal + relief->blocks * MOST_SITES_OF_A_LOOP > answer->request.last_ordinal;
}

static struct retry retry_of(const struct answer *answer, const struct site *site, const struct event *event,
                             bool is_late)
{
    return (struct retry){.site = site,
                          .relief = answer->relief,
                          .failure_stack = answer->request.stack,
                          .bytes = event->size,
                          .time = event->time,
                          .driver_time = answer->driver_time + event_duration(event),
                          .is_late = is_late,
                          .follows_collection = answer->has_collected,
                          .follows_old_block = answer->has_freed_old_block,
                          .follows_undoing = undid_newest_blocks(answer)};
}

bool answers_allocated(struct answers *answers, const struct block *block, const struct event *event)
{
    const struct job *job = answers->analysis->job;
    const struct site *site = block->site;
    struct answer *answer = answer_of(answers, event->thread, block_depth(block));

    /* A block in other memory is a fallback, or takes what is being evicted. */
    if (!answer || site->device != answer->request.device || site->on_device != answer->request.is_on_device)
        return false;
    if (answer->stage == FREEING)
        end_freeing(answers, answer, block);
    if (answer->stage == SETTLED)
        return false;
    bool is_refused_call = is_site_of_call(job, site, answer->request.stack);
    if (!answer->relief.source) {
        if (is_refused_call)
            close_answer(answer);
        return false;
    }
    if (!has_refused_size(job, &answer->request, block)) {
        answer->has_other_size |= is_refused_call;
        return false;
    }
    if (answer->stage == WORKING && (!is_refused_call || answer->has_other_size)) {
        if (answer->has_freed_old_block && !answer->late_retry.site)
            answer->late_retry = retry_of(answer, site, event, true);
        return false;
    }
    struct retry retry = retry_of(answer, site, event, false);
    bool is_retry = is_refused_call || !is_fallback(answer, site);

    if (is_retry)
        answers->listener.retried(answers->listener.state, &retry);
    answer->last_served = block->born.ordinal;
    close_answer(answer);
    return is_retry;
}

struct answers *answers_start(const struct analysis *analysis, const struct routine *routine,
                              struct outcome_listener listener)
{
    struct answers answers = {analysis, routine, listener, g_ptr_array_new_with_free_func(g_free)};

    return g_memdup2(&answers, sizeof answers);
}

void answers_free(struct answers *answers)
{
    g_ptr_array_unref(answers->all);
    g_free(answers);
}
