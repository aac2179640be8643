#include "inject/plans.h"

#include <search.h>
#include <stdlib.h>

struct step {
    struct event event;
    const struct kind *kind;
    struct charge frees; /* of a free: what an earlier step of the same plan took for that block */
};

struct plan {
    uint64_t handle;
    struct step *steps;
    size_t count, capacity;
};

static void *plans; /* a tsearch tree */

static int compare(const void *left_plan, const void *right_plan)
{
    const struct plan *left = left_plan, *right = right_plan;

    if (left->handle != right->handle)
        return left->handle < right->handle ? -1 : 1;
    return 0;
}

static struct plan *find(uint64_t handle)
{
    struct plan **found = tfind(&(struct plan){.handle = handle}, &plans, compare);

    return found ? *found : NULL;
}

static struct plan *find_or_add(uint64_t handle)
{
    struct plan *plan = find(handle);

    if (plan)
        return plan;
    plan = malloc(sizeof *plan);
    if (!plan)
        return NULL;
    *plan = (struct plan){.handle = handle};
    if (tsearch(plan, &plans, compare))
        return plan;
    free(plan);
    return NULL;
}

static void end(uint64_t handle)
{
    struct plan *plan = find(handle);

    if (!plan)
        return;
    tdelete(plan, &plans, compare);
    free(plan->steps);
    free(plan);
}

static void append(uint64_t handle, struct step step)
{
    struct plan *plan = find_or_add(handle);

    if (!plan)
        return;
    if (plan->count == plan->capacity) {
        size_t capacity = 2 * plan->capacity + 8;
        struct step *steps = realloc(plan->steps, capacity * sizeof *steps);
        if (!steps)
            return;
        plan->steps = steps;
        plan->capacity = capacity;
    }
    plan->steps[plan->count++] = step;
}

static bool allocates(const struct step *step)
{
    return step->event.operation == OPERATION_PLAN_CREATE;
}

static void add_free(const struct event *event, const struct kind *kind)
{
    const struct plan *plan = find(event->other);
    struct step step = {.event = *event, .kind = kind};

    for (size_t i = plan ? plan->count : 0; i-- > 0;) {
        if (allocates(&plan->steps[i]) && plan->steps[i].event.handle == event->handle) {
            step.frees = charge_for(&plan->steps[i].event);
            break;
        }
    }
    append(event->other, step);
}

static void copy(uint64_t handle, uint64_t source_handle)
{
    end(handle);
    const struct plan *source = find(source_handle);
    for (size_t i = 0; source && i < source->count; i++)
        append(handle, source->steps[i]);
}

/* A creation also ends the block that the last run left under the same handle. */
static void run(const struct plan *plan)
{
    for (size_t i = 0; plan && i < plan->count; i++) {
        const struct step *step = &plan->steps[i];
        struct event event = step->event;

        event.other = 0;
        if (allocates(step)) {
            event.operation = OPERATION_CREATE;
        } else {
            event.operation = OPERATION_RELEASE;
            event.flags = EVENT_COMPLETE;
        }
        blocks_follow(&event, step->kind);
    }
}

void plans_follow(const struct event *event, const struct kind *kind)
{
    switch (event->operation) {
    case OPERATION_PLAN_CREATE:
        append(event->other, (struct step){.event = *event, .kind = kind});
        break;
    case OPERATION_PLAN_RELEASE:
        add_free(event, kind);
        break;
    case OPERATION_PLAN_COPY:
        copy(event->handle, event->other);
        break;
    case OPERATION_PLAN_RUN:
        run(find(event->handle));
        break;
    case OPERATION_PLAN_END:
        end(event->handle);
        break;
    }
}

struct charge plans_first_misfit(uint64_t handle, uint64_t room[])
{
    const struct plan *plan = find(handle);

    if (!plan)
        return (struct charge){0};
    /* A run begins by freeing what the last one left. */
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (allocates(step)) {
            struct charge left = blocks_charge_of(step->kind, step->event.handle);
            room[left.device] += left.bytes;
        }
    }
    for (const struct step *step = plan->steps; step < plan->steps + plan->count; step++) {
        if (allocates(step)) {
            struct charge charge = charge_for(&step->event);
            if (charge.bytes > room[charge.device])
                return charge;
            room[charge.device] -= charge.bytes;
        } else {
            struct charge freed =
                step->frees.bytes ? step->frees : blocks_charge_of(step->kind, step->event.handle);
            room[freed.device] += freed.bytes;
        }
    }
    return (struct charge){0};
}

void plans_forget(void)
{
    plans = NULL;
}
