#include "known/tensors.h"

/* Patterns are as mentions() takes them. A row without functions fits every frame in its files. */
static const struct sign {
    enum tensor_work work;
    const char *functions, *files;
} signs[] = {
    {WORK_MAKES_WORKSPACE,
     "^at::cuda::getCurrentCUDABlasHandle|^at::cuda::getCUDABlasLtWorkspace|"
     "^at::cuda::setWorkspaceForHandle|^at::cuda::getNewWorkspace",
     NULL},
    {WORK_MAKES_BUCKETS, "^c10d::Reducer::initialize_buckets", NULL},
    {WORK_RUNS_BACKWARD, "^torch::autograd::Engine::", NULL},
    {WORK_RUNS_BACKWARD, "^backward|^grad|^_engine_run_backward|^_make_grads", "torch/autograd/"},
    {WORK_BUILDS_MODEL, "^_apply|^__init__|^__deepcopy__|^__new__|^materialize",
     "torch/nn/modules/|torch/nn/parameter.py"},
    {WORK_BUILDS_MODEL, "^__init__", "transformers/pytorch_utils.py|transformers/models/"},
    {WORK_BUILDS_MODEL, "^from_pretrained|^set_module_tensor_to_device", NULL},
    {WORK_BUILDS_MODEL, NULL, "transformers/core_model_loading.py"},
    {WORK_BUILDS_MODEL, "^_init_|^shard|^flatten_tensors", "torch/distributed/fsdp/"},
    {WORK_RUNS_FORWARD, "^_call_impl", "torch/nn/modules/module.py"},
    {WORK_RUNS_FORWARD, NULL, "torch/nn/functional.py"},
    /* An optimizer may be given the whole step to run. */
    {WORK_RUNS_FORWARD, "closure|^training_step", NULL},
    {WORK_OTHER, "^zero_grad", NULL},
    {WORK_RESTORES_OPTIMIZER, "load_state_dict|^__setstate__|^_cast|^_process_value", "torch/optim/"},
    {WORK_RUNS_OPTIMIZER, NULL, "torch/optim/"},
    {WORK_RUNS_OPTIMIZER, "^torch::optim::", NULL},
    {WORK_COPIES, "^__deepcopy__", "torch/_tensor.py"},
    {WORK_LOADS_FILE, "^load", "torch/serialization.py|safetensors/"},
};

static const struct sign module_call = {.functions = "_call_impl|^inner",
                                        .files = "torch/nn/modules/module.py"};

bool torch_goes_past_cache(const GArray *frames)
{
    return frames_mention(
        frames,
        "CUDACachingAllocator::CudaMallocAsync::|HIPCachingAllocator::HipMallocAsync::|::uncached_allocate");
}

bool is_tensor(const GArray *frames, const char *pool)
{
    if (pool)
        return strcmp(pool, PYTORCH_POOL) == 0;
    /* The allocator's outer layer calls the driver itself only when its cache is off. */
    return torch_goes_past_cache(frames) ||
           (frames_mention(frames, "NativeCachingAllocator::allocate") &&
            !frames_mention(frames, "DeviceCachingAllocator|NativeCachingAllocator::malloc"));
}

static bool shows(const struct symbol *symbol, const struct sign *sign)
{
    return (!sign->functions || mentions(symbol->function, sign->functions)) &&
           (!sign->files || mentions(symbol->path, sign->files));
}

static bool any_shows(const GArray *frames, const struct sign *sign)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (shows(symbol, sign))
            return true;
    return false;
}

enum tensor_work tensor_work_in(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        for (const struct sign *sign = signs; sign < signs + G_N_ELEMENTS(signs); sign++)
            if (shows(symbol, sign))
                return sign->work;
    return WORK_OTHER;
}

/* Returns the name that lies between `prefix` and `suffix` at the start of the function's, or NULL. */
static char *name_between(const char *function, const char *prefix, const char *suffix)
{
    if (!function || !g_str_has_prefix(function, prefix))
        return NULL;
    const char *name = function + strlen(prefix);
    size_t length = strcspn(name, ":(<");
    return length && g_str_has_prefix(name + length, suffix) ? g_strndup(name, length) : NULL;
}

char *tensor_operation(const GArray *frames)
{
    g_autofree char *outermost = NULL;

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        if (symbol->language != LANGUAGE_NATIVE || symbol->is_user)
            break;
        char *node = name_between(symbol->function, "torch::autograd::generated::", "::apply(")
                         ?: name_between(symbol->function, "torch::autograd::", "::apply(");
        if (node)
            return node;
        char *operation = name_between(symbol->function, "at::_ops::", "::call(");
        if (operation) {
            g_free(outermost);
            outermost = operation;
        }
    }
    if (!outermost)
        return NULL;
    /* The name of one overload follows that of its operation, as in add_Tensor. */
    static const char *const overloads[] = {"_Tensor", "_Scalar", "_memory_format", "_dtype",
                                            "_dim",    "_int",    "_device",        NULL};
    for (const char *const *overload = overloads; *overload; overload++) {
        char *start = strstr(outermost + 1, *overload);
        if (start && !g_ascii_islower(start[strlen(*overload)]))
            *start = '\0';
    }
    return g_strconcat("aten::", outermost, NULL);
}

guint model_call_in(const GArray *frames)
{
    static const struct sign call = {.functions = "_call_impl", .files = "torch/nn/modules/module.py"};

    for (guint i = frames->len; i--;)
        if (shows(frame_at(frames, i), &call))
            return i;
    return frames->len;
}

bool uses_parameter(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return mentions(operation,
                    "::linear|::addmm|::conv|::embedding|::layer_norm|::batch_norm|::group_norm") &&
           tensor_work_in(frames) == WORK_RUNS_FORWARD;
}

bool is_activation_function(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return mentions(operation, "relu|::gelu|::silu|::tanh|::sigmoid|::softmax") &&
           tensor_work_in(frames) == WORK_RUNS_FORWARD;
}

bool makes_optimizer_state(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return mentions(operation, "::zeros_like|::clone") && tensor_work_in(frames) == WORK_RUNS_OPTIMIZER;
}

bool reparametrizes_weight(const GArray *frames)
{
    static const struct sign reparametrization = {
        .files = "torch/nn/utils/prune.py|torch/nn/utils/parametri|torch/nn/utils/weight_norm.py|"
                 "torch/nn/utils/spectral_norm.py"};

    return any_shows(frames, &reparametrization) && model_call_in(frames) == frames->len;
}

bool joins_tensors(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return mentions(operation, "::cat|::concat|::stack|::vstack|::hstack");
}

const char *how_to_attend_in_less(const GArray *frames)
{
    if (!frames_mention(frames, "^eager_attention_forward"))
        return NULL;
    return "This attention makes a score for every pair of tokens. Load the model with "
           "attn_implementation=\"sdpa\", which does not, or shorten the sequence.";
}

const char *why_result_is_huge(const GArray *frames)
{
    static const char *const elementwise[] = {"aten::add", "aten::sub",   "aten::mul", "aten::div",
                                              "aten::eq",  "aten::where", NULL};
    g_autofree char *operation = tensor_operation(frames);

    if (operation && g_strv_contains(elementwise, operation))
        return "Its inputs were broadcast, or converted to a wider type. Check that their shapes and types "
               "are as you meant, or work through them in chunks.";
    if (mentions(operation, "::matmul|::bmm|::baddbmm|::einsum"))
        return "If these are the scores of attention, scaled_dot_product_attention() avoids making them all "
               "at once.";
    return NULL;
}

bool converts_tensor(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return operation &&
           (strcmp(operation, "aten::to") == 0 || mentions(operation, "::to_|::_to_copy|::type_as"));
}

bool makes_input(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return converts_tensor(frames) || mentions(operation, "::empty|::zeros|::ones|::full|::rand|::arange");
}

bool makes_indices(const GArray *frames)
{
    g_autofree char *operation = tensor_operation(frames);

    return mentions(operation,
                    "::argmax|::argmin|::argsort|::multinomial|::nonzero|::bucketize|::searchsorted");
}

bool may_be_number(const GArray *frames, uint64_t size)
{
    enum {
        SMALLEST_BLOCK = 512
    };
    g_autofree char *operation = tensor_operation(frames);

    /* The mean that some losses return keeps the block of their unreduced values. */
    return size <= SMALLEST_BLOCK || mentions(operation, "_loss|cross_entropy");
}

bool is_on_autograd_thread(const GArray *frames)
{
    return frames_mention(frames, "^torch::autograd::Engine::thread_init");
}

bool drops_graph(const GArray *frames)
{
    return frames_mention(frames, "^torch::autograd::deleteNode|AutogradMeta::~AutogradMeta") &&
           frames_mention(frames, "^torch::autograd::deleteNode|SavedVariable|Backward|PyNode") &&
           !frames_mention(frames, "^torch::autograd::Engine::");
}

bool has_grad_mode_decorator(const GArray *frames)
{
    static const struct sign decorator = {.functions = "decorate_context|generator_context",
                                          .files = "torch/utils/_contextlib.py"};

    return any_shows(frames, &decorator);
}

bool is_in_training_step(const GArray *frames)
{
    return any_shows(frames,
                     &(struct sign){.functions = "^training_step", .files = "lightning/|/transformers/"});
}

static bool is_named_forward(const char *function)
{
    return function && (strcmp(function, "forward") == 0 || g_str_has_suffix(function, ".forward"));
}

/* A module calls nothing of the user's but its hooks and its forward(), which may have decorators. */
bool is_in_hook(const GArray *frames)
{
    const struct symbol *called = NULL;

    FOR_EACH_VALUE (const struct symbol, symbol, frames) {
        if (shows(symbol, &module_call))
            return called && called->is_user;
        if (is_named_forward(symbol->function))
            return false;
        if (symbol->language != LANGUAGE_NATIVE)
            called = symbol;
    }
    return false;
}

const char *how_to_empty_metric(const GArray *frames)
{
    /* A metric does not keep the result that it computes, nor the copy of that which it returns. */
    if (!any_shows(frames, &(struct sign){.files = "/torchmetrics/metric.py"}) ||
        frames_mention(frames, "^compute|^apply_to_collection"))
        return NULL;
    return "A metric of torchmetrics may keep every batch until you call its reset(), so call that after "
           "each epoch.";
}

bool is_in_checkpoint(const GArray *frames)
{
    return any_shows(frames, &(struct sign){.files = "torch/utils/checkpoint.py"});
}

bool is_set_up_for_tensors(const GArray *frames)
{
    return frames_mention(frames, "^at::cuda::|^at::hip::|^at::native::");
}

const struct tensor_words tensor_words = {
    .no_grad = "torch.no_grad()",
    .checkpoint = "torch.utils.checkpoint",
    .autocast = "torch.autocast",
    .load_to_host = "map_location=\"cpu\"",
    .gradient = "torch.autograd.grad()",
};

static bool is_on_rocm(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->module, "/libtorch_hip|/libc10_hip"))
            return true;
    return false;
}

const char *workspace_library(const GArray *frames)
{
    return is_on_rocm(frames) ? "hipBLAS" : "cuBLAS";
}

const char *why_workspace_stays(const GArray *frames)
{
    return is_on_rocm(frames) ? "PyTorch keeps this workspace for hipBLAS, one for each thread and stream."
                              : "PyTorch keeps this workspace for cuBLAS, one for each thread and stream.";
}

bool is_torch_plumbing(const struct symbol *symbol)
{
    static const struct sign plumbing[] = {
        {.functions = "^forward", .files = "torch/nn/modules/container.py"},
        {.functions = "^decorate_", .files = "torch/utils/_contextlib.py|torch/amp/autocast_mode.py"},
        {.functions = "^wrapper|^_use_grad", .files = "torch/optim/"},
    };

    if (symbol->is_user)
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(plumbing); i++)
        if (shows(symbol, &plumbing[i]))
            return true;
    return shows(symbol, &module_call);
}
