/* Plans: lists of allocations and frees that take effect each time they are run, as a graph's do. */
#include "model/card_events.h"

static bool is_live(const struct model *model, const struct thread_state *thread, const struct event *step)
{
    const struct block *block = event_block(model, thread->process, step);

    return block && block->state == BLOCK_LIVE;
}

static void run(struct model *model, struct thread_state *thread, const GArray *steps,
                const struct event *launch)
{
    FOR_EACH_VALUE (const struct event, planned, steps) {
        struct event step = {.time = launch->time,
                             .handle = planned->handle,
                             .size = planned->size,
                             .stack = planned->stack,
                             .thread = launch->thread,
                             .action = planned->action};

        /* A launch that succeeds over its last run's blocks has freed them first. */
        if (is_live(model, thread, &step)) {
            struct event release = step;
            release.operation = OPERATION_RELEASE;
            release.flags = EVENT_COMPLETE;
            apply_release(model, thread, &release);
        }
        step.operation = OPERATION_CREATE;
        if (step.flags & EVENT_FROM_POOL) {
            step.other = plan_pool_of(event_device(model->job, &step));
            driver_pools_listen(model);
        }
        if (planned->operation == OPERATION_PLAN_CREATE)
            apply_create(model, thread, &step);
    }
}

void apply_plan(struct model *model, struct thread_state *thread, const struct event *event)
{
    GHashTable *plans = thread->process->plans;
    bool about_handle = event->operation == OPERATION_PLAN_RUN || event->operation == OPERATION_PLAN_END;
    gpointer key = (gpointer)(about_handle ? event->handle : event->other);
    GArray *steps = g_hash_table_lookup(plans, key);

    switch (event->operation) {
    case OPERATION_PLAN_RUN:
        if (steps)
            run(model, thread, steps, event);
        break;
    case OPERATION_PLAN_END:
        g_hash_table_remove(plans, key);
        break;
    case OPERATION_PLAN_COPY:
        if (steps)
            g_hash_table_insert(plans, (gpointer)event->handle, g_array_copy(steps));
        break;
    default:
        if (!steps) {
            steps = g_array_new(false, false, sizeof *event);
            g_hash_table_insert(plans, key, steps);
        }
        g_array_append_val(steps, *event);
    }
}
