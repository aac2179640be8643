#include "detect/passes.h"

#include "detect/autograd.h"
#include "known/frameworks.h"
#include "known/pools.h"
#include "known/tensors.h"

enum {
    /* An operation that uses a parameter makes its result, and at times a workspace or a copy. */
    RESULTS_A_PARAMETER = 2,
    STATES_A_PARAMETER = 2,
    /* Adam has two averages, and may keep a maximum and its count of steps on the device as well. */
    MOST_OPTIMIZER_STATES = 4,
    /* Pruning keeps a mask, a masked weight and the mask's source. */
    MOST_COPIES_A_WEIGHT = 3,
    MOST_WIDENING = 4, /* from int8 to float32 */
    FEWEST_ROUNDS = 6,
    MOST_LAUNCHES_OF_A_CONVERSION = 2,
    /* A script with one model may still build a second, to evaluate or to average. */
    FEWEST_NEW_MODELS = 3,
    /* A variable keeps its tensor from the last step until it is assigned again. */
    MOST_FROM_LAST_STEP = 2,
};

bool are_in_one_model_call(const GArray *left, const GArray *right)
{
    guint left_at = model_call_in(left), right_at = model_call_in(right);

    if (left_at == left->len)
        return false;
    for (;; left_at++, right_at++) {
        while (left_at < left->len && frame_at(left, left_at)->language == LANGUAGE_NATIVE)
            left_at++;
        while (right_at < right->len && frame_at(right, right_at)->language == LANGUAGE_NATIVE)
            right_at++;
        if (left_at == left->len || right_at == right->len)
            return left_at == left->len && right_at == right->len;
        if (!same_call_site(frame_at(left, left_at), frame_at(right, right_at)))
            return false;
    }
}

static bool went_round_during(const struct path *path, struct span span)
{
    FOR_EACH (struct site, site, path->sites)
        if (site->allocations >= FEWEST_ROUNDS && site->steps.last_ordinal > span.first &&
            site->steps.last_ordinal < span.last)
            return true;
    return false;
}

bool path_builds_model(const struct path *path)
{
    return path->makes_tensors && tensor_work_in(path->frames) == WORK_BUILDS_MODEL;
}

static uint64_t count_parameters(const struct process_state *process, const GPtrArray *all)
{
    uint64_t count = 0;

    FOR_EACH (struct path, path, all)
        if (path->process == process && path_builds_model(path))
            FOR_EACH (struct site, site, path->sites)
                count += site->steps.most_live;
    return count;
}

/* One pass uses each parameter once. A loop uses them again and again, and mostly makes its inputs or marks
 * its steps between two calls. */
static bool is_one_forward_pass(const struct path *first, struct span span, const GPtrArray *all)
{
    uint64_t uses = 0;

    if (model_call_in(first->frames) == first->frames->len || span_has_marks(first->process, span))
        return false;
    FOR_EACH (struct path, path, all) {
        if (path->process != first->process || !path->makes_tensors)
            continue;
        if (are_in_one_model_call(first->frames, path->frames))
            uses += uses_parameter(path->frames) ? path->allocations : 0;
        else if (went_round_during(path, span))
            return false;
    }
    return uses && uses <= RESULTS_A_PARAMETER * count_parameters(first->process, all);
}

static bool is_within_one_step(const struct process_state *process, struct span span)
{
    const struct process_steps *steps = &process->steps;

    return steps->marked &&
           (steps->marked < FEWEST_ROUNDS || span.last - span.first <= steps->longest_marked);
}

bool is_bounded_by_model(const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];

    if (!first->makes_tensors)
        return false;
    struct span span = span_of(paths);
    if (reparametrizes_weight(first->frames))
        return span.count <= MOST_COPIES_A_WEIGHT * count_parameters(first->process, all);
    switch (tensor_work_in(first->frames)) {
    case WORK_RUNS_BACKWARD:
        return is_within_one_step(first->process, span);
    case WORK_RUNS_OPTIMIZER:
        /* The state of a parameter is made when that first has a gradient, which may be late. */
        return is_within_one_step(first->process, span) ||
               span.count <= MOST_OPTIMIZER_STATES * count_parameters(first->process, all);
    default:
        return is_one_forward_pass(first, span, all);
    }
}

/* Returns the process's count of creations at the last backward pass that ended a step. TensorFlow's marks no
 * step, and one that takes an inner gradient marks one too many. */
static uint64_t last_backward_pass(struct symbols *symbols, const struct process_state *process,
                                   const GPtrArray *all)
{
    uint64_t last = 0;
    bool has_inner_gradients = false;

    FOR_EACH (const struct path, path, all) {
        if (path->process != process)
            continue;
        enum tensor_work work = path->makes_tensors ? tensor_work_in(path->frames) : WORK_OTHER;
        if (work == WORK_RUNS_BACKWARD && gradient_graph_of(symbols, path->frames) == GRAPH_IN_RESULT)
            has_inner_gradients = true;
        else if (work == WORK_RUNS_BACKWARD || is_in_tapes_gradient(path->frames))
            FOR_EACH (const struct site, site, path->sites)
                last = MAX(last, site->steps.last_ordinal);
    }
    return has_inner_gradients ? last : MAX(last, process->steps.last_mark);
}

bool are_of_unfinished_step(struct symbols *symbols, const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];

    if (!(first->makes_tensors || pool_serves_tapes(site_pool(first->site))) ||
        !leads_to_backward(symbols, first->frames))
        return false;
    uint64_t last_pass = last_backward_pass(symbols, first->process, all);
    FOR_EACH (const struct path, path, paths)
        if (path->survivors->len > MOST_FROM_LAST_STEP &&
            path_survivor(path, MOST_FROM_LAST_STEP).born.ordinal <= last_pass)
            return false;
    return true;
}

/* Returns how many of the path's survivors were made during the span, and adds the steps of those to `steps`.
 */
static uint64_t count_made_during(const struct path *path, struct span span, GHashTable *steps)
{
    uint64_t count = 0;

    FOR_EACH_SURVIVOR (survivor, path) {
        if (survivor->born.ordinal < span.first || survivor->born.ordinal > span.last)
            continue;
        g_hash_table_add(steps, GUINT_TO_POINTER(survivor->born.process_step));
        count++;
    }
    return count;
}

/* One line may both run the backward pass and step the optimizer. */
static unsigned most_for_a_parameter(const GPtrArray *paths)
{
    bool has_gradients = false, has_state = false;

    FOR_EACH (const struct path, path, paths) {
        has_gradients |= tensor_work_in(path->frames) == WORK_RUNS_BACKWARD;
        has_state |= tensor_work_in(path->frames) == WORK_RUNS_OPTIMIZER;
    }
    return has_gradients + has_state * MOST_OPTIMIZER_STATES;
}

bool belong_to_new_models(const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];
    enum tensor_work work = first->makes_tensors ? tensor_work_in(first->frames) : WORK_OTHER;
    uint64_t parameters = 0;

    if (work != WORK_RUNS_BACKWARD && work != WORK_RUNS_OPTIMIZER)
        return false;
    g_autoptr(GHashTable) steps = g_hash_table_new(NULL, NULL);
    struct span span = span_of(paths);
    FOR_EACH (struct path, path, all)
        if (path->process == first->process && path_builds_model(path))
            parameters += count_made_during(path, span, steps);
    /* The parameters of the first model are older than its gradients, so half of the number is enough. */
    return g_hash_table_size(steps) >= FEWEST_NEW_MODELS &&
           parameters * 2 * most_for_a_parameter(paths) >= span.count;
}

/* The tensors that a process had made for its models, or loaded. */
struct weights {
    uint64_t count, bytes, largest;
    uint64_t freed; /* in the course of the work */
};

static void add_weights_before(struct weights *weights, const struct path *path, struct span span)
{
    /* A module that makes its own parameters has none of PyTorch's constructors in the stack. */
    if (!path_builds_model(path) && tensor_work_in(path->frames) != WORK_LOADS_FILE &&
        !frames_mention(path->frames, "__init__"))
        return;
    FOR_EACH (struct site, site, path->sites) {
        if (site->steps.last_ordinal >= span.first)
            continue;
        weights->freed += site_count_freed_from(site, 0);
        weights->count += site->steps.most_live;
        weights->bytes += site->level.peak_bytes;
        weights->largest = MAX(weights->largest, site->steps.largest_size);
    }
}

static bool could_be_copies_of(const struct weights *weights, const GPtrArray *paths, struct span span)
{
    FOR_EACH (struct path, path, paths) {
        if (path->survivors->len > weights->count)
            return false;
        FOR_EACH_SURVIVOR (survivor, path)
            if (survivor->size > MOST_WIDENING * weights->largest)
                return false;
    }
    return span.count <= MOST_COPIES_A_WEIGHT * weights->count &&
           span.bytes <= MOST_WIDENING * weights->bytes;
}

static bool may_have_run_model_during(const struct path *path, struct span span)
{
    if (tensor_work_in(path->frames) != WORK_RUNS_FORWARD)
        return false;
    FOR_EACH (struct site, site, path->sites)
        if (site->steps.last_ordinal >= span.first && site->allocations >= FEWEST_ROUNDS)
            return true;
    return false;
}

enum weights_pass pass_over_weights(const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];
    struct weights weights = {0};

    if (!first->makes_tensors)
        return NO_PASS;
    struct span span = span_of(paths);
    if (span_has_marks(first->process, span))
        return NO_PASS;
    FOR_EACH (struct path, path, all) {
        if (path->process != first->process || !path->makes_tensors)
            continue;
        if (may_have_run_model_during(path, span))
            return NO_PASS;
        add_weights_before(&weights, path, span);
    }
    if (!could_be_copies_of(&weights, paths, span))
        return NO_PASS;
    /* The last of the old weights are freed after the last allocation, and are not among the freed. */
    return path_builds_model(first) && span.count <= 2 * weights.freed ? CONVERTS_WEIGHTS : MAY_COPY_WEIGHTS;
}

bool are_only_converted(const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];

    if (!first->makes_tensors || !converts_tensor(first->frames) || first->process->steps.marked ||
        first->site->steps.most_launches_between > MOST_LAUNCHES_OF_A_CONVERSION)
        return false;
    struct span span = span_of(paths);
    FOR_EACH (const struct path, path, all) {
        if (path->process != first->process || !path->makes_tensors || converts_tensor(path->frames))
            continue;
        FOR_EACH (const struct site, site, path->sites)
            if (site->steps.last_ordinal >= span.first && site->allocations >= FEWEST_ROUNDS)
                return false;
    }
    return true;
}

bool may_be_state_of_parameters(const struct path *path, const GPtrArray *all)
{
    return path->makes_tensors && path->process->steps.marked &&
           path->survivors->len <= STATES_A_PARAMETER * count_parameters(path->process, all);
}

bool held_more_than_one_pass(const struct site *site, const GPtrArray *all)
{
    return site->steps.most_live > RESULTS_A_PARAMETER * count_parameters(site->process, all);
}

bool has_run_model(const struct process_state *process, const GPtrArray *all)
{
    FOR_EACH (const struct path, path, all)
        if (path->process == process && path->makes_tensors &&
            tensor_work_in(path->frames) == WORK_RUNS_FORWARD)
            return true;
    return false;
}
