/* A loop that ended long before its run may have been loading. But no loader means to keep autograd graphs.
 * The shutdown gives those away: it empties a list, and either drops a graph as a whole or leaves it. */
#include "detect/autograd.h"
#include "detect/growth_search.h"
#include "detect/passes.h"
#include "known/tensors.h"

enum {
    /* A list of views also leaves tensors behind. A model's results, such as keys and values, are seldom of
     * two kinds of operation. */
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

static bool went_with_graph(struct symbols *symbols, const struct path *path)
{
    struct survivor typical = typical_survivor(path);

    return typical.fate == FREED_BY_SHUTDOWN && drops_graph(symbols_of(symbols, typical.free_stack));
}

static bool may_be_saved_by_graph(struct symbols *symbols, const struct path *path)
{
    if (path->survivors->len < FEWEST_GROWING || runs_without_graph(symbols, path->frames))
        return false;
    struct survivor typical = typical_survivor(path);

    return !survivor_was_given_back(path, &typical) || went_with_graph(symbols, path);
}

static bool are_of_one_loop(const struct growth *one, const struct growth *other)
{
    struct span own = span_of(one->paths), others = span_of(other->paths);

    return growth_main_path(one)->process == growth_main_path(other)->process && own.first < others.last &&
           others.first < own.last;
}

/* Whether the call of a model that made the path's tensors has left those of other operations too. */
static bool is_in_graph_of_model(const GPtrArray *stopped, struct symbols *symbols, const struct path *path)
{
    g_autoptr(GHashTable) operations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    FOR_EACH (const struct growth, growth, stopped)
        FOR_EACH (const struct path, other, growth->paths)
            if (other->process == path->process && are_in_one_model_call(path->frames, other->frames) &&
                may_be_saved_by_graph(symbols, other))
                g_hash_table_add(operations, tensor_operation(other->frames) ?: g_strdup(""));
    return g_hash_table_size(operations) >= FEWEST_OPERATIONS_OF_A_GRAPH;
}

static bool has_graph_of_model(const GPtrArray *stopped, struct symbols *symbols, const struct growth *growth)
{
    FOR_EACH (const struct path, path, growth->paths)
        if (model_call_in(path->frames) < path->frames->len && may_be_saved_by_graph(symbols, path))
            return went_with_graph(symbols, path) || is_in_graph_of_model(stopped, symbols, path);
    return false;
}

/* The graph also has the loop's inputs, and the kept tensor is on one of its lines. */
static bool is_part_of_graph(const GPtrArray *graphs, struct symbols *symbols, const struct growth *growth)
{
    FOR_EACH (const struct growth, graph, graphs)
        if (are_of_one_loop(growth, graph) && (strcmp(growth->key, graph->key) == 0 ||
                                               may_be_saved_by_graph(symbols, growth_main_path(growth))))
            return true;
    return false;
}

void prove_kept_graphs(struct growths *growths, struct symbols *symbols)
{
    g_autoptr(GPtrArray) stopped = g_ptr_array_new(), graphs = g_ptr_array_new();

    FOR_EACH (struct growth, growth, growths->all)
        if (is_stopped_growth_of_tensors(growth) && stopped->len < MOST_COMPARED_GROWTHS &&
            has_shut_down(growths, growth_main_path(growth)->process))
            g_ptr_array_add(stopped, growth);
    FOR_EACH (struct growth, growth, stopped)
        if (has_graph_of_model(stopped, symbols, growth))
            g_ptr_array_add(graphs, growth);
    FOR_EACH (struct growth, growth, stopped)
        if (is_part_of_graph(graphs, symbols, growth))
            growth->shape = GROWS_UNFREED;
}
