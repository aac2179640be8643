/* Which blocks are charged to the stretch that made them. */
#include "known/frameworks.h"
#include "meter/meter.h"

/* What the frames beneath the user's line say. Every test has stacks of its own, but they share these
 * frames, so they are named and judged once. */
struct origin {
    const GArray *frames;
    enum upkeep upkeep;
    const struct library *library; /* of a slab */
};

void charges_init(struct charges *charges)
{
    *charges = (struct charges){g_ptr_array_new(), g_hash_table_new_full(hash_pair, NULL, NULL, g_free),
                                g_ptr_array_new()};
}

void charges_clear(struct charges *charges)
{
    g_ptr_array_unref(charges->by_site);
    g_hash_table_unref(charges->by_inner_part);
    g_ptr_array_unref(charges->slab_owners);
}

static bool is_python(const struct frame *frame)
{
    return frame->place && frame->place->language == LANGUAGE_PYTHON;
}

static bool is_python_in(const struct frame *frame, const char *paths)
{
    return is_python(frame) && mentions(frame->place->path, paths);
}

uint32_t stack_without_runner(struct job *job, uint32_t id)
{
    const struct stack *stack = job_stack(job, id);
    uint32_t count = 0;

    while (count < stack->count && !is_python_in(&stack->frames[count], "/pluggy/"))
        count++;
    if (count == stack->count)
        return id;
    while (count &&
           (!is_python(&stack->frames[count - 1]) || is_python_in(&stack->frames[count - 1], "/_pytest/")))
        count--;
    return count ? job_add_stack(job, stack->frames, count, false)->id : id;
}

/* Returns the id of the frames beneath the user's innermost Python line. */
static uint32_t inner_part(struct analysis *analysis, uint32_t id)
{
    const struct stack *stack = job_stack(analysis->job, id);

    for (uint32_t count = 0; count < stack->count; count++) {
        const struct frame *frame = &stack->frames[count];
        if (is_python_in(frame, "/pluggy/") ||
            (is_python(frame) && frame_at(symbols_at(analysis->symbols, frame), 0)->is_user))
            return job_add_stack(analysis->job, stack->frames, count, false)->id;
    }
    return id;
}

static struct origin *origin_of(struct meter *meter, const struct site *site)
{
    struct analysis *analysis = meter->analysis;
    struct charges *charges = &meter->charges;
    gpointer key = pair_key(site_origin(site), inner_part(analysis, site->stack));
    struct origin *origin = g_hash_table_lookup(charges->by_inner_part, key);

    if (!origin) {
        origin = g_new0(struct origin, 1);
        origin->frames = symbols_of(analysis->symbols, stack_without_runner(analysis->job, site->stack));
        origin->upkeep = upkeep_in(origin->frames, site_pool(site), site->process->process, &origin->library);
        g_hash_table_insert(charges->by_inner_part, key, origin);
    }
    if (origin->library && site->on_device && !g_ptr_array_find(charges->slab_owners, origin->library, NULL))
        g_ptr_array_add(charges->slab_owners, (gpointer)origin->library);
    return origin;
}

enum charge charge_of(struct meter *meter, const struct site *site, uint64_t size)
{
    struct origin **origin = (struct origin **)table_entry(meter->charges.by_site, site->index);

    if (!*origin)
        *origin = origin_of(meter, site);
    if ((*origin)->upkeep == UPKEEP_SLAB)
        return site->on_device && !followed_pool_of((*origin)->library) ? CHARGE_PEAK : CHARGE_NONE;
    if ((*origin)->upkeep == UPKEEP_SET_UP || is_tensorflow_scalar((*origin)->frames, size))
        return CHARGE_NONE;
    return CHARGE_FULL;
}

static bool has_pool(const struct model *model, const char *name)
{
    FOR_EACH (const struct pool, pool, model->pools)
        if (strcmp(pool->name, name) == 0)
            return true;
    return false;
}

const char *unseen_framework(const struct meter *meter)
{
    FOR_EACH (const struct library, library, meter->charges.slab_owners) {
        const char *pool = followed_pool_of(library);
        if (pool && !has_pool(meter->analysis->model, pool))
            return pool;
    }
    return NULL;
}
