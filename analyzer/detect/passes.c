#include "detect/passes.h"

#include "known/pytorch.h"

enum {
    /* An operation that uses a parameter makes its result, and at times a workspace or a copy. */
    RESULTS_A_PARAMETER = 2,
    FEWEST_ROUNDS = 6,
};

/* Whether two stacks lie in the same call of a model, given where that call is in each. */
static bool have_same_callers(const GArray *left, guint left_at, const GArray *right, guint right_at)
{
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

/* The creations from the first survivor to the last. */
struct span {
    uint64_t first, last;
};

static struct span span_of(const GPtrArray *paths)
{
    struct span span = {UINT64_MAX, 0};

    FOR_EACH (struct path, path, paths) {
        FOR_EACH_VALUE (const struct survivor, survivor, path->survivors) {
            span.first = MIN(span.first, survivor->born.ordinal);
            span.last = MAX(span.last, survivor->born.ordinal);
        }
    }
    return span;
}

static bool went_round_during(const struct path *path, struct span span)
{
    FOR_EACH (struct site, site, path->sites)
        if (site->allocations >= FEWEST_ROUNDS && site->steps.last_ordinal > span.first &&
            site->steps.last_ordinal < span.last)
            return true;
    return false;
}

/* One pass uses each parameter once. A loop uses them again and again, and mostly makes its inputs or marks
 * its steps between two calls. */
bool is_one_forward_pass(const GPtrArray *paths, const GPtrArray *all)
{
    const struct path *first = paths->pdata[0];
    const struct process_steps *steps = &first->process->steps;
    guint call = first->makes_tensors ? torch_model_call(first->frames) : first->frames->len;
    uint64_t parameters = 0, uses = 0;

    if (call == first->frames->len)
        return false;
    struct span span = span_of(paths);
    if (steps->marked && steps->first_mark < span.last && steps->last_mark >= span.first)
        return false;
    FOR_EACH (struct path, path, all) {
        if (path->process != first->process || !path->makes_tensors)
            continue;
        if (have_same_callers(first->frames, call, path->frames, torch_model_call(path->frames))) {
            uses += torch_uses_parameter(path->frames) ? path->allocations : 0;
        } else if (went_round_during(path, span)) {
            return false;
        } else if (torch_work_in(path->frames) == TORCH_BUILDS_MODEL) {
            FOR_EACH (struct site, site, path->sites)
                parameters += site->steps.most_live;
        }
    }
    return uses && uses <= RESULTS_A_PARAMETER * parameters;
}
