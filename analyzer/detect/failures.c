#include "detect/failures.h"

#include "detect/analysis.h"

static void keep_recovered(struct failures *failures, struct failure *failure)
{
    gpointer key = pair_key(failure->event.thread, failure->event.stack);
    struct failure *known = g_hash_table_lookup(failures->index, key);

    if (!known) {
        g_hash_table_insert(failures->index, key, failure);
        g_ptr_array_add(failures->all, failure);
        return;
    }
    failure->count += known->count;
    known->count = failure->count;
    if (failure->size > known->size)
        *known = *failure;
    g_free(failure);
}

static void recovered(void *state, struct model *model, const struct event *event)
{
    struct failures *failures = state;
    gpointer failure;

    (void)model;
    if (g_hash_table_size(failures->open) &&
        g_hash_table_steal_extended(failures->open, GUINT_TO_POINTER(event->thread), NULL, &failure))
        keep_recovered(failures, failure);
}

static void allocated(void *state, struct model *model, const struct block *block, const struct event *event)
{
    (void)block;
    recovered(state, model, event);
}

static void failed(void *state, struct model *model, const struct event *event, uint64_t size)
{
    struct failures *failures = state;
    struct failure *open = g_hash_table_lookup(failures->open, GUINT_TO_POINTER(event->thread));
    /* A block that fails at its first use was counted when it was made. */
    uint64_t added = event->flags & (EVENT_LATE | EVENT_HOST) ? 0 : size,
             held = model_device(model, event_device(model->job, event))->bytes;

    if (!(event->flags & EVENT_OUT_OF_MEMORY))
        return;
    struct failure failure = {.event = *event,
                              .size = size,
                              .count = open ? open->count + 1 : 1,
                              .demand = added > UINT64_MAX - held ? UINT64_MAX : held + added,
                              .moment = model->events};
    g_hash_table_insert(failures->open, GUINT_TO_POINTER(event->thread), g_memdup2(&failure, sizeof failure));
}

struct failures *failures_start(struct model *model)
{
    struct failures *failures = g_new(struct failures, 1);

    *failures = (struct failures){model, g_hash_table_new_full(NULL, NULL, NULL, g_free),
                                  g_hash_table_new(hash_pair, NULL), g_ptr_array_new_with_free_func(g_free)};
    model_observe(model,
                  (struct observer){
                      .state = failures, .allocated = allocated, .failed = failed, .recovered = recovered});
    return failures;
}

static gboolean close_open(gpointer thread, gpointer value, gpointer state)
{
    struct failures *failures = state;
    struct failure *failure = value;
    const struct process *process = job_thread(failures->model->job, GPOINTER_TO_UINT(thread))->process;

    /* A test of an error path, which the program passed. */
    failure->fatal =
        !((failure->event.flags & EVENT_INJECTED) && process->end == END_EXITED && process->exit_status == 0);
    if (failure->fatal)
        g_ptr_array_add(failures->all, failure);
    else
        keep_recovered(failures, failure);
    return true;
}

static int by_moment(gconstpointer left, gconstpointer right)
{
    return -DESCENDING((*(struct failure *const *)left)->moment, (*(struct failure *const *)right)->moment);
}

void failures_finish(struct failures *failures)
{
    g_hash_table_foreach_steal(failures->open, close_open, failures);
    g_ptr_array_sort(failures->all, by_moment);
}

void failures_free(struct failures *failures)
{
    g_hash_table_unref(failures->open);
    g_hash_table_unref(failures->index);
    g_ptr_array_unref(failures->all);
    g_free(failures);
}
