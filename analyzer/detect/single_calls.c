#include "detect/single_calls.h"

#include "known/phases.h"
#include "known/words.h"

static enum repetition repetition_of(struct symbols *symbols, const struct symbol *symbol)
{
    const struct python_flow *flow = symbols_python_flow(symbols, symbol);

    return flow ? python_flow_repetition(flow, symbol->line) : MAY_REPEAT;
}

/* A line that iterates may call an iterator or a callback for each item, but builds its arguments once. */
static bool calls_once(struct symbols *symbols, const struct symbol *caller, const struct symbol *callee)
{
    enum repetition repetition = repetition_of(symbols, caller);

    if (repetition != MAY_CALL_AGAIN)
        return repetition == RUNS_ONCE;
    return name_is_of_initializer(callee->function) ||
           python_flow_calls_by_name(symbols_python_flow(symbols, caller), caller->line, callee->function);
}

/* Whether no Python frame outside frames[index] repeats its line. */
static bool was_called_once(struct symbols *symbols, const GArray *frames, guint index)
{
    const struct symbol *callee = frame_at(frames, index);

    while (++index < frames->len) {
        const struct symbol *caller = frame_at(frames, index);
        if (caller->language != LANGUAGE_PYTHON)
            continue;
        if (!calls_once(symbols, caller, callee))
            return false;
        callee = caller;
    }
    return true;
}

bool is_in_only_call_of_constructor(struct symbols *symbols, const GArray *frames)
{
    for (guint i = frames->len; i--;) {
        const struct symbol *symbol = frame_at(frames, i);
        if (symbol->language == LANGUAGE_PYTHON && symbol->is_user &&
            name_is_of_initializer(symbol->function))
            return was_called_once(symbols, frames, i);
    }
    return false;
}

bool is_in_only_run_of_comprehension(struct symbols *symbols, const GArray *frames)
{
    /* Before Python 3.12 a comprehension has a frame of its own. */
    guint owner = first_user_frame(frames) + is_in_comprehension(frames);

    return owner < frames->len &&
           repetition_of(symbols, frame_at(frames, owner)) == REPEATS_IN_COMPREHENSION &&
           was_called_once(symbols, frames, owner);
}
