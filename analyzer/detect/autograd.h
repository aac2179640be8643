/* What a stack and the source of its Python frames say of the autograd graph of its tensors. */
#ifndef ANALYZER_AUTOGRAD_H
#define ANALYZER_AUTOGRAD_H

#include "symbols/symbols.h"

/* Whether one of the frames lies in a block such as `with torch.no_grad()`. */
bool is_in_no_grad_block(struct symbols *symbols, const GArray *frames);

/* Whether it does, or runs under a decorator that probably does the same. */
bool runs_without_graph(struct symbols *symbols, const GArray *frames);

/* Whether what the stack computes is meant for the backward pass of its step. */
bool leads_to_backward(struct symbols *symbols, const GArray *frames);

/* Returns where the backward pass that has this stack leaves the graph of its gradients. */
enum gradient_graph gradient_graph_of(struct symbols *symbols, const GArray *frames);

#endif
