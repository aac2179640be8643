/* What a stack says about a tensor. The detectors ask here, and pytorch.c has the answers. */
#ifndef ANALYZER_TENSORS_H
#define ANALYZER_TENSORS_H

#include "known/frames.h"

#define PYTORCH_POOL "PyTorch"

/* What PyTorch was doing. */
enum tensor_work {
    WORK_OTHER,
    WORK_MAKES_WORKSPACE, /* for cuBLAS, once for each thread and stream */
    WORK_BUILDS_MODEL,
    WORK_RUNS_FORWARD,
    WORK_RUNS_BACKWARD,
    WORK_MAKES_BUCKETS, /* in which ranks exchange their gradients */
    WORK_RUNS_OPTIMIZER,
    WORK_RESTORES_OPTIMIZER,
    WORK_LOADS_FILE,
    WORK_COPIES, /* for copy.deepcopy() */
};

/* Whether a block is a tensor, given its stack and the name of its pool, which is NULL for a driver. With the
 * cache off or on cudaMallocAsync, each tensor is a block of the driver's. */
bool is_tensor(const GArray *frames, const char *pool);

/* Whether the stack takes a tensor straight from the driver. */
bool torch_goes_past_cache(const GArray *frames);

/* Returns the innermost work that the stack shows. */
enum tensor_work tensor_work_in(const GArray *frames);

/* Returns the operation that was running, such as "aten::linear" or "AddmmBackward0", or NULL. */
char *tensor_operation(const GArray *frames);

/* Returns the index of the frame of the outermost call of a module, or frames->len if there is none. */
guint model_call_in(const GArray *frames);

/* Whether the operation is one that takes a layer's weights, such as a linear one or a convolution. */
bool uses_parameter(const GArray *frames);

/* Whether the operation is a layer's function such as ReLU. */
bool is_activation_function(const GArray *frames);

/* Whether an optimizer is making its state, and not a temporary. */
bool makes_optimizer_state(const GArray *frames);

/* Whether PyTorch is giving a weight a mask or another form, as for pruning. */
bool reparametrizes_weight(const GArray *frames);

/* Whether the operation moves a tensor to a device, or changes its type. */
bool converts_tensor(const GArray *frames);

/* Whether the operation uploads a tensor, or makes one from nothing. Such a tensor has no graph. */
bool makes_input(const GArray *frames);

/* Whether the operation's result is indices, which can have no graph. */
bool makes_indices(const GArray *frames);

/* Whether the operation is torch.cat or torch.stack. */
bool joins_tensors(const GArray *frames);

/* Returns a sentence on a lighter attention where the stack runs transformers' plain one, and else NULL. */
const char *how_to_attend_in_less(const GArray *frames);

/* Returns a sentence on the usual reason why this operation asks for more than all that is held, or NULL. */
const char *why_result_is_huge(const GArray *frames);

/* Whether a tensor in a block of this size may be a single number, which is all that .item() takes. */
bool may_be_number(const GArray *frames, uint64_t size);

/* Whether this is a stack of a thread that runs backward passes while their callers wait. */
bool is_on_autograd_thread(const GArray *frames);

/* Whether this is the stack of a free that dropped an autograd graph, with no backward pass through it. */
bool drops_graph(const GArray *frames);

/* Whether the stack runs under a decorator that sets the mode of autograd. That is nearly always
 * torch.no_grad() or torch.inference_mode(), but torch.enable_grad() has the same frame. */
bool has_grad_mode_decorator(const GArray *frames);

/* Whether a trainer, such as Lightning's or that of transformers, called the stack's code for a loss. */
bool is_in_training_step(const GArray *frames);

/* Whether a module called a function of the user's as a hook. */
bool is_in_hook(const GArray *frames);

/* Returns a sentence on how to empty the metric whose state the stack makes, or NULL if it makes none. */
const char *how_to_empty_metric(const GArray *frames);

/* Whether the stack runs inside a checkpoint, whose activations are made again for the backward pass. */
bool is_in_checkpoint(const GArray *frames);

/* Whether the framework itself made the call, to set a vendor library up. */
bool is_set_up_for_tensors(const GArray *frames);

/* What the framework's users call these things. */
extern const struct tensor_words {
    const char *no_grad, *checkpoint, *autocast, *load_to_host, *gradient;
} tensor_words;

/* Returns the name of the library for which the stack makes a workspace. */
const char *workspace_library(const GArray *frames);

/* Returns a sentence on why that workspace is not freed. */
const char *why_workspace_stays(const GArray *frames);

/* Whether the frame only passes a call on to a module or a decorated function, and tells a reader nothing. */
bool is_torch_plumbing(const struct symbol *symbol);

#endif
