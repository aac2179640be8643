/* An object that is kept may have blocks from several lines, and each of those lines then grows. So do two
 * lists that have nothing to do with each other, and growing in step is therefore not enough to join them. */
#include "detect/growth_search.h"
#include "detect/leaks.h"
#include "detect/parting.h"
#include "detect/turns.h"
#include "known/freeing.h"
#include "known/phases.h"
#include "known/python_flow.h"

enum {
    /* This bounds the work, which is done for each pair of leaks. */
    MOST_COMPARED_LEAKS = 64,
};

/* Two lists are emptied one after the other, and a list of pairs by turns. A registry of all blocks frees
 * them by turns too, but from one place. */
static bool were_freed_together(struct symbols *symbols, const struct leak *one, const struct leak *other)
{
    uint32_t stack = typical_survivor(one->path).free_stack;

    return distance_of_turns(one->growth->paths, other->growth->paths, AS_FREED) &&
           (stack != typical_survivor(other->path).free_stack ||
            is_python_object_freed_without_finalizer(symbols_of(symbols, stack), one->path->frames));
}

/* What must be freed in another way needs its own advice. A library's objects in Python or Java all go when
 * their last reference does. */
static bool are_freed_alike(const struct path *one, const struct path *other)
{
    if (!user_can_free(one->frames) && !user_can_free(other->frames))
        return true;
    return site_is_memory(one->site) && one->site->kind == other->site->kind &&
           one->site->on_device == other->site->on_device &&
           g_strcmp0(site_pool(one->site), site_pool(other->site)) == 0;
}

static bool are_of_one_statement(const struct path *one, const struct path *other)
{
    g_autofree char *own = path_user_frames(one, G_MAXUINT), *others = path_user_frames(other, G_MAXUINT);

    return strcmp(own, others) == 0;
}

/* The lines that count are those of the function in which the two stacks part. */
static bool are_stored_together(struct symbols *symbols, const GArray *one, const GArray *other)
{
    struct parting parting;

    if (!parting_find(one, other, &parting) || parting.buying_at >= other->len)
        return false;
    const struct symbol *own = frame_at(one, parting.freeing_at),
                        *others = frame_at(other, parting.buying_at);
    const struct python_flow *flow = own->is_user ? symbols_python_flow(symbols, own) : NULL;
    return flow && own->file == others->file && python_flow_stores_together(flow, own->line, others->line);
}

/* The statement that stores both may lie in a branch that never ran, and then the shutdown knows better. */
static bool were_both_given_back(const struct leak *one, const struct leak *other)
{
    struct survivor own = typical_survivor(one->path), others = typical_survivor(other->path);

    return survivor_was_given_back(one->path, &own) && survivor_was_given_back(other->path, &others);
}

static bool is_context(const struct leak *leak)
{
    return site_has(leak->path->site, TRAIT_CONTEXT);
}

/* Whether the line's oldest and newest blocks lie in different contexts that are still live. */
static bool has_a_context_for_each(const struct path *path)
{
    struct survivor oldest = path_survivor(path, 0), newest = path_survivor(path, path->survivors->len - 1);
    const struct model *model = path->survivors->model;

    if (oldest.fate != NEVER_FREED || !oldest.block || !newest.block || path->site->class == SITE_VIEWS)
        return false;
    return block_details(model_block(model, oldest.block))->scope !=
           block_details(model_block(model, newest.block))->scope;
}

static bool have_one_owner(struct symbols *symbols, const struct leak *one, const struct leak *other)
{
    const GPtrArray *own = one->growth->paths, *others = other->growth->paths;

    if (one->path->process != other->path->process)
        return false;
    if (is_context(one) && !is_context(other))
        return has_a_context_for_each(other->path) && distance_of_turns(own, others, AS_MADE);
    if (!are_freed_alike(one->path, other->path))
        return false;
    /* Requests that overlap make their blocks in any order. */
    if (were_freed_together(symbols, one, other))
        return true;
    if (!distance_of_turns(own, others, AS_MADE))
        return false;
    /* Tensors and events are often gathered side by side, for reasons of their own. */
    bool are_of_one_kind = one->path->site->kind == other->path->site->kind;
    if (are_of_one_kind ? are_lost_in_the_same_rounds(own, others)
                        : are_of_one_statement(one->path, other->path))
        return true;
    return are_in_one_constructor(one->path->frames, other->path->frames) ||
           (!were_both_given_back(one, other) &&
            are_stored_together(symbols, one->path->frames, other->path->frames));
}

static bool may_share_owner(const struct leak *leak)
{
    return (leak->finding->kind == FINDING_GROWING || leak->finding->kind == FINDING_OBJECTS) &&
           !leak->finding->cause && !leak->holds_graph && !leak->handles && leak->path->survivors->len;
}

static uint64_t last_ordinal_of(const struct leak *leak)
{
    return path_survivor(leak->path, leak->path->survivors->len - 1).born.ordinal;
}

/* A leak that has effects already, as a kept model has, cannot become one. A context comes next,
 * since it owns what is made in it. */
static int leads_first(gconstpointer left, gconstpointer right)
{
    const struct leak *a = *(struct leak *const *)left, *b = *(struct leak *const *)right;

    return DESCENDING(a->followers != 0, b->followers != 0)
               ?: DESCENDING(is_context(a), is_context(b)) ?: DESCENDING(a->finding->bytes, b->finding->bytes)
               ?: -DESCENDING(last_ordinal_of(a), last_ordinal_of(b));
}

void leaks_link_owners(struct analysis *analysis, const GPtrArray *all)
{
    g_autoptr(GPtrArray) leaks = g_ptr_array_new();

    FOR_EACH (struct leak, leak, all)
        if (may_share_owner(leak))
            g_ptr_array_add(leaks, leak);
    g_ptr_array_sort(leaks, leads_first);
    for (guint i = 1; i < MIN(leaks->len, MOST_COMPARED_LEAKS); i++) {
        struct leak *leak = leaks->pdata[i];
        for (guint j = 0; j < i && !leak->finding->cause && !leak->followers; j++) {
            struct leak *lead = leaks->pdata[j];
            if (lead->finding->cause || !have_one_owner(analysis->symbols, lead, leak))
                continue;
            leak_follow(lead, leak);
            lead->shares_owner = true;
        }
    }
}
