/* A pass through a deep model adds a tensor at each layer, just as a loop that leaks does. So do the first
 * backward pass and an optimizer's first steps. The size of the model bounds all three. */
#ifndef ANALYZER_PASSES_H
#define ANALYZER_PASSES_H

#include "detect/survivors.h"

/* Whether the size of a model can account for all the survivors of `paths`. `all` has every path. */
bool is_bounded_by_model(const GPtrArray *paths, const GPtrArray *all);

/* Whether the survivors of `paths` were made since the last backward pass, for one that was yet to come. */
bool are_of_unfinished_step(struct symbols *symbols, const GPtrArray *paths, const GPtrArray *all);

/* Whether the survivors of `paths` are gradients or an optimizer's state, and enough of the surviving
 * parameters were made meanwhile to account for them all. */
bool belong_to_new_models(const GPtrArray *paths, const GPtrArray *all);

enum weights_pass {
    NO_PASS,
    MAY_COPY_WEIGHTS, /* a leak could have left as much */
    CONVERTS_WEIGHTS, /* the new parameters took the place of the old, as with .half() */
};

/* Returns whether the survivors of `paths` fit a loop over a model's weights that did not run the model. */
enum weights_pass pass_over_weights(const GPtrArray *paths, const GPtrArray *all);

/* Whether the survivors of `paths` came from a loop that only uploaded and converted tensors, and no other
 * operation has run often since. */
bool are_only_converted(const GPtrArray *paths, const GPtrArray *all);

/* Whether the site held more tensors at once than one pass through all the models of its process makes. */
bool held_more_than_one_pass(const struct site *site, const GPtrArray *all);

/* Whether the path makes a module's parameters or buffers. */
bool path_builds_model(const struct path *path);

/* Whether the script trains, and the path holds so few tensors that each may belong to a parameter. Their
 * running averages come one by one if the layers are thawed one by one. */
bool may_be_state_of_parameters(const struct path *path, const GPtrArray *all);

/* Whether the process has made a tensor in a forward pass. */
bool has_run_model(const struct process_state *process, const GPtrArray *all);

/* Whether both stacks lie in a call of a model, and the same lines made those calls. */
bool are_in_one_model_call(const GArray *left, const GArray *right);

#endif
