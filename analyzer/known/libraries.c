#include "known/libraries.h"

#include "known/frameworks.h"
#include "known/vulkan_libraries.h"

static const struct library libraries[] = {
    {"PyTorch's cache of pinned memory", KEEPS_A_CACHE, "CachingHostAllocator", NULL,
     "Its blocks hold pinned tensors, and the values that calls such as item() bring to the host.", NULL,
     NULL},
    /* Newer builds for ROCm keep CUDA's names for their functions, so this comes first. */
    {"PyTorch's caching allocator", KEEPS_A_CACHE, "HIPCachingAllocator", "/libc10_hip.so",
     "Run with PYTORCH_NO_HIP_MEMORY_CACHING=1 to see each tensor.", "PYTORCH_NO_HIP_MEMORY_CACHING", "1"},
    {"PyTorch's caching allocator", KEEPS_A_CACHE, "CUDACachingAllocator", "/libc10_cuda.so",
     "Run with PYTORCH_NO_CUDA_MEMORY_CACHING=1 to see each tensor.", "PYTORCH_NO_CUDA_MEMORY_CACHING", "1"},
    {"CuPy's pool of pinned memory", KEEPS_A_CACHE, "PinnedMemoryPool", "/cupy/cuda/pinned_memory.",
     "Call cupy.cuda.set_pinned_memory_allocator(None) first to see each block.", NULL, NULL},
    {"CuPy's memory pool", KEEPS_A_CACHE, "SingleDeviceMemoryPool", "/cupy/cuda/memory.",
     "Call cupy.cuda.set_allocator(None) first to see each array.", NULL, NULL},
    /* JAX and TensorFlow are known by their files, so what they only call comes before them. */
    {"a vendor library's set-up", KEEPS_ITS_SET_UP,
     "^cublasCreate|^cublasLtCreate|^cudnnCreate|^cusparseCreate|^cusolverDnCreate|^cusolverSpCreate|^"
     "curandCreateGenerator|"
     "^ncclCommInit|^pncclCommInit|^clfftSetup|^clblasSetup|"
     "^hipblasCreate|^hipblasLtCreate|^rocblas_create_handle|^miopenCreate|^hipsparseCreate|"
     "^rocsparse_create_handle|^hipsolverCreate|^hipsolverDnCreate|^hiprandCreateGenerator|^rocrand_create_"
     "generator",
     "/libcublas|/libcudnn|/libcusparse|/libcusolver|/libcurand|/libnccl|"
     "/libhipblas|/librocblas|/libMIOpen|/libhipsparse|/librocsparse|/libhipsolver|/librocsolver|/libhiprand|"
     "/librocrand|/librccl",
     "It is made once for a handle, and goes when the handle is destroyed.", NULL, NULL},
    {"XLA's pool of pinned memory", KEEPS_A_CACHE, "CudaHostAllocator::Allocate", NULL,
     "TensorFlow and JAX pass their copies to and from the host through it.", NULL, NULL},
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
    {"an OpenGL driver", KEEPS_ITS_SET_UP, NULL, OPENGL_DRIVERS,
     "It draws through Vulkan, and frees its memory with its last context.", NULL, NULL},
    {"OpenCV", MAY_BE_POOLED, NULL, "/libopencv_core|/cv2/",
     "OpenCV may keep released buffers; run with OPENCV_OPENCL_BUFFERPOOL_LIMIT=0 to rule that out.",
     "OPENCV_OPENCL_BUFFERPOOL_LIMIT", "0"},
    /* An array takes an allocator, and a plain Buffer does not. */
    {"PyOpenCL", MAY_BE_POOLED, NULL, "/pyopencl/array.py",
     "If it comes from a MemoryPool, pass pyopencl.tools.ImmediateAllocator(queue) in its place to see each "
     "array.",
     NULL, NULL},
    {"PyOpenCL", MAY_BE_POOLED, NULL, "/pyopencl/", "A PyOpenCL buffer's release() gives it back at once.",
     NULL, NULL},
};

const char *process_setting(const struct process *process, const char *variable)
{
    return variable && process->settings ? g_hash_table_lookup(process->settings, variable) : NULL;
}

bool library_is_switched_off(const struct library *library, const struct process *process)
{
    const char *value = process_setting(process, library->variable);

    if (!value)
        return false;
    /* A switch that takes 1 takes any other text too. */
    return strcmp(library->value, "1") == 0 ? *value && strcmp(value, "0") != 0
                                            : g_ascii_strcasecmp(value, library->value) == 0;
}

static const struct cache_limit cache_limits[] = {
    {"ArrayFire's memory manager", "AF_MAX_BUFFERS", "1,000"},
};

const struct cache_limit *cache_limit_of(const struct library *library)
{
    for (size_t row = 0; library && row < G_N_ELEMENTS(cache_limits); row++)
        if (strcmp(cache_limits[row].library, library->name) == 0)
            return &cache_limits[row];
    return NULL;
}

// clang-format off
static const struct set_up set_ups[] = {
    {"^cublasLtCreate", "/libcublasLt", "cuBLASLt handle", "cublasLtDestroy", false},
    {"^cublasXtCreate", NULL, "cuBLASXt handle", "cublasXtDestroy", false},
    {"^cublasCreate", "/libcublas", "cuBLAS handle", "cublasDestroy", false},
    {"^cudnnCreate", "/libcudnn", "cuDNN handle", "cudnnDestroy", false},
    {"^cusparseCreate", "/libcusparse", "cuSPARSE handle", "cusparseDestroy", false},
    {"^cusolverDnCreate", "/libcusolver", "cuSOLVER handle", "cusolverDnDestroy", false},
    {"^cusolverSpCreate", NULL, "cuSOLVER sparse handle", "cusolverSpDestroy", false},
    /* A generator takes its memory when it is first used. */
    {"^curandCreateGenerator|^curandGenerate", "/libcurand", "cuRAND generator", "curandDestroyGenerator", false},
    {NULL, "/librccl", "RCCL communicator", "ncclCommDestroy", false},
    /* NCCL's public names are weak, so stacks show the names of its profiling interface. */
    {"^ncclCommInit|^ncclCommSplit|^ncclCommShrink|^pncclCommInit|^pncclCommSplit|^pncclCommShrink", "/libnccl",
     "NCCL communicator", "ncclCommDestroy", false},
    {"^cufftPlan|^cufftMakePlan|^cufftXtMakePlan", "/libcufft", "cuFFT plan", "cufftDestroy", true},
    /* Each of HIP's libraries is a layer over one of ROCm's, and the outermost call counts. */
    {"^hipblasLtCreate", "/libhipblaslt", "hipBLASLt handle", "hipblasLtDestroy", false},
    {"^hipblasCreate", "/libhipblas", "hipBLAS handle", "hipblasDestroy", false},
    {"^rocblas_create_handle", "/librocblas", "rocBLAS handle", "rocblas_destroy_handle", false},
    {"^miopenCreate", "/libMIOpen", "MIOpen handle", "miopenDestroy", false},
    {"^hipsparseCreate", "/libhipsparse", "hipSPARSE handle", "hipsparseDestroy", false},
    {"^rocsparse_create_handle", "/librocsparse", "rocSPARSE handle", "rocsparse_destroy_handle", false},
    {"^hipsolverDnCreate", NULL, "hipSOLVER handle", "hipsolverDnDestroy", false},
    {"^hipsolverCreate", "/libhipsolver", "hipSOLVER handle", "hipsolverDestroy", false},
    {"^hiprandCreateGenerator|^hiprandGenerate", "/libhiprand", "hipRAND generator", "hiprandDestroyGenerator", false},
    {"^rocrand_create_generator|^rocrand_generate", "/librocrand", "rocRAND generator", "rocrand_destroy_generator",
     false},
    {"^hipfftPlan|^hipfftMakePlan|^hipfftXtMakePlan", "/libhipfft", "hipFFT plan", "hipfftDestroy", true},
    {"^rocfft_plan_create", "/librocfft", "rocFFT plan", "rocfft_plan_destroy", true},
    {"^clfftBakePlan", NULL, "clFFT plan", "clfftDestroyPlan", true},
    {"^clfftSetup", NULL, "clFFT set-up", "clfftTeardown", false},
    {"^clblasSetup", NULL, "clBLAS set-up", "clblasTeardown", false},
    {"^CLBlastFillCache|^clblast::FillCache|^clblast::Routine::InitProgram", NULL, "CLBlast program",
     "CLBlastClearCache", true},
};
// clang-format on

/* The first rows that a text matches, as the name of a function and as that of a file. Each may be NULL. */
struct matches {
    const struct library *library_named, *cache_named, *library_filed;
    const struct set_up *set_up_named, *set_up_filed;
    char text[];
};

static struct matches *find_matches(const char *text)
{
    struct matches *found = g_malloc0(sizeof *found + strlen(text) + 1);

    memcpy(found->text, text, strlen(text));
    /* The rows are tried from the last, so that the first to match stands. */
    for (size_t i = G_N_ELEMENTS(libraries); i--;) {
        const struct library *row = &libraries[i];
        if (mentions(text, row->functions)) {
            found->library_named = row;
            found->cache_named = row->keeping == KEEPS_A_CACHE ? row : found->cache_named;
        }
        if (mentions(text, row->files))
            found->library_filed = row;
    }
    for (size_t i = G_N_ELEMENTS(set_ups); i--;) {
        if (mentions(text, set_ups[i].functions))
            found->set_up_named = &set_ups[i];
        if (mentions(text, set_ups[i].files))
            found->set_up_filed = &set_ups[i];
    }
    return found;
}

/* Many stacks share few names, so the answers are kept by the name's address. The text is compared as well,
 * since another name can take the address of one that was freed. `text` may be NULL. */
static const struct matches *matches_of(const char *text)
{
    static const struct matches none;
    static GHashTable *by_address;

    if (!text)
        return &none;
    by_address = by_address ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    struct matches *known = g_hash_table_lookup(by_address, text);
    if (!known || strcmp(known->text, text) != 0) {
        known = find_matches(text);
        g_hash_table_insert(by_address, (gpointer)text, known);
    }
    return known;
}

/* Either row may be NULL. */
static const struct library *earlier_row(const struct library *left, const struct library *right)
{
    return left && (!right || left < right) ? left : right;
}

/* Only frames beneath the user's own count: a library that calls back does not own what the callback
 * allocates. */
const struct library *library_in(const GArray *frames)
{
    guint user = first_user_frame(frames);
    guint count = frames->len && frame_at(frames, user)->is_user ? user + 1 : frames->len;
    const struct library *first = NULL;

    for (guint i = 0; i < count; i++) {
        first = earlier_row(first, matches_of(frame_at(frames, i)->function)->library_named);
        first = earlier_row(first, matches_of(frame_at(frames, i)->module)->library_filed);
        first = earlier_row(first, matches_of(frame_at(frames, i)->path)->library_filed);
    }
    /* A pool built from source looks like the user's own code, and is known by its functions. */
    for (guint i = count; i < frames->len; i++)
        first = earlier_row(first, matches_of(frame_at(frames, i)->function)->cache_named);
    return first && !framework_goes_past_pool(frames) ? first : NULL;
}

static const struct set_up *set_up_named(const char *function)
{
    return matches_of(function)->set_up_named;
}

static const struct set_up *set_up_filed(const char *module)
{
    return matches_of(module)->set_up_filed;
}

void disown_set_up_frames(GArray *frames)
{
    bool has_users_caller = false, is_inside = false;

    for (guint i = frames->len; i--;) {
        struct symbol *symbol = &g_array_index(frames, struct symbol, i);
        is_inside |=
            has_users_caller && symbol->language == LANGUAGE_NATIVE && set_up_named(symbol->function);
        symbol->is_user &= !is_inside;
        has_users_caller |= symbol->is_user;
    }
}

/* RCCL has NCCL's functions, so only its file tells which of the two a frame is in. */
static const struct set_up *namesake_in(const char *module, const struct set_up *named)
{
    for (const struct set_up *row = set_ups; row < set_ups + G_N_ELEMENTS(set_ups); row++)
        if (!row->functions && strcmp(row->destroy, named->destroy) == 0 && mentions(module, row->files))
            return row;
    return named;
}

/* NCCL builds a communicator on threads of its own, where no frame is the user's and few have a name. */
static const struct set_up *set_up_of_own_thread(const GArray *frames)
{
    guint count = frames->len;

    while (count && mentions(frame_at(frames, count - 1)->module, "/libc.so|/libpthread|/libstdc++"))
        count--;
    return count && !frame_at(frames, count - 1)->is_user ? set_up_filed(frame_at(frames, count - 1)->module)
                                                          : NULL;
}

/* The outermost call counts, since that is the one that the program made: cuBLAS makes a cuBLASLt handle. */
const struct set_up *set_up_in(const GArray *frames)
{
    const struct set_up *by_file = NULL;
    guint user = first_user_frame(frames);

    for (guint i = frames->len; i--;) {
        const struct symbol *symbol = frame_at(frames, i);
        const struct set_up *named = set_up_named(symbol->function);
        if (named)
            return namesake_in(symbol->module, named);
        if (!by_file && i < user)
            by_file = set_up_filed(symbol->module);
    }
    return by_file ?: set_up_of_own_thread(frames);
}

bool is_later_use_of_handle(const GArray *frames)
{
    const struct set_up *set_up = set_up_in(frames);
    const char *entry = NULL;

    for (guint i = 0; set_up && i < frames->len; i++) {
        if (set_up_named(frame_at(frames, i)->function))
            return false;
        entry = mentions(frame_at(frames, i)->module, set_up->files) ? frame_at(frames, i)->function : entry;
    }
    return entry && !mentions(entry, "Alloc|alloc");
}

bool is_on_opengl_drivers_thread(const GArray *frames)
{
    return frames->len && mentions(frame_at(frames, 0)->module, OPENGL_DRIVERS) &&
           !frame_at(frames, first_user_frame(frames))->is_user;
}
