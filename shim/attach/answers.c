#include "attach/answers.h"

#include <glib.h>

#include "api/cuda.h"
#include "attach/signatures.h"

static struct context_stack *thread;
static GHashTable *device_by_context; /* ordinals plus one */
static GHashTable *capturing;

static struct primary {
    unsigned references; /* taken since the attach */
    bool was_reset, may_have_ended;
} primaries[MOST_DEVICES];

void answers_use(struct context_stack *contexts)
{
    device_by_context = device_by_context ?: g_hash_table_new(NULL, NULL);
    capturing = capturing ?: g_hash_table_new(NULL, NULL);
    thread = contexts;
}

static uint64_t *current_context(void)
{
    return &thread->contexts[thread->top % MOST_PUSHED_CONTEXTS];
}

static void push_context(cuda_handle context)
{
    thread->top++;
    *current_context() = context;
}

static void pop_context(void)
{
    *current_context() = 0;
    if (thread->top)
        thread->top--;
    else
        thread->device_of_unknown = 0;
}

static void learn_device(cuda_handle context, int ordinal)
{
    if (context)
        g_hash_table_insert(device_by_context, (gpointer)context, GINT_TO_POINTER(ordinal + 1));
    else
        thread->device_of_unknown = ordinal + 1;
}

/* References from before the attach cannot be counted, so no release is known to be the last. That is worth a
 * word only if the program goes on, since the runtime's release at exit is always such a one. */
static void learn_of_primary(enum call_name call, int ordinal)
{
    static bool noticed;

    if (ordinal < 0 || ordinal >= MOST_DEVICES)
        return;
    struct primary *primary = &primaries[ordinal];
    if (call == CALL_cuDevicePrimaryCtxReset) {
        primary->was_reset = true;
    } else if (call == CALL_cuDevicePrimaryCtxRelease) {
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

static void end_capture(cuda_handle stream, const cuda_handle *graph)
{
    struct recorder *recorder = recorder_get();
    cuda_handle name = capture_name(stream);

    if (!g_hash_table_remove(capturing, (gpointer)name) || !recorder->has_plans)
        return;
    if (graph)
        recorder_write(recorder, &(struct event){.operation = OPERATION_PLAN_COPY,
                                                 .handle = *graph,
                                                 .other = name,
                                                 .time = clock_now()});
    recorder_write(recorder,
                   &(struct event){.operation = OPERATION_PLAN_END, .handle = name, .time = clock_now()});
}

static void learn_from_wrapped(enum call_name call, const uint64_t *words, int last_argument)
{
    if (call == CALL_cuCtxCreate && words[0]) {
        push_context(*(const cuda_handle *)words[0]);
        learn_device(*current_context(), last_argument);
    } else if (call == CALL_cuCtxDestroy) {
        g_hash_table_remove(device_by_context, (gpointer)words[0]);
        if (*current_context() == words[0])
            pop_context();
    } else if (call == CALL_cuDevicePrimaryCtxRetain && words[0]) {
        learn_device(*(const cuda_handle *)words[0], last_argument);
        learn_of_primary(call, last_argument);
    } else if (call == CALL_cuDevicePrimaryCtxRelease || call == CALL_cuDevicePrimaryCtxReset) {
        learn_of_primary(call, last_argument);
    }
}

void answers_overhear(unsigned function, const uint64_t *words)
{
    const struct signature *signature = signature_of(function);

    switch (signature->news) {
    case NEWS_NONE:
        learn_from_wrapped(hooks[function].call, words, (int)words[signature->parameter_count - 1]);
        break;
    case NEWS_SET_CONTEXT:
        if (words[0])
            *current_context() = words[0];
        else
            pop_context();
        break;
    case NEWS_PUSH_CONTEXT:
        push_context(words[0]);
        break;
    case NEWS_POP_CONTEXT:
        pop_context();
        break;
    case NEWS_SET_DEVICE:
        learn_device(*current_context(), (int)words[0]);
        break;
    case NEWS_BEGIN_CAPTURE:
        g_hash_table_add(capturing, (gpointer)capture_name(words[0]));
        break;
    case NEWS_END_CAPTURE:
        end_capture(words[0], (const cuda_handle *)words[1]);
        break;
    }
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

    *ordinal = (context ? GPOINTER_TO_INT(g_hash_table_lookup(device_by_context, context))
                        : thread->device_of_unknown) -
               1;
    return 0;
}

static int answer_primary_state(int ordinal, unsigned *flags, int *active)
{
    *flags = 0;
    *active = ordinal < 0 || ordinal >= MOST_DEVICES || !primaries[ordinal].was_reset;
    return 0;
}

static int answer_capturing(cuda_handle stream, int *status)
{
    *status = g_hash_table_contains(capturing, (gpointer)capture_name(stream)) ? CUDA_CAPTURE_ACTIVE : 0;
    return 0;
}

static int answer_capture(cuda_handle stream, int *status, void *id, cuda_handle *graph)
{
    (void)id;
    *graph = capture_name(stream);
    return answer_capturing(stream, status);
}

unsigned helper_generation = 1;

void *helper_find(struct helper *helper)
{
    static const struct helper answers[] = {
        {.symbol = "cuCtxGetCurrent", answer_context},
        {.symbol = "cuCtxGetDevice", answer_device},
        {.symbol = "cuDevicePrimaryCtxGetState", answer_primary_state},
        {.symbol = "cuStreamIsCapturing", answer_capturing},
        {.symbol = "cuStreamGetCaptureInfo_v2", answer_capture},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(answers); i++)
        if (strcmp(answers[i].symbol, helper->symbol) == 0)
            helper->address = answers[i].address;
    helper->generation = helper_generation;
    return helper->address;
}
