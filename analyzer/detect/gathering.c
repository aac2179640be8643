#include "detect/gathering.h"

#include "known/pytorch.h"

enum {
    /* PyTorch rounds each size up to a multiple of this, and a large one by up to an eighth more. */
    SMALLEST_TENSOR = 512,
    ROUNDING_PART = 8,
    FEWEST_TOKENS = 6,
};

static bool joins_them_all(const struct site *site, struct span span)
{
    uint64_t slack = span.count * SMALLEST_TENSOR + span.bytes / ROUNDING_PART;

    return site->steps.last_ordinal > span.last && site->steps.last_size + slack >= span.bytes &&
           site->steps.last_size <= span.bytes + span.bytes / ROUNDING_PART;
}

/* A cache of keys and values is joined anew for each token. Only the next request makes it short again. */
static bool lengthens_throughout(const struct site *site, struct span span)
{
    const struct site_steps *steps = &site->steps;

    return steps->enlargements >= FEWEST_TOKENS && !steps->halvings &&
           steps->last_ordinal > span.last - (span.last - span.first) / ROUNDING_PART;
}

enum gathering gathering_of(const struct growth *growth, const GPtrArray *all)
{
    const struct process_state *process = growth_main_path(growth)->process;
    struct span span = span_of(growth->paths);

    FOR_EACH (struct path, path, all) {
        if (path->process != process || !path->makes_tensors || !torch_joins_tensors(path->frames))
            continue;
        FOR_EACH (struct site, site, path->sites) {
            if (!span_has_marks(process, span) && lengthens_throughout(site, span))
                return PART_OF_SEQUENCE;
            if (joins_them_all(site, span) && site->steps.last_ordinal > process->steps.last_mark)
                return JOINED_AFTERWARDS;
        }
    }
    return NOT_GATHERED;
}
