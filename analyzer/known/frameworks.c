#include "known/frameworks.h"

#include "known/libraries.h"
#include "known/tensors.h"

enum {
    SMALLEST_XLA_BLOCK = 256,
    SMALLEST_CUPY_BLOCK = 512,
};

bool is_called_by_xla(const GArray *frames)
{
    return frames_mention(frames, "^stream_executor::");
}

bool is_called_by_xlas_tuner(const GArray *frames)
{
    return frames_mention(frames,
                          "^stream_executor::RedzoneAllocator::|^xla::Autotuner::|^xla::gpu::GpuProfiler::");
}

/* CuPy's pools buy their slabs from the same functions, so those count only outside a pool. */
bool framework_goes_past_pool(const GArray *frames)
{
    return frames_mention(frames, "GpuCudaMallocAsyncAllocator::|GPUcudaMallocAllocator::") ||
           (frames_mention(frames, "4cupy_4cuda_6memory_") &&
            !frames_mention(frames, "SingleDeviceMemoryPool"));
}

uint64_t smallest_array_block(const GArray *frames, const char *pool)
{
    if (!pool)
        return framework_goes_past_pool(frames) ? SMALLEST_XLA_BLOCK : 0;
    if (strcmp(pool, "CuPy") == 0)
        return SMALLEST_CUPY_BLOCK;
    return strcmp(pool, "JAX") == 0 || strcmp(pool, "TensorFlow") == 0 ? SMALLEST_XLA_BLOCK : 0;
}

bool is_tensorflow_scalar(const GArray *frames, uint64_t bytes)
{
    return bytes <= SMALLEST_XLA_BLOCK && frames_mention(frames, "^tensorflow::ConvertToEagerTensor");
}

/* Each live array holds an event, so if those grow it is the arrays that leak. Each shape of input is
 * compiled to modules and graphs, which a cache holds. */
static bool makes_object_for_xla(const GArray *frames)
{
    return frames_mention(
        frames, "^xla::EventPool::AllocateEvent|^stream_executor::gpu::CudaExecutor::Load|"
                "^stream_executor::gpu::RocmExecutor::Load|^stream_executor::gpu::RocmCommandBuffer::|"
                "^stream_executor::gpu::CudaCommandBuffer::|^stream_executor::TfAllocatorAdapter::");
}

/* PyTorch takes an event for each collective, and for each block that another stream may still use. It reuses
 * them once the work is done, so their number only shows how far the device has lagged behind. */
static bool fills_pytorchs_pool_of_events(const GArray *frames)
{
    return frames_mention(frames, "^cudaEventCreate|^hipEventCreate|CUDAEvent::|HIPEvent::") &&
           frames_mention(frames,
                          "c10d::ProcessGroupNCCL::|CachingAllocator::insert_events|CachingHostAllocator");
}

bool makes_frameworks_own_object(const GArray *frames)
{
    return makes_object_for_xla(frames) || fills_pytorchs_pool_of_events(frames);
}

bool makes_frameworks_own_stream(const GArray *frames)
{
    return frames_mention(frames, "^c10::cuda::|^c10::hip::") || is_called_by_xla(frames) ||
           set_up_in(frames);
}

bool makes_frameworks_own_handle(const GArray *frames)
{
    return set_up_in(frames) && (is_set_up_for_tensors(frames) || is_called_by_xla(frames));
}

bool is_in_tapes_gradient(const GArray *frames)
{
    return frames_mention(frames, "^imperative_grad");
}

const char *how_to_differentiate_in_less(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->path, "/jax/") && mentions(symbol->function, "^linearize"))
            return "jax.grad keeps the intermediate arrays of its function until the backward pass. Use a "
                   "smaller batch or fewer steps, or wrap parts of the function in jax.checkpoint.";
    return NULL;
}

const char *why_xla_asks_for_much(const GArray *frames)
{
    if (!frames_mention(frames, "LoadedExecutable::Execute"))
        return NULL;
    /* JAX compiles single operations too, but the script knows nothing of that. */
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->path, "/jax/_src/numpy/|/jax/_src/lax/"))
            return NULL;
    return "This is a compiled function's result, or all its intermediate arrays together. Check their "
           "shapes, or use a smaller batch. If it differentiates a long loop, recompute parts of that, as "
           "jax.checkpoint does.";
}

bool joins_arrays(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (!symbol->is_user && mentions(symbol->path, "/cupy/|/jax/|/tensorflow/") &&
            mentions(symbol->function, "^concat|^stack|^vstack|^hstack"))
            return true;
    return false;
}

char *why_xla_takes_every_device(const struct device *device)
{
    return g_strdup_printf("TensorFlow and JAX set up every device that they can see, which takes memory "
                           "there. Hide the others with %s_VISIBLE_DEVICES.",
                           g_strcmp0(device->api, "hip") == 0 ? "HIP" : "CUDA");
}
