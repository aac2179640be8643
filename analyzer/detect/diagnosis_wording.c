#include "detect/diagnosis.h"
#include "detect/fragmentation.h"
#include "detect/holdings.h"
#include "detect/imbalance.h"
#include "detect/roles.h"
#include "known/apis.h"
#include "known/frameworks.h"
#include "known/pools.h"
#include "known/tensors.h"
#include "read/ranks.h"
#include "text/units.h"

enum {
    /* Other suspects are mentioned if they hold this part of what all the suspects do. */
    OTHER_LINES_PART = 8,
    /* A device had room if this part of it was not in use. */
    ROOM_PART = 3,
    /* An attention holds a few tensors of scores at once, so one that matters is this part of what is held.
     */
    SCORES_PART = 8,
};

static const char *const blames[] = {[CAUSE_HOST_REQUEST] = "elsewhere",
                                     [CAUSE_ONE_REQUEST] = "demand",
                                     [CAUSE_GROWTH] = "leak",
                                     [CAUSE_JOIN] = "demand",
                                     [CAUSE_FAILED_PASS] = "leak",
                                     [CAUSE_COLLECTOR] = "collector",
                                     [CAUSE_IDLE_POOL] = "cache",
                                     [CAUSE_LIBRARY_CACHE] = "cache",
                                     [CAUSE_INJECTION] = "injected",
                                     [CAUSE_UNSEEN] = "elsewhere",
                                     [CAUSE_DEMAND] = "demand",
                                     [CAUSE_FRAGMENTATION] = "fragmentation",
                                     [CAUSE_POOL_LIMIT] = "demand",
                                     [CAUSE_ADDRESS_SPACE] = "driver",
                                     [CAUSE_DRIVER] = "driver",
                                     [CAUSE_DRIVER_POOL] = "driver"};

/* One line may grow a block on each device, and each to another size. */
static const struct site_steps *steps_on_device(const struct path *path, uint32_t device)
{
    FOR_EACH (const struct site, site, path->sites)
        if (site->device == device)
            return &site->steps;
    return &path->site->steps;
}

static void tell_of_growth(struct analysis *analysis, struct finding *finding,
                           const struct diagnosis *diagnosis)
{
    const struct path *path = growth_main_path(diagnosis->growth);
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, path->stack);
    const struct site_steps *steps = steps_on_device(path, diagnosis->load->device);

    finding->cause_stack = path->stack;
    if (diagnosis->growth->shape == GROWS_THEN_FREED) {
        finding_advise(finding,
                       "Growth is to blame: %s belonged to lines that kept growing, most of it to %s. "
                       "Either it leaks, or it loads more than the device can hold.",
                       SIZE_TEXT(diagnosis->bytes), place);
        return;
    }
    if (diagnosis->growth->shape != GROWS_BY_REPLACING) {
        finding_advise(finding,
                       "A leak is to blame: %s belonged to lines that kept growing, most of it to %s.",
                       SIZE_TEXT(diagnosis->bytes), place);
        return;
    }
    finding_advise(finding, "Growth is to blame: the block made at %s grew from %s to %s.", place,
                   SIZE_TEXT(steps->first_size), SIZE_TEXT(steps->largest_size));
    if (diagnosis->failure && diagnosis->bytes >= steps->largest_size &&
        failure_is_of_site(analysis->job, diagnosis->failure, path->site))
        finding_advise(finding, "The old block was still live when its successor was asked for, so the "
                                "device needed room for both.");
}

static void tell_of_join(struct analysis *analysis, struct finding *finding, const struct growth *growth)
{
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, growth_main_path(growth)->stack);

    finding_advise(finding,
                   "Sheer demand is to blame: this request was to join the results from %s, so the device "
                   "needed room for them twice. Move each to the CPU first, or write them into one tensor "
                   "that you make before the loop.",
                   place);
}

static void tell_of_idle_pool(struct finding *finding, const struct diagnosis *diagnosis)
{
    const struct idle_pool *pool = &diagnosis->load->idle;

    finding_advise(finding, "A cache is to blame: pool \"%s\" kept %s that it had not handed out. %s",
                   pool->name, SIZE_TEXT(pool->bytes),
                   how_to_trim(pool->name, diagnosis->is_pools_own_request));
    finding_detail(finding, (struct detail){.key = "idle_bytes", .number = pool->bytes});
    finding_detail(finding, (struct detail){.key = "largest_gap_bytes",
                                            .number = pool->largest_gap,
                                            .unknown = !pool->largest_gap});
    if (pool->largest_gap)
        finding_advise(finding, "The largest gap between its blocks was %s.", SIZE_TEXT(pool->largest_gap));
}

/* A framework makes each thread's handles in the middle of its first step, where no script can trim the pool.
 */
static void tell_of_late_handle(struct analysis *analysis, struct finding *finding,
                                const struct failure *failure)
{
    const GArray *frames = symbols_of(analysis->symbols, failure->event.stack);

    if (makes_frameworks_own_handle(frames))
        finding_advise(
            finding,
            "This request was for a %s, which the framework makes when a thread first needs it. Run "
            "one small step first, so that it is made while there is room.",
            set_up_in(frames)->noun);
}

static void tell_of_unseen(struct finding *finding, const struct card_split *card)
{
    if (card->other <= card_used(card) / 4)
        finding_advise(finding, "The traced processes left room for it. Look for a process that was not "
                                "traced, fragmentation, or a limit on one block's size.");
    else if (card->is_listed)
        finding_advise(finding, "The traced processes left room for it, but other processes held %s.",
                       SIZE_TEXT(card->other));
    else
        finding_advise(finding,
                       "The traced processes left room for it, but about %s was in use elsewhere. Look for a "
                       "process that was not traced, or for memory that came by another API.",
                       SIZE_TEXT(card->other));
}

static void tell_of_unproven_growth(struct analysis *analysis, struct finding *finding,
                                    const struct diagnosis *diagnosis)
{
    const struct path *path = growth_main_path(diagnosis->growth);
    g_autofree char *place = symbols_describe_with_caller(analysis->symbols, path->stack);
    bool has_company =
        span_of(diagnosis->growth->paths).bytes < diagnosis->bytes - diagnosis->bytes / OTHER_LINES_PART;

    if (diagnosis->growth->is_backlog)
        finding_advise(finding,
                       "A backlog is to blame: %s made blocks faster than they were freed, until it held %s. "
                       "If they wait in a queue, bound its length.",
                       place, SIZE_TEXT(diagnosis->bytes));
    else
        finding_advise(finding,
                       "%s%s took %s and %s. Two stories fit: the program needs more at once "
                       "than the device has, or this is a leak.",
                       place, has_company ? " and lines like it" : "", SIZE_TEXT(diagnosis->bytes),
                       path->site->steps.lifetimes ? "still held it, although it had freed earlier blocks"
                                                   : "freed none of it");
    if (diagnosis->training_bytes)
        finding_advise(finding, "That line builds models, whose gradients and optimizers took another %s.",
                       SIZE_TEXT(diagnosis->training_bytes));
}

static char *words_on_growth(const struct diagnosis *diagnosis)
{
    uint64_t bytes = diagnosis->growing_bytes;

    if (!bytes)
        return g_strdup("no line was shown to keep growing");
    if (growth_is_to_blame(bytes, diagnosis->load->bytes))
        return g_strdup("no line was shown to leak");
    return g_strdup_printf("the lines that were adding blocks held only %s", SIZE_TEXT(bytes));
}

/* Says why the request is so large, if it is and its operation suggests a reason. */
static void tell_of_operation(struct analysis *analysis, struct finding *finding,
                              const struct failure *failure)
{
    const GArray *frames = symbols_of(analysis->symbols, failure->event.stack);
    const char *reason = failure->size > failure->held / SCORES_PART ? how_to_attend_in_less(frames) : NULL;

    if (!reason && failure->size > failure->held)
        reason = why_result_is_huge(frames) ?: why_xla_asks_for_much(frames);
    if (reason)
        finding_advise(finding, "%s", reason);
}

/* A line that has worked many times with far smaller blocks has met an unusual input. */
static void tell_of_usual_size(struct analysis *analysis, struct finding *finding,
                               const struct failure *failure)
{
    enum {
        FEWEST_USUAL = 16,
        UNUSUAL_FACTOR = 8
    };
    const char *line = line_key(analysis->symbols, failure->event.stack, LINE_FRAMES);
    uint64_t most_blocks = 0, largest = 0;

    FOR_EACH (const struct site, site, model_process(analysis->model, failure->thread->process)->sites) {
        if (!site_is_memory(site) || site->tenant ||
            line_key(analysis->symbols, site->stack, LINE_FRAMES) != line)
            continue;
        most_blocks = MAX(most_blocks, site->allocations);
        largest = MAX(largest, site->steps.largest_size);
    }
    if (most_blocks >= FEWEST_USUAL && largest <= failure->size / UNUSUAL_FACTOR)
        finding_advise(
            finding,
            "This line had run many times, and its largest block was %s. Look for an unusually large "
            "input, and cap its size or split it.",
            SIZE_TEXT(largest));
}

static void tell_of_demand(struct analysis *analysis, struct finding *finding,
                           const struct diagnosis *diagnosis)
{
    g_autofree char *growth = words_on_growth(diagnosis);

    if (diagnosis->is_crowding) {
        finding_advise(finding,
                       "Sheer demand is to blame: %s, but too many threads or "
                       "processes used the device at once.",
                       growth);
    } else if (diagnosis->neighbour && !diagnosis->growth) {
        finding_advise(
            finding,
            "Sheer demand is to blame: most of the memory belonged to another process, %s. Have that "
            "free its memory or finish before this work begins, or give each a device of its own.",
            PROCESS_TEXT(diagnosis->neighbour));
    } else if (diagnosis->is_step_outsized) {
        finding_advise(
            finding,
            "Sheer demand is to blame: this step's tensors were several times as large as those of the steps "
            "before it. Look for an unusually long sequence or large sample, and cap its size.");
    } else if (diagnosis->growth) {
        tell_of_unproven_growth(analysis, finding, diagnosis);
    } else if (diagnosis->failure && diagnosis->failure->size > diagnosis->failure->held) {
        finding_advise(
            finding,
            "Sheer demand is to blame: this request is larger than all that was held. Make it smaller.");
        tell_of_operation(analysis, finding, diagnosis->failure);
        tell_of_usual_size(analysis, finding, diagnosis->failure);
    } else {
        finding_advise(finding,
                       "Sheer demand is to blame: %s. See which of the largest holders "
                       "you can free earlier or make smaller.",
                       growth);
        if (diagnosis->failure)
            tell_of_operation(analysis, finding, diagnosis->failure);
    }
}

static void tell_of_unused_device(struct analysis *analysis, struct finding *finding,
                                  const struct diagnosis *diagnosis)
{
    const char *choice = how_to_choose_device(diagnosis->unused,
                                              symbols_of(analysis->symbols, diagnosis->failure->event.stack));

    if (choice)
        finding_advise(finding,
                       "There was room for this request on %s, where only the main thread allocated. A new "
                       "thread starts on the first device, whichever its creator chose. If a worker belongs "
                       "on %s, choose that in the worker, %s.",
                       diagnosis->unused->label, diagnosis->unused->label, choice);
}

static void tell_of_uneven_split(struct analysis *analysis, struct finding *finding,
                                 const struct failure *failure)
{
    const struct device *light = device_with_light_load(analysis, failure);

    if (light)
        finding_advise(finding,
                       "This process also worked on %s, which never held more than %s. Moving a part of the "
                       "work there would even the load.",
                       light->label, SIZE_TEXT(model_device(analysis->model, light->id)->peak_bytes));
}

static void tell_of_one_request(struct analysis *analysis, struct finding *finding,
                                const struct failure *failure)
{
    if (failure->size > INT64_MAX) {
        finding_advise(finding,
                       "A wrong size is to blame: it is -%s as a signed number. Look for a product that "
                       "overflows an int, or for a difference that falls below zero.",
                       SIZE_TEXT(-failure->size));
    } else {
        finding_advise(finding, "Sheer demand is to blame: this request alone is larger than the device.");
        tell_of_operation(analysis, finding, failure);
        tell_of_usual_size(analysis, finding, failure);
    }
}

static void tell_of_pool_limit(struct analysis *analysis, struct finding *finding,
                               const struct failure *failure)
{
    uint64_t capacity = analysis_capacity(analysis, job_device(analysis->job, failure->device));
    const char *limit = limit_of_pool(failure->pool);
    bool had_most = failure->demand - MIN(failure->demand, failure->size) > capacity - capacity / ROOM_PART;

    if (failure->size > failure->held)
        finding_advise(finding,
                       "This one request is larger than all that was held, so try to make it smaller first.");
    if (!had_most)
        finding_advise(finding, "The device had room, but pool \"%s\" had reached a limit of its own. %s",
                       failure->pool, limit ?: "Raise it.");
    else
        finding_advise(finding,
                       "Pool \"%s\" had reached a limit of its own, but most of the device was in use, so "
                       "try to hold less. %s",
                       failure->pool, limit ?: "A higher limit would help a little.");
}

static void tell_of_differentiation(struct analysis *analysis, struct finding *finding,
                                    const struct diagnosis *diagnosis, bool is_demand)
{
    const char *advice = NULL;

    /* What a gradient keeps of a long loop also looks like growth, but the error frees it. */
    if (diagnosis->cause == CAUSE_GROWTH && diagnosis->growth->shape == GROWS_THEN_FREED)
        advice = how_to_differentiate_in_less(growth_main_path(diagnosis->growth)->frames);
    else if (is_demand && diagnosis->failure)
        advice = how_to_differentiate_in_less(symbols_of(analysis->symbols, diagnosis->failure->event.stack));
    if (advice)
        finding_advise(finding, "%s", advice);
}

static void tell_of_roles(struct analysis *analysis, struct finding *finding,
                          const struct diagnosis *diagnosis)
{
    const struct failure *failure = diagnosis->failure;
    enum cause cause = diagnosis->cause;
    bool is_demand = cause == CAUSE_DEMAND || cause == CAUSE_POOL_LIMIT || diagnosis->hardly_fits;
    bool may_keep_several =
        diagnosis->growth && (diagnosis->growth->has_few_rises || diagnosis->growth->keeps_climbing);

    if (failure && failure->size > failure->held)
        return;
    tell_of_differentiation(analysis, finding, diagnosis, is_demand);
    /* Advice on the size of one model or batch would mislead where several are kept, or it is another
     * process's. */
    if (is_demand || cause == CAUSE_GROWTH || cause == CAUSE_FRAGMENTATION)
        roles_tell(analysis, finding, diagnosis->load, failure,
                   is_demand && !may_keep_several && !diagnosis->neighbour);
}

void diagnosis_tell(struct analysis *analysis, struct finding *finding, const struct diagnosis *diagnosis)
{
    finding_detail(finding, (struct detail){.key = "blame", .text = blames[diagnosis->cause]});
    finding->explains_first = !finding->advice->len;
    switch (diagnosis->cause) {
    case CAUSE_ADDRESS_SPACE:
        tell_of_address_space(analysis, finding, diagnosis->load);
        break;
    case CAUSE_DRIVER:
        tell_of_driver(analysis, finding, diagnosis->load);
        break;
    case CAUSE_DRIVER_POOL:
        tell_of_driver_pool(analysis, finding, diagnosis->load);
        break;
    case CAUSE_HOST_REQUEST:
        finding_advise(finding, "The request was for pinned or managed memory, which comes from the host.");
        break;
    case CAUSE_ONE_REQUEST:
        tell_of_one_request(analysis, finding, diagnosis->failure);
        break;
    case CAUSE_GROWTH:
        tell_of_growth(analysis, finding, diagnosis);
        if (diagnosis->met_pool_limit)
            tell_of_pool_limit(analysis, finding, diagnosis->failure);
        break;
    case CAUSE_JOIN:
        tell_of_join(analysis, finding, diagnosis->growth);
        break;
    case CAUSE_FAILED_PASS:
        finding_advise(
            finding,
            "An earlier attempt is to blame: at least %s of its tensors was still live, although it "
            "had run out of memory. The exception keeps them, so try again after the except "
            "block, and do not store the exception.",
            SIZE_TEXT(diagnosis->bytes));
        break;
    case CAUSE_COLLECTOR:
        finding_advise(finding,
                       "A garbage collector is to blame: dead objects held the memory until the device "
                       "was full. Collect earlier, or free each object when you are done with it.");
        break;
    case CAUSE_FRAGMENTATION:
        tell_of_fragmentation(analysis, finding, diagnosis->failure);
        if (diagnosis->hardly_fits)
            finding_advise(finding, "Even without gaps, this request would have taken the pool to most of "
                                    "what it can have. So the program may simply need more than that.");
        break;
    case CAUSE_POOL_LIMIT:
        tell_of_pool_limit(analysis, finding, diagnosis->failure);
        break;
    case CAUSE_IDLE_POOL:
        tell_of_idle_pool(finding, diagnosis);
        tell_of_late_handle(analysis, finding, diagnosis->failure);
        if (diagnosis->is_pools_own_request &&
            line_keeps_enlarging(analysis, diagnosis->failure->event.stack))
            finding_advise(finding, OUTGROWN_SLABS);
        break;
    case CAUSE_LIBRARY_CACHE:
        finding_advise(
            finding,
            "A cache may be to blame: %s held %s, in use or not. Empty its cache before large requests. %s",
            diagnosis->library->name, SIZE_TEXT(diagnosis->bytes), diagnosis->library->advice);
        break;
    case CAUSE_INJECTION:
        finding->explains_first = false;
        break;
    case CAUSE_UNSEEN:
        tell_of_unseen(finding, &diagnosis->load->card);
        break;
    case CAUSE_DEMAND:
        tell_of_demand(analysis, finding, diagnosis);
        if (diagnosis->unused)
            tell_of_unused_device(analysis, finding, diagnosis);
        else if (diagnosis->failure)
            tell_of_uneven_split(analysis, finding, diagnosis->failure);
        break;
    }
    if (diagnosis->folded)
        finding_advise(finding,
                       "Another process, %s, also used this device, and that part of its trace has been "
                       "folded. Up to %s more than is shown may have been held then, and this diagnosis "
                       "assumes that it was. If not, a process that was not traced may have held it.",
                       PROCESS_TEXT(diagnosis->folded), SIZE_TEXT(diagnosis->left_out_bytes));
    tell_of_roles(analysis, finding, diagnosis);
}
