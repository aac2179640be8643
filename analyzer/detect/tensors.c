/* One fault in a PyTorch script makes many lines grow. A tensor that is kept keeps its autograd graph, and
 * with it what every layer saved. A model that is kept keeps every layer's parameters and gradients. A batch
 * that lengthens makes every layer's output longer. */
#include "known/tensors.h"
#include "detect/autograd.h"
#include "detect/diagnosis.h"
#include "detect/growth_search.h"
#include "detect/leaks.h"
#include "detect/passes.h"
#include "detect/turns.h"
#include "known/freeing.h"
#include "known/phases.h"
#include "known/python_code.h"

enum {
    /* In marked steps: a round has a backward pass and a step of the optimizer, and a GAN has two of each. */
    LONGEST_ROUND = 4,
};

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
    bool may_follow_model;  /* its tensors were never freed, and a model has run with its graph */
    bool is_input;          /* it is uploaded, made from nothing or detached, and so has no graph itself */
    bool is_gradient;       /* its main path is a backward pass's */
    bool has_gradients;     /* any path is, and the program itself did not free its tensors */
};

/* A forked worker and a script that calls os._exit() end cleanly too, but free nothing as they go. */
static bool has_shut_down(struct analysis *analysis, const struct process_state *process)
{
    const GPtrArray *all = analysis_growths(analysis)->paths;

    if (!process_exited_cleanly(process->process))
        return false;
    FOR_EACH (const struct path, path, all)
        if (path->process == process && path->survivors->len &&
            path_survivor(path, path->survivors->len - 1).fate == FREED_BY_SHUTDOWN)
            return true;
    return false;
}

/* Python's shutdown empties a list, and a list seldom keeps the results of several operations of one line. */
static bool outlived_shutdown_together(struct analysis *analysis, const struct leak *leak)
{
    return leak->growth->paths->len > 1 && has_shut_down(analysis, leak->path->process);
}

/* A line that leaks may also run the backward pass, whose gradients stay until the next step. */
static bool holds_only_last_gradients(struct analysis *analysis, struct path *path)
{
    g_autoptr(GPtrArray) alone = path_alone(path);

    return tensor_work_in(path->frames) == WORK_RUNS_BACKWARD &&
           is_bounded_by_model(alone, analysis_growths(analysis)->paths);
}

static bool has_run_model_with_graph(struct analysis *analysis, const struct process_state *process)
{
    const GPtrArray *all = analysis_growths(analysis)->paths;

    FOR_EACH (const struct path, path, all)
        if (path->process == process && path->makes_tensors &&
            model_call_in(path->frames) < path->frames->len &&
            !runs_without_graph(analysis->symbols, path->frames))
            return true;
    return false;
}

static bool makes_tensor_without_graph(struct symbols *symbols, const GArray *frames)
{
    const char *line = symbols_users_python_line(symbols, frames);

    return makes_input(frames) ||
           (line && python_statement_detaches(line) && model_call_in(frames) == frames->len);
}

static struct member member_for(struct analysis *analysis, struct leak *leak)
{
    struct member member = {.leak = leak,
                            .keeper = KEEPER_PROGRAM,
                            .is_input = makes_tensor_without_graph(analysis->symbols, leak->path->frames),
                            .is_gradient = tensor_work_in(leak->path->frames) == WORK_RUNS_BACKWARD};
    bool has_outlived_together = outlived_shutdown_together(analysis, leak);

    leak->has_outlived_shutdown = !leak->freed_by_shutdown && has_shut_down(analysis, leak->path->process);
    FOR_EACH (struct path, path, leak->growth->paths) {
        if (!path->survivors->len || holds_only_last_gradients(analysis, path))
            continue;
        struct survivor first = path_survivor(path, 0);
        struct survivor typical = typical_survivor(path);
        enum keeper keeper = KEEPER_UNKNOWN;
        if (typical.free_stack)
            keeper = drops_graph(symbols_of(analysis->symbols, typical.free_stack)) ? KEEPER_GRAPH
                                                                                    : KEEPER_PROGRAM;
        else if (is_in_no_grad_block(analysis->symbols, path->frames))
            keeper = KEEPER_PROGRAM;
        member.keeper = MAX(member.keeper, keeper);
        member.first_ordinal = MAX(member.first_ordinal, first.born.ordinal);
        member.has_gradients |=
            keeper != KEEPER_PROGRAM && tensor_work_in(path->frames) == WORK_RUNS_BACKWARD;
        /* An attention's cache is joined tensors alone, where a graph keeps other results too. */
        member.has_unfreed_layer |=
            keeper == KEEPER_UNKNOWN && !joins_tensors(path->frames) &&
            (tensor_work_in(path->frames) == WORK_RUNS_FORWARD || has_outlived_together);
    }
    member.may_follow_model = member.keeper == KEEPER_UNKNOWN && !joins_tensors(leak->path->frames) &&
                              has_run_model_with_graph(analysis, leak->path->process);
    return member;
}

static int in_order_of_making(gconstpointer left, gconstpointer right)
{
    return -DESCENDING(((const struct member *)left)->first_ordinal,
                       ((const struct member *)right)->first_ordinal);
}

/* Two lists that grow side by side look like a graph too, but they seldom hold the results of several kinds
 * of operation. */
static bool is_likely_graph(const GArray *members)
{
    g_autoptr(GHashTable) operations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    bool has_layer = false, is_one_call = false, is_decorated = false;

    FOR_EACH_VALUE (const struct member, member, members) {
        /* Gradients that pile up with the results of a forward computation are as good a sign as a layer. */
        has_layer |= member->has_unfreed_layer || member->has_gradients;
        if (member->keeper == KEEPER_PROGRAM || member->is_gradient)
            continue;
        is_decorated |= has_grad_mode_decorator(member->leak->path->frames);
        is_one_call |= member->leak->growth->paths->len > 1;
        FOR_EACH (struct path, path, member->leak->growth->paths) {
            /* A library without symbols names no operation, and then each path counts as one. */
            g_hash_table_add(operations,
                             tensor_operation(path->frames) ?: g_strdup_printf("%u", path->stack));
            is_one_call |= model_call_in(path->frames) < path->frames->len;
        }
    }
    return has_layer &&
           g_hash_table_size(operations) >=
               (is_one_call && !is_decorated ? FEWEST_OPERATIONS_IN_ONE_CALL : FEWEST_OPERATIONS);
}

/* Whether the member began to grow over a round of training after the largest did. */
static bool began_late(const struct member *member, const GArray *members)
{
    const struct process_state *process = member->leak->path->process;
    const struct member *largest = member;

    FOR_EACH_VALUE (const struct member, other, members)
        largest = other->leak->finding->bytes > largest->leak->finding->bytes ? other : largest;
    return span_has_marks(process,
                          (struct span){.first = largest->first_ordinal, .last = member->first_ordinal}) &&
           member->first_ordinal > largest->first_ordinal + LONGEST_ROUND * process->steps.longest_marked;
}

/* The tensor that the program keeps is the last that its round made, and the others came before it. A graph
 * also saves inputs, which may have been made for the next round. */
static struct leak *find_kept_tensor(const GArray *members)
{
    struct leak *kept = NULL;
    bool follows_graph = false;

    FOR_EACH_VALUE (const struct member, member, members) {
        bool is_in_graph = member->keeper != KEEPER_PROGRAM;
        if (member->is_gradient || makes_indices(member->leak->path->frames))
            continue;
        if (kept && is_in_graph && (member->is_input || began_late(member, members)))
            continue;
        if (is_in_graph || follows_graph)
            kept = member->leak;
        follows_graph = is_in_graph;
    }
    return kept;
}

/* A stored exception keeps a call's variables, and so its inputs beside the graph of its results. */
static bool is_kept_with(const struct leak *lead, const struct leak *leak)
{
    return lead->path->survivors->len && leak->path->survivors->len && makes_input(leak->path->frames) &&
           are_lost_in_the_same_rounds(lead->growth->paths, leak->growth->paths);
}

static void link_graph(GArray *members)
{
    bool is_seen = false;

    g_array_sort(members, in_order_of_making);
    FOR_EACH_VALUE (const struct member, member, members)
        is_seen |= member->keeper == KEEPER_GRAPH;
    if (!is_seen && !is_likely_graph(members)) {
        FOR_EACH_VALUE (const struct member, member, members)
            member->leak->may_be_in_graph = (member->has_unfreed_layer || member->may_follow_model) &&
                                            !has_grad_mode_decorator(member->leak->path->frames);
        return;
    }
    struct leak *lead = find_kept_tensor(members);
    if (!lead)
        return;
    lead->holds_graph = true;
    lead->is_graph_seen = is_seen;
    lead->is_graph_used = span_has_marks(lead->path->process, span_of(lead->growth->paths));
    FOR_EACH_VALUE (const struct member, member, members) {
        bool is_lost_input = member->leak != lead && is_kept_with(lead, member->leak);
        if (is_lost_input || (member->leak != lead && member->keeper != KEEPER_PROGRAM))
            leak_follow(lead, member->leak);
        lead->is_kept_in_some_rounds |= is_lost_input;
        lead->graph_has_gradients |= member->has_gradients;
    }
}

/* Returns the class of age at which the most of the leak's blocks were freed. */
static unsigned usual_lifetime(const struct leak *leak)
{
    uint64_t lifetimes[AGE_CLASSES] = {0};
    unsigned usual = 0;

    path_add_lifetimes(lifetimes, leak->path);
    for (unsigned class = 0; class < AGE_CLASSES; class ++)
        usual = lifetimes[class] > lifetimes[usual] ? class : usual;
    return usual;
}

static bool outlasts(const struct leak *leak, const struct leak *other)
{
    unsigned own = usual_lifetime(leak), others = usual_lifetime(other);

    return own > others || (own == others && leak->largest > other->largest);
}

/* The tensor that is kept from round to round makes the temporaries grow, which may be larger than it. */
static void link_enlargements(GArray *members)
{
    struct leak *lead = g_array_index(members, struct member, 0).leak;

    FOR_EACH_VALUE (struct member, member, members)
        if (outlasts(member->leak, lead))
            lead = member->leak;
    FOR_EACH_VALUE (struct member, member, members)
        if (member->leak != lead)
            leak_follow(lead, member->leak);
}

static bool is_plain_result(const struct leak *leak)
{
    enum tensor_work work = tensor_work_in(leak->path->frames);

    return work == WORK_RUNS_FORWARD || work == WORK_OTHER;
}

/* With create_graph=True a backward pass adds to the graph, and a graph keeps the .grad of its inputs. */
static bool can_be_in_graph(const struct leak *leak)
{
    return is_plain_result(leak) || tensor_work_in(leak->path->frames) == WORK_RUNS_BACKWARD;
}

static void link_groups(struct analysis *analysis, const GPtrArray *all, enum growth_shape shape,
                        void (*link)(GArray *members))
{
    g_autoptr(GHashTable) by_process = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    GHashTableIter iterator;
    gpointer members;

    FOR_EACH (struct leak, leak, all) {
        if (!leak->path->makes_tensors || !leak->growth || leak->growth->shape != shape ||
            leak->finding->cause || leak->growth->climb != CLIMB_UNPROVEN ||
            (shape != GROWS_BY_REPLACING && !can_be_in_graph(leak)))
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

static bool is_proven_growth(const struct leak *leak)
{
    return leak->path->makes_tensors && leak->growth && leak->growth->shape <= GROWS_THEN_FREED;
}

/* The line with the most parameters stands for the models of its process. */
static void link_models(struct analysis *analysis, const GPtrArray *all)
{
    g_autoptr(GHashTable) leads = g_hash_table_new(NULL, NULL);

    FOR_EACH (struct leak, leak, all) {
        if (!is_proven_growth(leak) || !path_builds_model(leak->path))
            continue;
        const struct leak *lead = g_hash_table_lookup(leads, leak->path->process);
        if (!lead || leak->finding->bytes > lead->finding->bytes)
            g_hash_table_insert(leads, (gpointer)leak->path->process, leak);
    }
    FOR_EACH (struct leak, leak, all) {
        struct leak *lead = g_hash_table_lookup(leads, leak->path->process);
        if (!lead || lead == leak || !is_proven_growth(leak) || leak->growth->shape != lead->growth->shape)
            continue;
        bool is_for_training = belong_to_new_models(leak->growth->paths, analysis_growths(analysis)->paths);
        if (is_for_training || path_builds_model(leak->path))
            leak_follow(lead, leak);
        lead->training_bytes += is_for_training ? leak->finding->bytes : 0;
    }
}

static bool is_never_freed(const struct leak *leak)
{
    return is_proven_growth(leak) && !leak->finding->cause && !leak->holds_graph &&
           typical_survivor(leak->path).fate == NEVER_FREED;
}

/* With create_graph=True a tensor's .grad refers to that tensor, and no collector sees this cycle. So each
 * round loses its inputs along with their gradients. */
static void link_cycles(struct analysis *analysis, const GPtrArray *all)
{
    FOR_EACH (struct leak, lead, all) {
        const GArray *frames = lead->path->frames;
        if (!is_never_freed(lead) || tensor_work_in(frames) != WORK_RUNS_BACKWARD)
            continue;
        lead->is_in_cycle_with_inputs = gradient_graph_of(analysis->symbols, frames) == GRAPH_IN_GRAD_FIELDS;
        FOR_EACH (struct leak, input, all)
            if (lead->is_in_cycle_with_inputs && is_never_freed(input) && is_plain_result(input) &&
                input->path->process == lead->path->process && input->largest == lead->largest)
                leak_follow(lead, input);
    }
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
    struct survivor typical = typical_survivor(path);

    return span_has_marks(path->process, span_of(growth->paths)) &&
           is_return_from_function(symbols_of(analysis->symbols, typical.free_stack), path->frames);
}

/* Whether the process ran out of memory, and all its growth together was to blame. */
static bool growth_filled_device(struct analysis *analysis, const struct process_state *process)
{
    const struct failure *fatal = failures_fatal_in(analysis->failures, process->process);
    uint64_t bytes = 0;

    if (!fatal)
        return false;
    FOR_EACH (const struct growth, growth, analysis_growths(analysis)->all) {
        if (growth->shape != GROWS_UNFREED || growth_main_path(growth)->process != process ||
            path_buys_slabs(growth_main_path(growth)))
            continue;
        FOR_EACH (const struct path, path, growth->paths)
            bytes += path->bytes;
    }
    return growth_is_to_blame(bytes, fatal->held);
}

static void excuse_if_gathered(struct analysis *analysis, struct leak *leak)
{
    const GPtrArray *paths = analysis_growths(analysis)->paths;
    const struct failure *fatal = failures_fatal_in(analysis->failures, leak->path->process->process);

    if (leak->growth->shape != GROWS_UNFREED)
        return;
    if (failed_to_join(analysis->symbols, leak->growth, paths, fatal))
        leak->gathering = TO_BE_JOINED;
    else if (!growth_filled_device(analysis, leak->path->process))
        leak->gathering = gathering_of(analysis->symbols, leak->growth, paths);
    if (leak->gathering != NOT_GATHERED)
        leak->finding->kind = FINDING_ACCUMULATING;
}

/* Whether a list lives in a function or at the top of a script says nothing about it. A graph that is dropped
 * unused was never needed, and a list that is joined was. */
static void correct_kind(struct analysis *analysis, const GPtrArray *all, struct leak *leak)
{
    const struct leak *lead = lead_of(all, leak);

    if (leak->growth->shape == GROWS_THEN_FREED &&
        (lead->is_graph_seen || went_with_training_function(analysis, leak->growth)))
        leak->finding->kind = FINDING_GROWING;
    if (!lead->holds_graph && is_plain_result(leak))
        excuse_if_gathered(analysis, leak);
}

void leaks_link_tensors(struct analysis *analysis, const GPtrArray *all)
{
    link_models(analysis, all);
    link_groups(analysis, all, GROWS_UNFREED, link_graph);
    link_groups(analysis, all, GROWS_THEN_FREED, link_graph);
    link_groups(analysis, all, GROWS_BY_REPLACING, link_enlargements);
    link_cycles(analysis, all);
    FOR_EACH (struct leak, leak, all)
        if (leak->growth && leak->path->makes_tensors)
            correct_kind(analysis, all, leak);
        else if (leak->growth && leak->finding->kind == FINDING_GROWING && !user_can_free(leak->path->frames))
            excuse_if_gathered(analysis, leak);
}
