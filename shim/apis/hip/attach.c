/* What attach needs to know of HIP. A thread's device and a stream's capture can only be overheard in the
 * program's own calls. */
#include <glib.h>

#include "apis/cuda/overheard.h"
#include "apis/hip/hip.h"
#include "link/copies.h"

#define POINTEE_BYTES(type)                                                                                  \
    _Generic(*(type *)NULL, CUDA_POINTEES, POINTER_TO(struct hip_instantiation), default : 0)

static const struct probed_function functions[] = {
#define HIP(symbol, call, version, implementation, ...) PROBED_FUNCTION(symbol, __VA_ARGS__)
#include "apis/hip/symbols.def"
};

/* Ordinals plus one, by a thread's id. A thread that chose its device before the attach is not in it. */
static GHashTable *device_by_thread;

__attribute__((constructor)) static void create_table(void)
{
    device_by_thread = g_hash_table_new(NULL, NULL);
}

static void overhear(unsigned function, const uint64_t *arguments, unsigned count)
{
    const char *call = hip_api.hooks[function].call.name;

    (void)count;
    if (g_str_equal(call, "hipSetDevice"))
        g_hash_table_insert(device_by_thread, GUINT_TO_POINTER(this_thread.id),
                            GINT_TO_POINTER((int)arguments[0] + 1));
    else if (g_str_has_prefix(call, "hipStreamBeginCapture"))
        cuda_hear_capture_begin(arguments[0]);
    else if (g_str_equal(call, "hipStreamEndCapture"))
        cuda_hear_capture_end(arguments[0], (const cuda_handle *)arguments[1]);
}

/* -1 stands for a device that is not known; a refusal would be taken to mean the first. */
static int answer_device(int *ordinal)
{
    *ordinal = GPOINTER_TO_INT(g_hash_table_lookup(device_by_thread, GUINT_TO_POINTER(this_thread.id))) - 1;
    return 0;
}

static void *answerer(const char *symbol)
{
    if (g_str_equal(symbol, "hipGetDevice"))
        return answer_device;
    if (g_str_equal(symbol, "hipStreamIsCapturing"))
        return cuda_answer_capturing;
    return g_str_equal(symbol, "hipStreamGetCaptureInfo_v2") ? cuda_answer_capture : NULL;
}

static void forget_thread(void)
{
    g_hash_table_remove(device_by_thread, GUINT_TO_POINTER(this_thread.id));
}

/* The first are wrapped only to change their answers or to take readings. A program can make the others for
 * every kernel, and a probe would cost more than the call itself. */
// clang-format off
static const char *const unprobed_calls[] = {
    "hipGetProcAddress", "hipGetDriverEntryPoint", "hipMemGetInfo", "hipDeviceTotalMem", "hipGetDeviceProperties",
    "hipDeviceSynchronize", "hipMemPoolTrimTo", "hipDeviceGraphMemTrim", "hipDeviceSetMemPool", "hipMemSetMemPool",
    "hipLaunchKernel", "hipLaunchCooperativeKernel", "hipExtLaunchKernel", "hipLaunchKernelExC",
    "hipDrvLaunchKernelEx", "hipModuleLaunchKernel", "hipModuleLaunchCooperativeKernel", "hipModuleGetFunction",
    "hipLibraryGetKernel", "hipKernelGetFunction", NULL};
// clang-format on

const struct probed_api hip_probed = {
    .functions = functions,
    .function_count = G_N_ELEMENTS(functions),
    .unprobed_calls = unprobed_calls,
    .overhear = overhear,
    .answerer = answerer,
    .forget_thread = forget_thread,
};

/* The rest stands in for link/copies.c. A probe is set in the library itself, so no call needs routing, and
 * all copies can count as one. */

unsigned unload_count;

struct route route_find(struct copies *copies, const struct copied_library *library, const void *address)
{
    (void)address;
    if (!copies->all[0].is_used)
        library->adopt(0);
    copies->all[0].is_used = true;
    return (struct route){0};
}

void *copy_bind_caller(const struct copy *copy, const struct hook *hook, const void *caller)
{
    (void)copy, (void)hook, (void)caller;
    return NULL;
}

void *copy_find_helper(const struct copy *copy, struct helper *helper)
{
    (void)copy;
    return helper_find(helper);
}

bool is_shim_address(uintptr_t address)
{
    (void)address;
    return false;
}
