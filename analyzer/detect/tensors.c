/* One fault in a PyTorch script makes many lines grow. A tensor that is kept keeps its autograd graph, and
 * with it what every layer saved. A batch that lengthens makes every layer's output longer. */
#include "known/tensors.h"
#include "detect/leaks.h"
#include "known/phases.h"

/* What keeps the tensors of a line that grows. */
enum keeper {
    KEEPER_PROGRAM,
    /* They were never freed. That is so in a killed process, and for much of a graph at Python's shutdown. */
    KEEPER_UNKNOWN,
    KEEPER_GRAPH,
};

struct member {
    struct leak *leak;
    enum keeper keeper;
    uint64_t first_ordinal;
    bool has_unfreed_layer; /* a path in a forward pass, or like one, whose tensors were never freed */
};

/* Python's shutdown empties a list, and a list seldom keeps the results of several operations of one line. */
static bool outlived_shutdown_together(const struct leak *leak)
{
    const struct process *process = leak->path->process->process;

    return leak->growth->paths->len > 1 && process->end == END_EXITED && !process->exit_status;
}

static struct member member_for(struct analysis *analysis, struct leak *leak)
{
    struct member member = {.leak = leak, .keeper = KEEPER_PROGRAM};

    FOR_EACH (struct path, path, leak->growth->paths) {
        if (!path->survivors->len)
            continue;
        struct survivor first = path_survivor(path, 0);
        struct survivor typical = path_survivor(path, path->survivors->len / 2);
        enum keeper keeper = KEEPER_UNKNOWN;
        if (typical.free_stack)
            keeper = drops_graph(symbols_of(analysis->symbols, typical.free_stack)) ? KEEPER_GRAPH
                                                                                    : KEEPER_PROGRAM;
        member.keeper = MAX(member.keeper, keeper);
        member.first_ordinal = MAX(member.first_ordinal, first.born.ordinal);
        /* An attention's cache is joined tensors alone, where a graph keeps other results too. */
        member.has_unfreed_layer |=
            keeper == KEEPER_UNKNOWN && !joins_tensors(path->frames) &&
            (tensor_work_in(path->frames) == WORK_RUNS_FORWARD || outlived_shutdown_together(leak));
    }
    return member;
}

static int in_order_of_making(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct member *)left)->first_ordinal,
                       ((const struct member *)right)->first_ordinal);
}

static void follow(struct leak *lead, struct leak *follower)
{
    follower->finding->cause = lead->finding;
    lead->followers++;
    lead->followers_bytes += follower->finding->bytes;
    lead->followers_bytes_a_second += follower->bytes_a_second;
}

/* The tensor that the program keeps is the last that its round made, and the others came before it. */
static void link_graph(GArray *members)
{
    struct member *all = (struct member *)(void *)members->data, *last = NULL;
    bool is_seen = false, is_likely = false;

    g_array_sort(members, in_order_of_making);
    FOR_EACH_VALUE (struct member, member, members) {
        is_seen |= member->keeper == KEEPER_GRAPH;
        /* Python's shutdown would have emptied a plain list. */
        is_likely |=
            member->has_unfreed_layer && (members->len > 1 || member->leak->growth->paths->len > 1 ||
                                          process_ended_ordinarily(member->leak->path->process->process));
        last = member->keeper == KEEPER_PROGRAM ? last : member;
    }
    if (!last || (!is_seen && !is_likely))
        return;
    struct leak *lead = last + 1 < all + members->len ? last[1].leak : last->leak;
    lead->holds_graph = true;
    lead->is_graph_seen = is_seen;
    lead->is_graph_used = span_has_marks(lead->path->process, span_of(lead->growth->paths));
    for (struct member *member = all; member <= last; member++)
        if (member->keeper != KEEPER_PROGRAM && member->leak != lead)
            follow(lead, member->leak);
}

static void link_enlargements(GArray *members)
{
    struct leak *largest = NULL;

    FOR_EACH_VALUE (struct member, member, members)
        if (!largest || member->leak->largest > largest->largest)
            largest = member->leak;
    FOR_EACH_VALUE (struct member, member, members)
        if (largest && member->leak != largest)
            follow(largest, member->leak);
}

static bool can_be_in_graph(const struct leak *leak)
{
    enum tensor_work work = tensor_work_in(leak->path->frames);

    return work == WORK_RUNS_FORWARD || work == WORK_OTHER;
}

static void link_groups(struct analysis *analysis, const GPtrArray *all, enum growth_shape shape,
                        void (*link)(GArray *members))
{
    g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GHashTableIter iterator;
    gpointer members;

    FOR_EACH (struct leak, leak, all) {
        if (!leak->path->makes_tensors || !leak->growth || leak->growth->shape != shape ||
            leak->growth->climb != CLIMB_UNPROVEN || (shape != GROWS_BY_REPLACING && !can_be_in_graph(leak)))
            continue;
        members = g_hash_table_lookup(by_process, leak->path->process);
        if (!members) {
            members = g_array_new(false, false, sizeof(struct member));
            g_hash_table_insert(by_process, (gpointer)leak->path->process, members);
        }
        struct member member = member_for(analysis, leak);
        g_array_append_vals(members, &member, 1);
    }
    for (g_hash_table_iter_init(&iterator, by_process); g_hash_table_iter_next(&iterator, NULL, &members);)
        link(members);
}

static const struct leak *lead_of(const GPtrArray *all, const struct leak *leak)
{
    FOR_EACH (struct leak, other, all)
        if (other->finding == leak->finding->cause)
            return other;
    return leak;
}

/* A function that trains, and whose return ends the work, is the main one whatever its name. */
static bool went_with_training_function(struct analysis *analysis, const struct growth *growth)
{
    const struct path *path = growth_main_path(growth);
    struct survivor typical = path_survivor(path, path->survivors->len / 2);

    return span_has_marks(path->process, span_of(growth->paths)) &&
           is_return_from_function(symbols_of(analysis->symbols, typical.free_stack), path->frames);
}

/* Whether a list lives in a function or at the top of a script says nothing about it. A graph that is dropped
 * unused was never needed, and a list that is joined was. */
static void correct_kind(struct analysis *analysis, const GPtrArray *all, struct leak *leak)
{
    const struct leak *lead = lead_of(all, leak);

    if (leak->growth->shape == GROWS_THEN_FREED &&
        (lead->is_graph_seen || went_with_training_function(analysis, leak->growth)))
        leak->finding->kind = FINDING_GROWING;
    if (leak->growth->shape != GROWS_UNFREED || lead->holds_graph || !can_be_in_graph(leak) ||
        failures_fatal_in(analysis->failures, leak->path->process->process))
        return;
    leak->gathering = gathering_of(leak->growth, analysis_growths(analysis)->paths);
    if (leak->gathering != NOT_GATHERED)
        leak->finding->kind = FINDING_ACCUMULATING;
}

void leaks_link_tensors(struct analysis *analysis, const GPtrArray *all)
{
    link_groups(analysis, all, GROWS_UNFREED, link_graph);
    link_groups(analysis, all, GROWS_THEN_FREED, link_graph);
    link_groups(analysis, all, GROWS_BY_REPLACING, link_enlargements);
    FOR_EACH (struct leak, leak, all)
        if (leak->path->makes_tensors && leak->growth)
            correct_kind(analysis, all, leak);
}
