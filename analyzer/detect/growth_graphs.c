/* A loop that ended long before its run may have been loading. But no loader means to keep autograd graphs.
 * The shutdown gives those away: it empties a list, and either drops a graph as a whole or leaves it. */
#include "detect/autograd.h"
#include "detect/growth_search.h"
#include "known/tensors.h"

enum {
    /* A list of slices also leaves tensors behind, but those of one operation. */
    FEWEST_OPERATIONS_OF_A_GRAPH = 2,
    /* This bounds the work, which is done for each pair. */
    MOST_COMPARED_GROWTHS = 64,
};

static bool is_stopped_growth_of_tensors(const struct growth *growth)
{
    return growth->shape == GROWS_UNPROVEN && growth->has_stopped && growth_main_path(growth)->makes_tensors;
}

static bool has_shut_down(const struct growths *growths, const struct process_state *process)
{
    FOR_EACH (const struct path, path, growths->paths)
        if (path->process == process && path->freed_by_shutdown)
            return process_ended_ordinarily(process->process);
    return false;
}

static bool may_be_saved_by_graph(struct symbols *symbols, const struct path *path)
{
    if (path->survivors->len < FEWEST_GROWING || runs_without_graph(symbols, path->frames))
        return false;
    struct survivor typical = typical_survivor(path);

    return typical.fate == NEVER_FREED ||
           (typical.fate == FREED_BY_SHUTDOWN && (!survivor_was_given_back(path, &typical) ||
                                                  drops_graph(symbols_of(symbols, typical.free_stack))));
}

static bool are_of_one_loop(const struct growth *one, const struct growth *other)
{
    struct span own = span_of(one->paths), others = span_of(other->paths);

    return growth_main_path(one)->process == growth_main_path(other)->process && own.first < others.last &&
           others.first < own.last;
}

/* Whether a graph may keep the growth's tensors, and those of a model's layer in the same loop. */
static bool is_kept_graph(const GPtrArray *stopped, struct symbols *symbols, const struct growth *growth)
{
    guint operations = 0;
    bool has_layer = false, is_part = false;

    FOR_EACH (const struct growth, other, stopped) {
        if (!are_of_one_loop(growth, other))
            continue;
        FOR_EACH (const struct path, path, other->paths) {
            if (!may_be_saved_by_graph(symbols, path))
                continue;
            operations++;
            has_layer |= model_call_in(path->frames) < path->frames->len;
            is_part |= strcmp(other->key, growth->key) == 0;
        }
    }
    return is_part && has_layer && operations >= FEWEST_OPERATIONS_OF_A_GRAPH;
}

void prove_kept_graphs(struct growths *growths, struct symbols *symbols)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new();

    FOR_EACH (struct growth, growth, growths->all)
        if (is_stopped_growth_of_tensors(growth) && stopped->len < MOST_COMPARED_GROWTHS &&
            has_shut_down(growths, growth_main_path(growth)->process))
            g_ptr_array_add(stopped, growth);
    FOR_EACH (struct growth, growth, stopped)
        if (is_kept_graph(stopped, symbols, growth))
            growth->shape = GROWS_UNFREED;
}
