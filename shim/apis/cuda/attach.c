/* What attach needs to know of CUDA. The wrappers ask the driver for a thread's context and a stream's
 * capture. From outside, the answers can only be overheard in the program's own calls. */
#include <glib.h>

#include "apis/cuda/cuda.h"
#include "apis/cuda/overheard.h"
#include "record/definitions.h"

enum {
    MOST_PUSHED_CONTEXTS = 16,
};

/* These calls are probed only to be overheard. Each row names the function that learns from it. */
#define OVERHEARD(X)                                                                                         \
    X(cuCtxSetCurrent, hear_set_context, cuda_handle)                                                        \
    X(cuCtxPushCurrent, hear_push_context, cuda_handle)                                                      \
    X(cuCtxPushCurrent_v2, hear_push_context, cuda_handle)                                                   \
    X(cuCtxPopCurrent, hear_pop_context, void *)                                                             \
    X(cuCtxPopCurrent_v2, hear_pop_context, void *)                                                          \
    X(cudaSetDevice, hear_set_device, int)

#define POINTEE_BYTES(type) _Generic(*(type *)NULL, CUDA_POINTEES, default : 0)

static const struct probed_function functions[] = {
#define DRIVER(symbol, call, since, implementation, ...) PROBED_FUNCTION(symbol, __VA_ARGS__)
#define RUNTIME(symbol, call, implementation, ...) PROBED_FUNCTION(symbol, __VA_ARGS__)
#define AS_FUNCTION(symbol, listener, ...) PROBED_FUNCTION(symbol, __VA_ARGS__)
#include "apis/cuda/symbols.def"
    OVERHEARD(AS_FUNCTION)};

/* A thread's contexts. It starts with one that is not known, which is 0. */
struct context_stack {
    uint64_t contexts[MOST_PUSHED_CONTEXTS];
    unsigned top;
    int device_of_unknown; /* its ordinal plus one */
};

static GHashTable *stacks_by_thread;
static GHashTable *device_by_context; /* ordinals plus one */
static GHashTable *capturing;

static struct primary {
    unsigned references; /* taken since the attach */
    bool was_reset, may_have_ended;
} primaries[MOST_DEVICES];

__attribute__((constructor)) static void create_tables(void)
{
    stacks_by_thread = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    device_by_context = g_hash_table_new(NULL, NULL);
    capturing = g_hash_table_new(NULL, NULL);
}

static struct context_stack *own_stack(void)
{
    struct context_stack *stack = g_hash_table_lookup(stacks_by_thread, GUINT_TO_POINTER(this_thread.id));

    if (!stack) {
        stack = g_new0(struct context_stack, 1);
        g_hash_table_insert(stacks_by_thread, GUINT_TO_POINTER(this_thread.id), stack);
    }
    return stack;
}

static void forget_thread(void)
{
    g_hash_table_remove(stacks_by_thread, GUINT_TO_POINTER(this_thread.id));
}

static uint64_t *current_context(void)
{
    struct context_stack *stack = own_stack();

    return &stack->contexts[stack->top % MOST_PUSHED_CONTEXTS];
}

static void push_context(cuda_handle context)
{
    own_stack()->top++;
    *current_context() = context;
}

static void pop_context(void)
{
    struct context_stack *stack = own_stack();

    *current_context() = 0;
    if (stack->top)
        stack->top--;
    else
        stack->device_of_unknown = 0;
}

static void learn_device(cuda_handle context, int ordinal)
{
    if (context)
        g_hash_table_insert(device_by_context, (gpointer)context, GINT_TO_POINTER(ordinal + 1));
    else
        own_stack()->device_of_unknown = ordinal + 1;
}

/* References from before the attach cannot be counted, so no release is known to be the last. That is worth a
 * word only if the program goes on, since the runtime's release at exit is always such a one. */
static void learn_of_primary(const char *call, int ordinal)
{
    static bool noticed;

    if (ordinal < 0 || ordinal >= MOST_DEVICES)
        return;
    struct primary *primary = &primaries[ordinal];
    if (g_str_equal(call, "cuDevicePrimaryCtxReset")) {
        primary->was_reset = true;
    } else if (g_str_equal(call, "cuDevicePrimaryCtxRelease")) {
        primary->references -= primary->references > 0;
        primary->may_have_ended = !primary->references;
    } else {
        if (primary->may_have_ended && !primary->was_reset && !noticed) {
            recorder_notice(false, "a primary context was released, and attach cannot tell if that ended it; "
                                   "any blocks that went with it are not reported as reclaimed");
            noticed = true;
        }
        *primary = (struct primary){.references = primary->references + 1};
    }
}

/* A graph has no handle until its capture ends, so meanwhile it goes by this: the stream's, or for a thread's
 * own default stream a number of the thread's. */
static cuda_handle capture_name(cuda_handle stream)
{
    return stream > CUDA_PER_THREAD_STREAM ? stream : CUDA_PER_THREAD_STREAM + (cuda_handle)this_thread.id;
}

void cuda_hear_capture_begin(cuda_handle stream)
{
    g_hash_table_add(capturing, (gpointer)capture_name(stream));
}

void cuda_hear_capture_end(cuda_handle stream, const cuda_handle *graph)
{
    struct recorder *recorder = recorder_get();
    cuda_handle name = capture_name(stream);

    if (!g_hash_table_remove(capturing, (gpointer)name) || !cuda_has_plans())
        return;
    if (graph)
        recorder_write(recorder, &(struct event){.operation = OPERATION_PLAN_COPY,
                                                 .handle = *graph,
                                                 .other = name,
                                                 .time = clock_now()});
    recorder_write(recorder,
                   &(struct event){.operation = OPERATION_PLAN_END, .handle = name, .time = clock_now()});
}

static void learn_from_wrapped(const char *call, const uint64_t *words, int last_argument)
{
    if (g_str_equal(call, "cuCtxCreate") && words[0]) {
        push_context(*(const cuda_handle *)words[0]);
        learn_device(*current_context(), last_argument);
    } else if (g_str_equal(call, "cuCtxDestroy")) {
        g_hash_table_remove(device_by_context, (gpointer)words[0]);
        if (*current_context() == words[0])
            pop_context();
    } else if (g_str_equal(call, "cuDevicePrimaryCtxRetain") && words[0]) {
        learn_device(*(const cuda_handle *)words[0], last_argument);
        learn_of_primary(call, last_argument);
    } else if (g_str_equal(call, "cuDevicePrimaryCtxRelease") ||
               g_str_equal(call, "cuDevicePrimaryCtxReset")) {
        learn_of_primary(call, last_argument);
    } else if (g_str_has_prefix(call, "cuStreamBeginCapture")) {
        cuda_hear_capture_begin(words[0]);
    } else if (g_str_equal(call, "cuStreamEndCapture")) {
        cuda_hear_capture_end(words[0], (const cuda_handle *)words[1]);
    }
}

static void hear_set_context(const uint64_t *arguments)
{
    if (arguments[0])
        *current_context() = arguments[0];
    else
        pop_context();
}

static void hear_push_context(const uint64_t *arguments)
{
    push_context(arguments[0]);
}

static void hear_pop_context(const uint64_t *arguments)
{
    (void)arguments;
    pop_context();
}

static void hear_set_device(const uint64_t *arguments)
{
    learn_device(*current_context(), (int)arguments[0]);
}

static void overhear(unsigned function, const uint64_t *arguments, unsigned count)
{
#define AS_LISTENER(symbol, listener, ...) listener,
    static void (*const listeners[])(const uint64_t *) = {OVERHEARD(AS_LISTENER)};

    if (function < cuda_api.hook_count)
        learn_from_wrapped(cuda_api.hooks[function].call.name, arguments, (int)arguments[count - 1]);
    else
        listeners[function - cuda_api.hook_count](arguments);
}

static int answer_context(cuda_handle *context)
{
    *context = *current_context();
    return 0;
}

/* -1 stands for a device that is not known; a refusal would be taken to mean the first. */
static int answer_device(int *ordinal)
{
    gpointer context = (gpointer)*current_context();

    if (context)
        *ordinal = GPOINTER_TO_INT(g_hash_table_lookup(device_by_context, context)) - 1;
    else
        *ordinal = own_stack()->device_of_unknown - 1;
    return 0;
}

static int answer_primary_state(int ordinal, unsigned *flags, int *active)
{
    *flags = 0;
    *active = ordinal < 0 || ordinal >= MOST_DEVICES || !primaries[ordinal].was_reset;
    return 0;
}

int cuda_answer_capturing(cuda_handle stream, int *status)
{
    *status = g_hash_table_contains(capturing, (gpointer)capture_name(stream)) ? CUDA_CAPTURE_ACTIVE : 0;
    return 0;
}

int cuda_answer_capture(cuda_handle stream, int *status, void *id, cuda_handle *graph)
{
    (void)id;
    *graph = capture_name(stream);
    return cuda_answer_capturing(stream, status);
}

static void *answerer(const char *symbol)
{
    static const struct helper answers[] = {
        {.symbol = "cuCtxGetCurrent", answer_context},
        {.symbol = "cuCtxGetDevice", answer_device},
        {.symbol = "cuDevicePrimaryCtxGetState", answer_primary_state},
        {.symbol = "cuStreamIsCapturing", cuda_answer_capturing},
        {.symbol = "cuStreamGetCaptureInfo_v2", cuda_answer_capture},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        if (g_str_equal(answers[i].symbol, symbol))
            return answers[i].address;
    return NULL;
}

/* The first are wrapped only to change their answers or to take readings. A program can make the others for
 * every kernel, and a probe would cost more than the call itself. */
// clang-format off
static const char *const unprobed_calls[] = {
    "cuGetProcAddress", "cuMemGetInfo", "cuDeviceTotalMem", "cudaMemGetInfo", "cuCtxSynchronize",
    "cuMemPoolTrimTo", "cuDeviceGraphMemTrim", "cuDeviceSetMemPool", "cuMemSetMemPool",
    "cuLaunchKernel", "cuLaunchKernelEx", "cuLaunchCooperativeKernel", "cuModuleGetFunction",
    "cuKernelGetFunction", NULL};
// clang-format on

const struct probed_api cuda_probed = {
    .functions = functions,
    .function_count = G_N_ELEMENTS(functions),
    .unprobed_calls = unprobed_calls,
    .runtime_library = "libcudart",
    .overhear = overhear,
    .answerer = answerer,
    .forget_thread = forget_thread,
};
