/* What a stack says about a tensor of PyTorch's. */
#ifndef ANALYZER_PYTORCH_H
#define ANALYZER_PYTORCH_H

#include "known/frames.h"

#define PYTORCH_POOL "PyTorch"

/* What PyTorch was doing. */
enum torch_work {
    TORCH_OTHER_WORK,
    TORCH_MAKES_WORKSPACE, /* for cuBLAS, once for each thread and stream */
    TORCH_BUILDS_MODEL,
    TORCH_RUNS_FORWARD,
    TORCH_RUNS_BACKWARD,
    TORCH_MAKES_BUCKETS, /* in which ranks exchange their gradients */
    TORCH_RUNS_OPTIMIZER,
    TORCH_RESTORES_OPTIMIZER,
    TORCH_LOADS_FILE,
    TORCH_COPIES, /* for copy.deepcopy() */
};

/* Whether a block is a tensor, given its stack and the name of its pool, which is NULL for a driver. With the
 * cache off or on cudaMallocAsync, each tensor is a block of the driver's. */
bool is_tensor(const GArray *frames, const char *pool);

/* Whether the stack takes a tensor straight from the driver. */
bool torch_goes_past_cache(const GArray *frames);

/* Returns the innermost work that the stack shows. */
enum torch_work torch_work_in(const GArray *frames);

/* Returns the operation that was running, such as "aten::linear" or "AddmmBackward0", or NULL. */
char *torch_operation(const GArray *frames);

/* Returns the index of the frame of the outermost call of a module, or frames->len if there is none. */
guint torch_model_call(const GArray *frames);

/* Whether the operation is one that takes a layer's weights, such as a linear one or a convolution. */
bool torch_uses_parameter(const GArray *frames);

/* Whether the operation is torch.cat or torch.stack. */
bool torch_joins_tensors(const GArray *frames);

/* Whether this is a stack of a thread that runs backward passes while their callers wait. */
bool is_on_autograd_thread(const GArray *frames);

/* Whether this is the stack of a free that dropped an autograd graph, with no backward pass through it. */
bool torch_drops_graph(const GArray *frames);

/* Whether the frame only passes a call on to a module or a decorated function, and tells a reader nothing. */
bool is_torch_plumbing(const struct symbol *symbol);

#endif
