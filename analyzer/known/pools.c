#include "known/pools.h"

#include "known/libraries.h"
#include "known/tensors.h"

static const struct known_pool {
    const char *name;
    const char *limit, *trim;
    const char *cure; /* or NULL */
    /* The cure is in use if one of these variables mentions the value. */
    const char *variables[2], *value;
} pools[] = {
    {PYTORCH_POOL,
     "torch.cuda.set_per_process_memory_fraction() sets that limit.",
     "Call torch.cuda.empty_cache() before another library needs the memory.",
     "Run with PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True, so that the pool can give idle pages back.",
     {"PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF"},
     "expandable_segments:True"},
    {"TensorFlow",
     "TensorFlow takes what was free when it started, less a reserve for the GPU's libraries, or else the "
     "memory_limit of a logical device.",
     "Run with TF_FORCE_GPU_ALLOW_GROWTH=true, or give the device a memory_limit.",
     "Run with TF_GPU_ALLOCATOR=cuda_malloc_async, whose pool can join idle pages.",
     {"TF_GPU_ALLOCATOR"},
     "cuda_malloc"},
    {"JAX",
     "XLA_PYTHON_CLIENT_MEM_FRACTION sets that limit, which is three quarters of the device by default.",
     "Run with XLA_PYTHON_CLIENT_PREALLOCATE=false, or a lower XLA_PYTHON_CLIENT_MEM_FRACTION.",
     "Run with XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async, whose pool can join idle pages.",
     {"XLA_PYTHON_CLIENT_ALLOCATOR"},
     "cuda_async|platform"},
    {"CuPy",
     "CUPY_GPU_MEMORY_LIMIT or the pool's set_limit() sets that limit.",
     "Call cupy.get_default_memory_pool().free_all_blocks() before another library needs the memory.",
     NULL,
     {NULL},
     NULL},
    {"Vulkan",
     "The heap size limit of its allocator sets that limit.",
     "Free the blocks that are empty, or make the allocator's blocks smaller.",
     "Bind what lives long and what is temporary to different blocks, as with one VmaPool for each, or move "
     "the survivors together, as vmaBeginDefragmentation does.",
     {NULL},
     NULL},
};

/* The other frameworks' cures are allocators that only their builds for CUDA have. */
static const struct known_pool pytorch_on_rocm = {
    .cure = "Run with PYTORCH_HIP_ALLOC_CONF=expandable_segments:True, so that the pool can give idle pages "
            "back.",
    .variables = {"PYTORCH_HIP_ALLOC_CONF", "PYTORCH_ALLOC_CONF"},
    .value = "expandable_segments:True"};

static const struct known_pool *pool_named(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(pools); i++)
        if (g_strcmp0(pools[i].name, name) == 0)
            return &pools[i];
    return NULL;
}

const char *setting_against_gaps(const char *pool, const struct process *process, const struct device *device)
{
    const struct known_pool *known = pool_named(pool);

    if (g_strcmp0(device->api, "hip") == 0)
        known = g_strcmp0(pool, PYTORCH_POOL) == 0 ? &pytorch_on_rocm : NULL;
    bool has_cure = known && known->cure;

    for (size_t i = 0; has_cure && i < G_N_ELEMENTS(known->variables); i++)
        has_cure = !mentions(process_setting(process, known->variables[i]), known->value);
    return has_cure ? known->cure : NULL;
}

const char *cure_for_fragmentation(const char *pool, const struct process *process,
                                   const struct device *device)
{
    return setting_against_gaps(pool, process, device)
               ?: "Make the blocks that live long before the large temporaries, or free them sooner.";
}

const char *how_to_trim(const char *pool, bool is_own_request)
{
    const struct known_pool *known = pool_named(pool);

    if (!known)
        return "Trim it before giving up.";
    return is_own_request ? "A pool gives its idle slabs back by itself, and then tries again." : known->trim;
}

bool is_call_to_trim(const GArray *frames)
{
    /* A framework may make the call itself, as PyTorch does before it captures a graph. */
    for (guint i = 1; i < frames->len; i++)
        if (frame_at(frames, i)->is_user &&
            mentions(frame_at(frames, i - 1)->function, "^empty_cache|::emptyCache"))
            return true;
    return false;
}

const char *limit_of_pool(const char *pool)
{
    const struct known_pool *known = pool_named(pool);

    return known ? known->limit : NULL;
}

bool pool_serves_tapes(const char *pool)
{
    return g_strcmp0(pool, "TensorFlow") == 0;
}

bool pool_defers_errors(const char *pool)
{
    return strcmp(pool, "JAX") == 0;
}

bool pool_keeps_streams_apart(const char *pool)
{
    return strcmp(pool, "CuPy") == 0 || strcmp(pool, PYTORCH_POOL) == 0;
}

const char *hidden_keeper_in(const char *pool, const GArray *frames)
{
    /* The first row that fits counts. One without functions fits every stack. */
    static const struct {
        const char *pool, *functions, *sentence;
    } keepers[] = {
        {NULL, "^THPStorage_shareCuda",
         "PyTorch makes one for each tensor that is sent to another process, and keeps it as long as either "
         "process has that tensor. So look at the tensors that you send."},
        {"CuPy", "5cufft_6Plan1d___init__|5cufft_6PlanNd___init__",
         "These are the work areas of FFT plans, and CuPy keeps the plans of the latest sizes. Use fewer "
         "sizes, or call cupy.fft.config.get_plan_cache().set_size(1)."},
        {"CuPy", NULL, "A slice keeps its whole array, unless you .copy() it or .get() it."},
        {"JAX", NULL,
         "If your code keeps none, the cache of jax.jit may. It keeps each static argument, such as self, "
         "until jax.clear_caches()."},
        {"TensorFlow", "^load_partial",
         "A loaded SavedModel refers to itself, so only Python's collector frees it, and that runs seldom. "
         "If your code keeps none, call gc.collect() after you drop each."},
        {"TensorFlow", NULL,
         "If your code keeps none, a GradientTape that records for more than one step may. So may a "
         "tf.function: it is traced again for each new Python argument, and each trace keeps what it used."},
    };

    for (size_t row = 0; row < G_N_ELEMENTS(keepers); row++)
        if (g_strcmp0(keepers[row].pool, pool) == 0 &&
            (!keepers[row].functions || frames_mention(frames, keepers[row].functions)))
            return keepers[row].sentence;
    return NULL;
}

const struct silent_pool *silent_pool_in(const GArray *frames)
{
    static const struct silent_pool silent_pools[] = {
        {"a PyOpenCL MemoryPool", "/pyopencl/array.py",
         "Pass pyopencl.tools.ImmediateAllocator(queue) in place of the pool",
         "give the arrays a pyopencl.tools.MemoryPool as their allocator"},
        {"tinygrad's cache of buffers", "/tinygrad/", "Run with LRU=0", NULL},
    };

    for (guint i = 0, user = first_user_frame(frames); i < user; i++)
        for (size_t row = 0; row < G_N_ELEMENTS(silent_pools); row++)
            if (mentions(frame_at(frames, i)->path, silent_pools[row].files))
                return &silent_pools[row];
    return NULL;
}
