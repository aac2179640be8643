/* Where the result of a Python statement goes, as far as the names in its function show. A job that runs out
 * of memory in the middle of a training step has not reached backward(), and only its source says that it
 * would have. */
#ifndef ANALYZER_PYTHON_FLOW_H
#define ANALYZER_PYTHON_FLOW_H

#include <glib.h>
#include <stdbool.h>

#include "known/python_joins.h"

struct python_flow;

/* Reads a source whose `lines` end with NULL. */
struct python_flow *python_flow_new(char *const *lines);
void python_flow_free(struct python_flow *flow);

enum line_use {
    USE_UNKNOWN,
    /* It is sure to be differentiated once the loops around its line are over, or in their same round. It is
     * not if another loop begins first and differentiates it, as with weights or a data set. */
    USE_FOR_BACKWARD,
    USE_WITHOUT_GRAPH, /* its line lies in a block that turns autograd off */
};

/* Returns the use of what `line` computes. */
enum line_use python_flow_use(struct python_flow *flow, guint line);

/* Where a backward pass with create_graph=True leaves the graph of its gradients. */
enum gradient_graph {
    NO_GRADIENT_GRAPH,
    GRAPH_IN_RESULT,      /* of autograd.grad(), so the pass ends no step */
    GRAPH_IN_GRAD_FIELDS, /* of the inputs, after backward() */
};

/* Returns what `line` does with the graph of its gradients. */
enum gradient_graph python_flow_gradient_graph(const struct python_flow *flow, guint line);

enum repetition {
    RUNS_ONCE,
    MAY_CALL_AGAIN,           /* it runs once, but may call an iterator or a callback for each item */
    REPEATS_IN_COMPREHENSION, /* of its own, which lies in no loop */
    MAY_REPEAT,
};

/* Returns how often `line` runs in one call of its function. */
enum repetition python_flow_repetition(const struct python_flow *flow, guint line);

/* Whether `line` has a call of `function`, whose name may begin with its class. */
bool python_flow_calls_by_name(const struct python_flow *flow, guint line, const char *function);

/* Returns where the very object that `line` computes goes. */
enum destination python_flow_destination(const struct python_flow *flow, guint line);

/* Returns whether a later statement stores the results of both lines in one container. */
bool python_flow_stores_together(const struct python_flow *flow, guint line, guint other_line);

#endif
