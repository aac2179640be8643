#include "detect/roles.h"

#include "detect/autograd.h"
#include "known/python_code.h"
#include "known/tensors.h"

#define ROLE_NAME(name, key, words) [ROLE_##name] = {key, words},
const struct role_name role_names[ROLE_COUNT] = {MEMORY_ROLES(ROLE_NAME)};

static const GArray *last_free(struct symbols *symbols, const struct site *site)
{
    return symbols_of(symbols, site->steps.last_free_stack);
}

/* Whether the site's blocks are results of `work`, and not its temporaries. */
static bool outlives(struct symbols *symbols, const struct site *site, enum tensor_work work)
{
    /* A snapshot gives a free the stack of its allocation, and a process that is killed has temporaries too.
     */
    bool shows_frees = site->steps.last_free_stack && site->steps.last_free_stack != site->stack;

    if (site->live_count && (!shows_frees || process_ended_ordinarily(site->process->process)))
        return true;
    return shows_frees && tensor_work_in(last_free(symbols, site)) != work;
}

/* A script's own line may make a parameter, an input or anything else. */
static enum memory_role role_by_lifetime(struct symbols *symbols, const struct site *site)
{
    const GArray *freeing = last_free(symbols, site);

    if (site->steps.lifetimes || tensor_work_in(freeing) == WORK_RUNS_BACKWARD || drops_graph(freeing))
        return ROLE_ACTIVATIONS;
    return ROLE_OTHER;
}

static enum memory_role role_by_stacks(struct symbols *symbols, const struct site *site)
{
    if (site->tenant)
        return ROLE_IDLE;
    const GArray *frames = symbols_of(symbols, site->stack);
    if (!is_tensor(frames, site_pool(site)))
        return ROLE_OTHER;
    enum tensor_work work = tensor_work_in(frames);
    switch (work) {
    case WORK_BUILDS_MODEL:
        return ROLE_PARAMETERS;
    case WORK_RUNS_FORWARD:
        return ROLE_ACTIVATIONS;
    case WORK_RUNS_BACKWARD:
        return outlives(symbols, site, work) ? ROLE_GRADIENTS : ROLE_ACTIVATIONS;
    case WORK_MAKES_BUCKETS:
        return ROLE_GRADIENTS;
    case WORK_RUNS_OPTIMIZER:
        return outlives(symbols, site, work) ? ROLE_OPTIMIZER : ROLE_OTHER;
    case WORK_RESTORES_OPTIMIZER:
        return ROLE_OPTIMIZER;
    case WORK_MAKES_WORKSPACE:
    case WORK_LOADS_FILE:
    case WORK_COPIES:
        return ROLE_OTHER;
    default:
        return role_by_lifetime(symbols, site);
    }
}

/* Whether blocks of this size are made as gradients or as an optimizer's state, beyond those of the modules'
 * weights. A checkpoint that stays on the device has the sizes of those weights, and no gradients of its own.
 */
static bool has_unexplained_gradient(struct symbols *symbols, const struct process_state *process,
                                     uint64_t size)
{
    uint64_t bytes[ROLE_COUNT] = {0};

    FOR_EACH (struct site, site, process->sites)
        if (site->steps.first_size == size || site->steps.last_size == size ||
            site->steps.largest_size == size)
            bytes[role_by_stacks(symbols, site)] += site->level.peak_bytes;
    if (!bytes[ROLE_PARAMETERS])
        return bytes[ROLE_GRADIENTS] || bytes[ROLE_OPTIMIZER];
    return bytes[ROLE_GRADIENTS] >= bytes[ROLE_PARAMETERS] + size;
}

/* A constructor may also make a replay buffer or a cache. Without its source, a parameter is likelier. */
static bool is_made_as_parameter(struct symbols *symbols, const GArray *frames)
{
    const struct symbol *maker = frames->len ? frame_at(frames, first_user_frame(frames)) : NULL;

    if (!maker || !mentions(maker->function, "^__init__"))
        return false;
    const char *line = symbols_python_line(symbols, maker);
    return !line || python_line_may_make_weight(line);
}

/* A tensor that the user's own line made before the first step, that lasts, and that has a gradient's size.
 */
static bool is_handmade_parameter(struct symbols *symbols, const struct site *site)
{
    const GArray *frames = symbols_of(symbols, site->stack);
    const struct process_steps *steps = &site->process->steps;

    if (!is_tensor(frames, site_pool(site)) || tensor_work_in(frames) != WORK_OTHER)
        return false;
    for (guint i = 0; i < first_user_frame(frames); i++)
        if (frame_at(frames, i)->language == LANGUAGE_PYTHON)
            return false;
    if (!steps->marked)
        return model_call_in(frames) == frames->len && is_made_as_parameter(symbols, frames);
    return site->steps.last_ordinal <= steps->first_mark &&
           has_unexplained_gradient(symbols, site->process, site->steps.largest_size);
}

/* The tensors of a step that never ended have no lifetimes to go by. */
static bool is_computed_for_backward(struct symbols *symbols, const struct site *site)
{
    const GArray *frames = symbols_of(symbols, site->stack);

    if (!is_tensor(frames, site_pool(site)) || tensor_work_in(frames) != WORK_OTHER ||
        !leads_to_backward(symbols, frames))
        return false;
    return !python_line_makes_parameter(symbols_users_python_line(symbols, frames));
}

enum memory_role role_of_site(struct symbols *symbols, const struct site *site)
{
    enum memory_role role = role_by_stacks(symbols, site);

    if (role != ROLE_OTHER)
        return role;
    if (is_handmade_parameter(symbols, site))
        return ROLE_PARAMETERS;
    return is_computed_for_backward(symbols, site) ? ROLE_ACTIVATIONS : ROLE_OTHER;
}

static bool keeps_unused_graph(struct symbols *symbols, const struct site *site, bool was_stopped)
{
    static const char evaluating[] = "eval|Eval|valid|Valid|test|infer|predict";

    /* A line that training has run before has had its tensors freed. */
    if (was_stopped && site->process->steps.marked && site->steps.lifetimes &&
        !frames_mention(symbols_of(symbols, site->stack), evaluating))
        return false;
    /* Python's shutdown leaves much of a graph unfreed. Without a graph, hardly anything of a pass is left.
     */
    return drops_graph(last_free(symbols, site)) || (!site->steps.lifetimes && site->live_count > 1 &&
                                                     process_ended_ordinarily(site->process->process));
}

/* Without a graph, a pass frees each layer's result once the next layer has used it. */
static bool holds_results_of_many_layers(struct symbols *symbols, const struct site_load *entry)
{
    enum {
        FEWEST_LAYERS = 4
    };
    const GArray *frames = symbols_of(symbols, entry->site->stack);

    return entry->count >= FEWEST_LAYERS && !entry->site->process->steps.marked &&
           is_activation_function(frames) && !runs_without_graph(symbols, frames);
}

struct roles roles_of(struct symbols *symbols, const struct load *load, const struct failure *failure)
{
    bool was_stopped = failure && failure->fatal;
    bool has_graph = false;
    const GArray *failed = symbols_of(symbols, failure ? failure->event.stack : 0);
    struct roles roles = {.failed_in_optimizer = tensor_work_in(failed) == WORK_RUNS_OPTIMIZER,
                          .failed_for_state = makes_optimizer_state(failed),
                          .failed_without_graph = tensor_work_in(failed) == WORK_RUNS_FORWARD &&
                                                  runs_without_graph(symbols, failed)};

    FOR_EACH_VALUE (const struct site_load, entry, load->sites) {
        const struct site *site = entry->site;
        enum memory_role role = role_of_site(symbols, site);
        const GArray *frames = symbols_of(symbols, site->stack);
        roles.bytes[role] += entry->bytes;
        if (role == ROLE_OTHER && (set_up_in(frames) || tensor_work_in(frames) == WORK_MAKES_WORKSPACE))
            roles.set_up += entry->bytes;
        if (role == ROLE_IDLE || !is_tensor(frames, site_pool(site)))
            continue;
        roles.has_tensors = true;
        roles.has_forward |= tensor_work_in(frames) == WORK_RUNS_FORWARD;
        roles.has_backward |=
            site->process->steps.marked != 0 || role == ROLE_GRADIENTS || role == ROLE_OPTIMIZER;
        roles.has_autocast |= frames_mention(frames, "at::autocast::");
        roles.has_checkpoints |= is_in_checkpoint(frames);
        if (role == ROLE_OTHER && tensor_work_in(frames) == WORK_RUNS_OPTIMIZER)
            roles.optimizer_temporaries += entry->bytes;
        if (role == ROLE_OTHER && tensor_work_in(frames) == WORK_LOADS_FILE)
            roles.loaded += entry->bytes;
        if (role != ROLE_ACTIVATIONS)
            continue;
        if (failure && leads_to_backward(symbols, frames)) {
            roles.has_backward = true;
            roles.most_of_one_operation = MAX(roles.most_of_one_operation, entry->count);
        } else {
            roles.unused_graphs += keeps_unused_graph(symbols, site, was_stopped) ? entry->bytes : 0;
            has_graph |= was_stopped && holds_results_of_many_layers(symbols, entry);
        }
    }
    roles.is_graph_guessed = has_graph && roles.unused_graphs < roles.bytes[ROLE_ACTIVATIONS] / 2;
    if (roles.is_graph_guessed)
        roles.unused_graphs = roles.bytes[ROLE_ACTIVATIONS];
    return roles;
}
