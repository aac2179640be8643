#include "detect/autograd.h"

#include "known/tensors.h"

static enum line_use use_of(struct symbols *symbols, const struct symbol *symbol)
{
    struct python_flow *flow = symbols_python_flow(symbols, symbol);

    return flow ? python_flow_use(flow, symbol->line) : USE_UNKNOWN;
}

bool is_in_no_grad_block(struct symbols *symbols, const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        enum line_use use = use_of(symbols, symbol);
        if (use == USE_WITHOUT_GRAPH || use == USE_FOR_BACKWARD)
            return use == USE_WITHOUT_GRAPH;
    }
    return false;
}

bool runs_without_graph(struct symbols *symbols, const GArray *frames)
{
    return has_grad_mode_decorator(frames) || is_in_no_grad_block(symbols, frames);
}

bool leads_to_backward(struct symbols *symbols, const GArray *frames)
{
    if (runs_without_graph(symbols, frames))
        return false;
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (use_of(symbols, symbol) == USE_FOR_BACKWARD)
            return true;
    return is_in_training_step(frames);
}

enum gradient_graph gradient_graph_of(struct symbols *symbols, const GArray *frames)
{
    const struct symbol *caller = frames->len ? frame_at(frames, first_user_frame(frames)) : NULL;
    const struct python_flow *flow = caller ? symbols_python_flow(symbols, caller) : NULL;

    return flow ? python_flow_gradient_graph(flow, caller->line) : NO_GRADIENT_GRAPH;
}
