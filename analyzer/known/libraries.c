#include "known/libraries.h"

static const struct library libraries[] = {
    {"PyTorch's caching allocator", KEEPS_A_CACHE, "CUDACachingAllocator|CachingHostAllocator",
     "/libc10_cuda.so", "Run with PYTORCH_NO_CUDA_MEMORY_CACHING=1 to see each tensor.",
     "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
    {"CuPy's memory pool", KEEPS_A_CACHE, "SingleDeviceMemoryPool|PinnedMemoryPool",
     "/cupy/cuda/memory.|/cupy/cuda/pinned_memory.",
     "Call cupy.cuda.set_allocator(None) and cupy.cuda.set_pinned_memory_allocator(None) first to see each "
     "array.",
     NULL, NULL},
    {"JAX's allocator", KEEPS_A_CACHE, NULL, "/jaxlib/|/jax_plugins/",
     "Run with XLA_PYTHON_CLIENT_ALLOCATOR=platform to see each array.", "XLA_PYTHON_CLIENT_ALLOCATOR",
     "platform"},
    {"TensorFlow's allocator", KEEPS_A_CACHE, "BFCAllocator", "/libtensorflow",
     "Run with TF_GPU_ALLOCATOR=cuda_malloc to see each tensor.", "TF_GPU_ALLOCATOR", "cuda_malloc"},
    {"ArrayFire's memory manager", KEEPS_A_CACHE, "^ArrayFire |DefaultMemoryManager",
     "/libafcuda|/libafopencl", "Run with AF_MEM_DEBUG=1 to see each array.", "AF_MEM_DEBUG", "1"},
    {"PyOpenCL's MemoryPool", KEEPS_A_CACHE, "pyopencl::memory_pool|pyopencl::pooled_", NULL,
     "Pass pyopencl.tools.ImmediateAllocator(queue) in place of the pool to see each array.", NULL, NULL},
    {"RMM's pool", KEEPS_A_CACHE, "pool_memory_resource|arena_memory_resource", NULL,
     "Use rmm::mr::cuda_memory_resource, or rmm.reinitialize(pool_allocator=False), to see each buffer.",
     NULL, NULL},
    {"CUB's caching allocator", KEEPS_A_CACHE, "CachingDeviceAllocator", NULL,
     "Construct it with max_cached_bytes of 0 to see each block.", NULL, NULL},
    {"a vendor library's set-up", KEEPS_ITS_SET_UP,
     "^cublasCreate|^cublasLtCreate|^cudnnCreate|^cusparseCreate|^cusolverDnCreate|^cusolverSpCreate|^"
     "curandCreateGenerator|"
     "^ncclCommInit|^clfftSetup|^clblasSetup",
     "/libcublas|/libcudnn|/libcusparse|/libcusolver|/libcurand|/libnccl",
     "It is made once for a handle, and goes when the handle is destroyed.", NULL, NULL},
    {"OpenCV", MAY_BE_POOLED, NULL, "/libopencv_core|/cv2/",
     "OpenCV may keep released buffers; run with OPENCV_OPENCL_BUFFERPOOL_LIMIT=0 to rule that out.",
     "OPENCV_OPENCL_BUFFERPOOL_LIMIT", "0"},
    {"PyOpenCL", MAY_BE_POOLED, NULL, "/pyopencl/",
     "If it comes from a MemoryPool, pass pyopencl.tools.ImmediateAllocator(queue) in its place to see each "
     "array.",
     NULL, NULL},
};

/* Only frames beneath the user's own count: a library that calls back does not own what the callback
 * allocates. */
const struct library *library_in(const GArray *frames)
{
    guint user = first_user_frame(frames);
    guint count = frames->len && g_array_index(frames, struct symbol, user).is_user ? user + 1 : frames->len;

    for (const struct library *library = libraries; library < libraries + G_N_ELEMENTS(libraries);
         library++) {
        for (guint i = 0; i < frames->len; i++) {
            const struct symbol *symbol = &g_array_index(frames, struct symbol, i);
            /* A pool built from source looks like the user's own code, and is known by its functions. */
            if (mentions(symbol->function, library->functions) &&
                (i < count || library->keeping == KEEPS_A_CACHE))
                return library;
            if (i < count &&
                (mentions(symbol->module, library->files) || mentions(symbol->path, library->files)))
                return library;
        }
    }
    return NULL;
}

bool library_is_switched_off(const struct library *library, const struct process *process)
{
    const char *value = library->variable && process->settings
                            ? g_hash_table_lookup(process->settings, library->variable)
                            : NULL;

    if (!value)
        return false;
    /* A switch that takes 1 takes any other text too. */
    return strcmp(library->value, "1") == 0 ? *value && strcmp(value, "0") != 0
                                            : g_ascii_strcasecmp(value, library->value) == 0;
}

static const struct set_up set_ups[] = {
    {"^cublasLtCreate", "/libcublasLt", "cuBLASLt handle", "cublasLtDestroy"},
    {"^cublasCreate", "/libcublas", "cuBLAS handle", "cublasDestroy"},
    {"^cudnnCreate", "/libcudnn", "cuDNN handle", "cudnnDestroy"},
    {"^cusparseCreate", "/libcusparse", "cuSPARSE handle", "cusparseDestroy"},
    {"^cusolverDnCreate", "/libcusolver", "cuSOLVER handle", "cusolverDnDestroy"},
    {"^cusolverSpCreate", NULL, "cuSOLVER handle", "cusolverSpDestroy"},
    {"^curandCreateGenerator", "/libcurand", "cuRAND generator", "curandDestroyGenerator"},
    {"^ncclCommInit|^ncclCommSplit", "/libnccl", "NCCL communicator", "ncclCommDestroy"},
    {"^cufftPlan|^cufftMakePlan|^cufftXtMakePlan", NULL, "cuFFT plan", "cufftDestroy"},
    {"^clfftBakePlan", NULL, "clFFT plan", "clfftDestroyPlan"},
    {"^clfftSetup", NULL, "clFFT set-up", "clfftTeardown"},
    {"^clblasSetup", NULL, "clBLAS set-up", "clblasTeardown"},
};

/* The outermost call counts, since that is the one that the program made: cuBLAS makes a cuBLASLt handle. */
const struct set_up *set_up_in(const GArray *frames)
{
    const struct set_up *by_file = NULL;

    for (guint i = frames->len; i--;) {
        const struct symbol *symbol = frame_at(frames, i);
        for (const struct set_up *row = set_ups; row < set_ups + G_N_ELEMENTS(set_ups); row++) {
            if (mentions(symbol->function, row->functions))
                return row;
            if (!by_file && i < first_user_frame(frames) && mentions(symbol->module, row->files))
                by_file = row;
        }
    }
    return by_file;
}

/* In order: a program's own trim or a language's collector may well call the pool's collector. */
static const struct {
    enum collector collector;
    const char *functions;
} collectors[] = {
    {JAVA_COLLECTOR, "java.lang.ref.|jdk.internal.ref.|sun.misc.Cleaner|.finalize|com.sun.jna.internal."
                     "Cleaner|DeallocatorThread"},
    {PYTHON_COLLECTOR, "gc_collect|PyGC_Collect|delete_garbage|collect_with_callback|_Py_RunGC|PyObject_GC_"
                       "New|PyObject_GC_Alloc|"
                       "PyObject_GC_Malloc|PyObject_GC_Link|PyType_GenericAlloc"},
    {EXPLICIT_TRIM, "emptyCache|empty_cache|deviceGC|af_device_gc|trim|Trim|shrink|Shrink"},
    {POOL_COLLECTOR,
     "garbage|Garbage|collect_cache|collect_unused|flush_cache|flushCache|free_cached|release_cached|"
     "cleanDeviceMemoryManager|signalMemoryCleanup|"
     "release_available_cached_blocks|free_all_blocks|free_held|try_to_free_memory|FreeAllCached"},
};

/* gc as a word of a name, as in run_gc or runGC, and not in gcd. */
static bool has_word_gc(const char *function)
{
    for (const char *at = function; at && *at; at++) {
        bool lower = strncmp(at, "gc", 2) == 0 && (at == function || !g_ascii_isalpha(at[-1]));
        bool upper = strncmp(at, "GC", 2) == 0 && (at == function || !g_ascii_isupper(at[-1]));
        if ((lower || upper) && !g_ascii_islower(at[2]))
            return true;
    }
    return false;
}

/* As in pool_collect, and not in collect_results. */
static bool ends_in_collect(const char *function)
{
    size_t length = function ? strcspn(function, "(") : 0, word = strlen("collect");

    return length >= word && g_ascii_strncasecmp(function + length - word, "collect", word) == 0;
}

enum collector collector_in(const GArray *frames, guint count)
{
    for (size_t row = 0; row < G_N_ELEMENTS(collectors); row++) {
        for (guint i = 0; i < count; i++) {
            const char *function = g_array_index(frames, struct symbol, i).function;
            if (mentions(function, collectors[row].functions) ||
                (collectors[row].collector == POOL_COLLECTOR &&
                 (has_word_gc(function) || ends_in_collect(function))))
                return collectors[row].collector;
        }
    }
    return NO_COLLECTOR;
}

bool names_garbage_collector(const GArray *frames)
{
    enum collector collector = collector_in(frames, frames->len);
    const struct library *library = library_in(frames);

    if (collector == JAVA_COLLECTOR || collector == PYTHON_COLLECTOR)
        return true;
    if (library && library->keeping == KEEPS_A_CACHE)
        return false;
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (has_word_gc(symbol->function) || mentions(symbol->function, "garbage|Garbage"))
            return true;
    return false;
}
