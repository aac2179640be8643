#include "known/apis.h"

bool call_pads_rows(const char *call)
{
    return mentions(call, "Pitch|Malloc3D");
}

bool call_is_stream_ordered(const char *call)
{
    return mentions(call, "AllocAsync|MallocAsync|FromPoolAsync");
}

bool call_pins_host_memory(const char *call)
{
    return mentions(call, "AllocHost|MallocHost|HostAlloc|HostMalloc|HostRegister");
}

bool call_makes_managed_memory(const char *call)
{
    return mentions(call, "Managed");
}

const char *host_memory_of_call(const char *call)
{
    if (call_pins_host_memory(call))
        return "pinned host";
    return call_makes_managed_memory(call) ? "managed" : "host or managed";
}

static bool is_of_runtime(const char *function)
{
    return mentions(function, "^cuda") && g_ascii_isupper(function[strlen("cuda")]);
}

/* A runtime that is linked in, or whose function is not wrapped, shows only in the stack. */
static bool uses_runtime(const char *call, const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (is_of_runtime(symbol->function) || mentions(symbol->function, "cudart") ||
            mentions(symbol->module, "/libcudart"))
            return true;
    return is_of_runtime(call);
}

guint linked_runtime_entry(const GArray *frames)
{
    for (guint i = first_user_frame(frames); i--;)
        if (is_of_runtime(frame_at(frames, i)->function) && !frame_at(frames, i)->file &&
            !mentions(frame_at(frames, i)->module, "/libcudart"))
            return i;
    return frames->len;
}

/* HIP is one library. Where a kind has two free functions, the second belongs with these calls. */
static char *paired_in_hip(char *const *names, const char *call)
{
    bool takes_second = names[1] && (mentions(call, "AllocHost|MallocHost|HostAlloc|HostMalloc") ||
                                     mentions(call, "^hipArray|^hipMipmappedArray|^hipTexObject"));

    return g_strconcat(names[takes_second], call_is_stream_ordered(call) ? "Async" : "", NULL);
}

char *paired_free_function(const char *free_functions, const char *call, const GArray *frames)
{
    g_auto(GStrv) names = g_strsplit(free_functions, " or ", 0);

    if (mentions(free_functions, "^hip"))
        return paired_in_hip(names, call);
    bool is_runtime = uses_runtime(call, frames);
    /* Code without names could be a runtime that is linked in. */
    bool is_known = is_runtime || (frames->len && frame_at(frames, first_user_frame(frames))->function);

    for (char **name = names; is_known && *name; name++)
        if (is_of_runtime(*name) == is_runtime)
            return g_strconcat(*name, call_is_stream_ordered(call) ? "Async" : "", NULL);
    return g_strdup(free_functions);
}

/* The first row that fits counts. `files` are those of a source or a module in the stack; NULL fits all. */
static const struct {
    const char *api, *files, *choice;
} device_choices[] = {
    {"cuda", "/torch/", "with torch.cuda.set_device"},
    {"cuda", "/cupy/", "with cupy.cuda.Device(number).use()"},
    {"cuda", "/numba/|/numba_cuda/", "with numba.cuda.select_device"},
    {"cuda", NULL, "with cudaSetDevice"},
    /* These keep CUDA's names on ROCm. */
    {"hip", "/torch/", "with torch.cuda.set_device"},
    {"hip", "/cupy/", "with cupy.cuda.Device(number).use()"},
    {"hip", NULL, "with hipSetDevice"},
};

static bool passes_through(const GArray *frames, const char *files)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (mentions(symbol->path, files) || mentions(symbol->module, files))
            return true;
    return false;
}

const char *how_to_choose_device(const struct device *device, const GArray *frames)
{
    for (size_t row = 0; row < G_N_ELEMENTS(device_choices); row++) {
        const char *files = device_choices[row].files;
        if (g_strcmp0(device_choices[row].api, device->api) == 0 && (!files || passes_through(frames, files)))
            return device_choices[row].choice;
    }
    return NULL;
}
